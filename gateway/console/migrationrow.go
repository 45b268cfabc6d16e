package console

import (
	"net/url"
	"slices"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/internal/phrase"
)

// migrationRow is one topic of a migration. One that has only groups gets a row with no topic.
type migrationRow struct {
	gateway.Migration
	gateway.TopicProgress
	// Leads is set on the first row of a migration on a page, which has what holds for all of it.
	Leads bool
}

func migrationRows(migrations []gateway.Migration) (rows []migrationRow) {
	for _, m := range migrations {
		for i, topic := range m.Topics {
			rows = append(rows, rowOf(m, topic, i == 0))
		}
		if len(m.Topics) == 0 {
			rows = append(rows, rowOf(m, "", true))
		}
	}
	return rows
}

func rowOf(m gateway.Migration, topic string, leads bool) migrationRow {
	row := migrationRow{Migration: m, TopicProgress: gateway.TopicProgress{Topic: topic}, Leads: leads}
	if at := slices.IndexFunc(m.Progress, func(p gateway.TopicProgress) bool { return p.Topic == topic }); at >= 0 {
		row.TopicProgress = m.Progress[at]
	}
	return row
}

// Tone is the colour of the stage. Amber holds writes.
func (r migrationRow) Tone() tone {
	switch {
	case r.Stage.Fenced():
		return toneAmber
	case r.Stage == gateway.StageMoved:
		return toneGreen
	case r.Open():
		return toneBlue
	}
	return toneGrey
}

// Open reports whether the migration has yet to finish.
func (r migrationRow) Open() bool { return r.Stage != gateway.StageFinished }

// Idle is the backend that takes no writes.
func (r migrationRow) Idle() string { return api.Idle(r.Migration) }

// OtherWait is what the stage waits for, besides the groups that are behind.
func (r migrationRow) OtherWait() string { return api.OtherWait(r.Migration) }

// Title names the migration's unit.
func (r migrationRow) Title() string { return phrase.UnitTitle(r.Unit) }

// GroupsBehind are those that still read the topic from the backend that it has left.
func (r migrationRow) GroupsBehind() string {
	var names []string
	for _, reader := range r.Behind {
		if reader.Topic == r.Topic {
			names = append(names, reader.Group)
		}
	}
	return phrase.SomeOf(names)
}

// Gaps counts the messages that are known to be missing from the shadow.
func (r migrationRow) Gaps() int64 { return r.Shadow().Dropped + r.Shadow().Failed }

// Shadow returns the topic's counts, which are zero where it was never shadowed.
func (r migrationRow) Shadow() gateway.ShadowCounts { return gateway.Value(r.TopicProgress.Shadow) }

// Shadowed reports whether there are counts to show.
func (r migrationRow) Shadowed() bool { return r.TopicProgress.Shadow != nil }

// Steps are those that the stage allows, with addresses under the instance's.
func (r migrationRow) Steps() (links []link) {
	anchor := anchorsOf([]gateway.Migration{r.Migration})
	for _, step := range migrationSteps {
		if step.allowed(r.Migration) {
			links = append(links, link{step.label, "/migrations/" + step.name + "?" + url.Values{"topic": anchor.Topics, "group": anchor.Groups}.Encode()})
		}
	}
	return links
}

// anchorsOf selects migrations by one name each.
func anchorsOf(migrations []gateway.Migration) (selection gateway.Selection) {
	for _, m := range migrations {
		if len(m.Topics) > 0 {
			selection.Topics = append(selection.Topics, m.Topics[0])
		} else if len(m.Groups) > 0 {
			selection.Groups = append(selection.Groups, m.Groups[0])
		}
	}
	return selection
}

func selectsNothing(s gateway.Selection) bool { return len(s.Topics)+len(s.Groups) == 0 && !s.All }
