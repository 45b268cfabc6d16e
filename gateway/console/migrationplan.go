package console

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/gateway/config"
	"topicgate/internal/phrase"
)

// obstacleRow is an obstacle with the override for it, if there is one.
type obstacleRow struct {
	gateway.Obstacle
	Override string
	Accepted bool
}

func obstacleRows(obstacles []gateway.Obstacle, accepted []string) (rows []obstacleRow) {
	for _, o := range obstacles {
		row := obstacleRow{Obstacle: o, Override: api.Override(o)}
		if asSent(row.Override) != row.Override || strings.Contains(row.Override, "\n") {
			row.Override = o.Rule // a browser would not send such a subject back as it is
		}
		if row.Accepted = slices.Contains(accepted, row.Override); !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Tone is the colour of the severity.
func (r obstacleRow) Tone() tone {
	switch r.Severity {
	case gateway.SeverityFatal:
		return toneRed
	case gateway.SeverityBlocks:
		return toneAmber
	default:
		return toneGrey
	}
}

type planPage struct {
	frame
	Form *form
	Plan *gateway.MigrationPlan
	// Units are the first of the plan's, with those that have obstacles first.
	Units   []plannedUnit
	Verdict notice
	// Planned stands for the request and the units that are shown. It is empty when they cannot start.
	Planned string
}

type plannedUnit struct {
	gateway.Unit
	Title     string
	Shapes    []plannedTopic
	Clients   []gateway.Member
	Obstacles []obstacleRow
}

type plannedTopic struct {
	Name  string
	Facts []fact
}

func (v *visit) migrationForm() *form {
	backends := v.Backends[v.instance.Name]
	to := &field{Name: "to", Label: "Move to", Kind: kindChoice}
	for _, b := range slices.Backward(backends) {
		to.Options = append(to.Options, option{b.Name, b.Name + " (" + protocolName(b.Protocol) + ")"})
	}
	what := section{Title: "What to move", Note: "The plan adds all that must move with it.", Fields: []*field{
		{Name: "topics", Label: "Topics", Kind: kindLines, Wide: true, Hint: "One name on each line.", Value: strings.Join(v.r.URL.Query()["topic"], "\n")},
		{Name: "all", Label: "Every topic", Kind: kindSwitch, Hint: "In place of a list."},
	}}
	how := section{Title: "How", Fields: []*field{
		to,
		{Name: "shadow", Label: "Shadow", Kind: kindSwitch, Hint: "Until the cutover, also copy acknowledged writes to NAME-shadow on the target."},
		{Name: "openAutoCreate", Label: "Open auto-create", Kind: kindSwitch, Hint: "Hold auto-create on until the migration finishes."},
	}}
	if v.instance.Protocol == config.ProtocolKafka {
		what.Fields = slices.Insert(what.Fields, 1, &field{Name: "groups", Label: "Groups", Kind: kindLines, Wide: true, Hint: "Only for a group that has stayed behind its topics."})
		how.Fields = append(how.Fields, &field{Name: "mirrored", Label: "Mirrored", Kind: kindSwitch, Hint: "MirrorMaker 2 copies the history, and the cutover waits for it in place of the groups."})
	}
	return v.newForm(what, how)
}

func migrationRequest(f *form) (request gateway.MigrationRequest) {
	on := func(name string) bool { return f.field(name).Value != "" }
	request.Topics, _ = asLines(f.field("topics").Value)
	request.Groups, _ = asLines(f.field("groups").Value)
	request.All, request.To = on("all"), f.field("to").Value
	request.MigrationOptions = gateway.MigrationOptions{Shadow: on("shadow"), Mirrored: on("mirrored"), OpenAutoCreate: on("openAutoCreate")}
	return request
}

// newMigration starts only what it has shown: if the form or the units have changed since, it shows the new plan instead.
func (v *visit) newMigration() error {
	migrator, err := v.migrator()
	if err != nil {
		return err
	}
	page := planPage{Form: v.migrationForm()}
	starting := v.posted() && v.r.PostForm.Get("do") == "start"
	if v.posted() {
		request := migrationRequest(page.Form)
		var plan gateway.MigrationPlan
		if plan, err = migrator.PlanMigration(v.ctx(), v.caller, request); err == nil {
			page.show(v.instance.Protocol, request, plan)
		}
		if starting && page.Planned != "" && page.Planned == v.r.PostForm.Get("planned") {
			var started []gateway.Migration
			if started, err = migrator.StartMigration(v.ctx(), v.caller, request); err == nil {
				return v.done(v.migrationsCrumb().URL, success("Started %s. Traffic stays on %s until the cutover.", plural(len(started), "migration"), plan.From))
			}
		}
	}
	page.frame = v.frame("migrations", "Plan a migration", v.migrationsCrumb())
	if starting && err == nil {
		page.Notices = append(page.Notices, notice{Tone: toneAmber, Title: "Nothing was started", Text: "The plan is no longer the one that you saw. Read it again."})
	}
	status := v.report(&page.frame, err)
	return v.render(status, "migration-plan", page)
}

func (page *planPage) show(protocol string, request gateway.MigrationRequest, plan gateway.MigrationPlan) {
	page.Plan = &plan
	digest, topics, severities := sha256.New(), 0, map[gateway.Severity]int{}
	_ = json.NewEncoder(digest).Encode(request) // plain structs always encode
	var free, obstructed []gateway.PlannedUnit
	for _, unit := range plan.Units {
		_ = json.NewEncoder(digest).Encode(unit.Topics)
		topics += len(unit.Topics)
		before := severities[gateway.SeverityFatal] + severities[gateway.SeverityBlocks]
		for _, o := range unit.Obstacles {
			severities[o.Severity]++
		}
		if severities[gateway.SeverityFatal]+severities[gateway.SeverityBlocks] > before {
			obstructed = append(obstructed, unit)
		} else {
			free = append(free, unit)
		}
	}
	for _, unit := range slices.Concat(obstructed, free)[:min(len(plan.Units), pageSize)] {
		page.Units = append(page.Units, plannedUnitOf(protocol, unit))
	}
	what := fmt.Sprintf("%s in %s would move from %s to %s.", plural(topics, "topic"), plural(len(plan.Units), "unit"), plan.From, plan.To)
	switch fatal, blocks := severities[gateway.SeverityFatal], severities[gateway.SeverityBlocks]; {
	case len(plan.Units) == 0:
		page.Verdict = notice{Tone: toneBlue, Text: "Nothing is left to move to " + plan.To + "."}
		return
	case fatal > 0:
		page.Verdict = notice{Tone: toneRed, Title: "It cannot start", Text: fmt.Sprintf("%s No override lifts %s.", what, plural(fatal, "fatal obstacle"))}
		return
	case blocks > 0:
		page.Verdict = notice{Tone: toneAmber, Title: "It can start", Text: fmt.Sprintf("%s At the cutover, %s must be gone or accepted.", what, plural(blocks, "obstacle"))}
	default:
		page.Verdict = notice{Tone: toneGreen, Title: "Nothing blocks", Text: what}
	}
	page.Planned = fmt.Sprintf("%x", digest.Sum(nil))
}

func plannedUnitOf(protocol string, unit gateway.PlannedUnit) plannedUnit {
	shown := plannedUnit{Unit: unit.Unit, Title: phrase.UnitTitle(unit.Unit), Obstacles: obstacleRows(unit.Obstacles, nil)}
	for _, name := range unit.Topics {
		shown.Shapes = append(shown.Shapes, plannedTopic{name, shapeFacts(protocol, gateway.Topic{Name: name, Shape: unit.Shapes[name]})})
	}
	// A client is a member once for each partition.
	for _, m := range unit.Clients {
		client := gateway.Member{Role: m.Role, Topic: m.Topic, Subscription: m.Subscription, Principal: m.Principal, Client: m.Client}
		if client.Client.ID == "" {
			client.Client.ID = m.Name
		}
		if !slices.Contains(shown.Clients, client) {
			shown.Clients = append(shown.Clients, client)
		}
	}
	return shown
}
