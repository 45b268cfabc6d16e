package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/internal/phrase"
)

func newMigrateStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each topic's stage, backend and lag, and what needs attention",
		Example: `  topicgate migrate status
  topicgate migrate status --topic payments --wait`,
	}
	wait := cmd.Flags().Bool("wait", false, "first follow the steps that are under way, and fail if one is given up")
	return withSelection(cmd, "every migration, which is the default", func(ctx context.Context, r *remote, instance string, selection gateway.Selection) error {
		var outcome error
		if *wait {
			migrations, err := r.Migrations(ctx, instance, selection, false)
			if err != nil {
				return err
			}
			verdict := stepUnderWay(migrations)
			if migrations, err = r.follow(ctx, instance, migrations); err != nil {
				return err
			}
			outcome = judgeAll(migrations, verdict)
		}
		migrations, err := r.Migrations(ctx, instance, selection, true)
		if err != nil {
			return err
		}
		rows := migrationRows(migrations)
		if len(migrations) == 0 {
			rows = message("Instance %s has no migrations.", instance)
		}
		if err := r.print(api.Migrations{Migrations: migrations}, rows); err != nil {
			return err
		}
		return outcome
	})
}

// migrationRows has a row for each topic, then one for each group, and then what needs attention.
func migrationRows(migrations []gateway.Migration) table {
	topics := table{{"TOPIC", "STAGE", "BACKEND", "MOVE", "LAG", "SHADOWED", "GAPS", "LAST PAUSE", "OPTIONS", "SINCE"}}
	groups := table{{"TOPIC", "GROUP", "READS FROM", "MEMBERS", "LAG"}}
	var remarks table
	for _, m := range migrations {
		names := m.Topics
		if len(names) == 0 {
			names = []string{"(" + phrase.UnitTitle(m.Unit) + ")"}
		}
		for _, name := range names {
			var lag, copied, gaps string
			if at := slices.IndexFunc(m.Progress, func(p gateway.TopicProgress) bool { return p.Topic == name }); at >= 0 {
				p := m.Progress[at]
				if lag = optional(p.Lag, formatCount); lag == "" && m.Stage != gateway.StageFinished {
					lag = "unknown"
				}
				if p.Shadow != nil {
					if copied, gaps = formatCount(p.Shadow.Copied), formatCount(p.Shadow.Dropped+p.Shadow.Failed); p.Shadow.Interrupted > 0 {
						gaps += "+"
					}
				}
				for _, g := range p.Groups {
					groups.row(name, g.Name, g.Backend, formatCount(g.Members), formatCount(g.Lag))
				}
			}
			topics.row(name, string(m.Stage), m.Backend, m.From+" -> "+m.To, lag, copied, gaps,
				zeroAs("", m.FencedMs, formatPause), formatMigrationOptions(m.MigrationOptions), formatTime(m.Since))
		}
		for _, remark := range migrationRemarks(m) {
			remarks.row(remark)
		}
	}
	rows := topics.withoutEmptyColumns()
	if len(groups) > 1 {
		rows = append(append(rows, nil), groups...)
	}
	if len(remarks) > 0 {
		rows = append(append(rows, nil), remarks...)
	}
	return rows
}

func migrationRemarks(m gateway.Migration) (remarks []string) {
	if waiting := waitingFor(m); waiting != "" {
		remarks = append(remarks, fmt.Sprintf("Waiting: %s: %s", phrase.UnitTitle(m.Unit), waiting))
	}
	if m.Failure != "" {
		remarks = append(remarks, fmt.Sprintf("Given up: %s: %s", phrase.UnitTitle(m.Unit), m.Failure))
	}
	for _, p := range m.Progress {
		if p.Stranded {
			remarks = append(remarks, fmt.Sprintf("Stranded writes: %s has taken writes on %s since the switch, which no reader behind the gateway gets", p.Topic, api.Idle(m)))
		}
		if s := gateway.Value(p.Shadow); s.Dropped+s.Failed+s.Interrupted > 0 {
			remark := fmt.Sprintf("Shadow gaps: %s: %d dropped from a full buffer, %d failed", p.Topic, s.Dropped, s.Failed)
			if s.Interrupted > 0 {
				remark += fmt.Sprintf(", and an unknown number with %s that died", plural(int(s.Interrupted), "replica"))
			}
			remarks = append(remarks, remark)
		}
	}
	return remarks
}

// waitingFor names every group that is behind, where the gateway's own reason names the first.
func waitingFor(m gateway.Migration) string {
	var groups []string
	for _, reader := range m.Behind {
		name := reader.Group
		if len(m.Topics) > 1 {
			name += " on " + reader.Topic
		}
		groups = append(groups, name)
	}
	if len(groups) == 0 {
		return m.Waiting
	}
	text := fmt.Sprintf("%s yet to follow from %s: %s", plural(len(groups), "group"), api.Idle(m), phrase.SomeOf(groups))
	if other := api.OtherWait(m); other != "" {
		text += "; " + other
	}
	return text
}

func formatPause(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }

func formatMigrationOptions(options gateway.MigrationOptions) string {
	var names []string
	for name, on := range map[string]bool{"shadow": options.Shadow, "mirrored": options.Mirrored, "open-auto-create": options.OpenAutoCreate} {
		if on {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
