package console

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/admin"
	"topicgate/gateway/admin/api"
	"topicgate/gateway/config"
	"topicgate/internal/phrase"
)

// migrationStep is a cutover, a rollback or a finish.
type migrationStep struct {
	name, label, lead, done string
	// allowed says where to offer it. The migrator has the last word.
	allowed func(gateway.Migration) bool
	ask     func(gateway.Migrator, context.Context, *gateway.Caller, gateway.MigrationStep) ([]gateway.Migration, error)
}

var (
	cutover = migrationStep{
		name: "cutover", label: "Cut over", done: "Asked for the cutover of %s.", ask: gateway.Migrator.Cutover,
		lead:    "Writes are held for a moment, and then go to the other backend. Clients keep running, and a rollback stays possible.",
		allowed: func(m gateway.Migration) bool { return m.Stage == gateway.StageReady },
	}
	rollback = migrationStep{
		name: "rollback", label: "Roll back", done: "Asked for the rollback of %s.", ask: gateway.Migrator.Rollback,
		lead: "Writes are held for a moment, and then go to the backend that they came from. A cutover that has not switched yet is given up.",
		allowed: func(m gateway.Migration) bool {
			if m.Stage == gateway.StageQueued || m.Stage.Fenced() {
				return m.Backend == m.From && m.Stage != gateway.StageAborting
			}
			return m.Backend == m.To && m.Stage != gateway.StageFinished
		},
	}
	finish = migrationStep{
		name: "finish", label: "Finish", done: "Finished the migration of %s.", ask: gateway.Migrator.Finish,
		lead: "The topics stay where they are now, and there is no rollback afterwards. Nothing is deleted on either backend.",
		allowed: func(m gateway.Migration) bool {
			return m.Stage != gateway.StageQueued && !m.Stage.Fenced() && m.Stage != gateway.StageFinished
		},
	}
	migrationSteps = []migrationStep{cutover, rollback, finish}
)

// among returns those that the step takes when none is named. A finish would abandon one that has not moved.
func (step migrationStep) among(migrations []gateway.Migration) []gateway.Migration {
	return slices.DeleteFunc(slices.Clone(migrations), func(m gateway.Migration) bool {
		return !step.allowed(m) || step.name == finish.name && m.Stage != gateway.StageMoved
	})
}

type stepPage struct {
	frame
	Lead, Submit string
	Final        bool
	Form         *form
	Rows         []migrationRow
	// Selection goes into the form, so that the step is for the migrations that were shown, and no later one.
	Selection gateway.Selection
	Obstacles []obstacleRow
	// Accepted are the overrides that were ticked before, and whose obstacles are no longer listed.
	Accepted []string
}

// handle asks first. Without a selection, it asks about every migration that the step is allowed for.
func (step migrationStep) handle(v *visit) error {
	migrator, err := v.migrator()
	if err != nil {
		return err
	}
	given := v.r.URL.Query()
	if v.posted() {
		given = v.r.PostForm
	}
	selection := gateway.Selection{Topics: given["topic"], Groups: given["group"]}
	migrations, err := v.findMigrations(selection, false)
	if err != nil {
		return err
	}
	if selectsNothing(selection) {
		migrations = step.among(migrations)
	}
	page := stepPage{Lead: step.lead, Submit: step.label, Final: step.name == finish.name, Form: v.newForm(), Selection: anchorsOf(migrations)}
	if selectsNothing(page.Selection) || v.posted() && selectsNothing(selection) {
		return gateway.Refuse(gateway.CauseMigration, "migration-stage", "no migration is selected that is ready for a %s", step.name)
	}
	if !page.Final {
		page.Form = v.timingForm()
	}
	what := plural(len(migrations), "migration")
	if len(migrations) == 1 {
		what = phrase.UnitTitle(migrations[0].Unit)
	} else if page.Final {
		step.done = "Finished %s."
	}
	var obstacles []gateway.Obstacle
	accepted := v.r.PostForm["override"]
	if v.posted() {
		if err = v.takeStep(migrator, step, page.Form, gateway.MigrationStep{Selection: selection, Overrides: accepted}); err == nil {
			return v.done(v.migrationsCrumb().URL, success(step.done, what))
		}
		if p := admin.ProblemOf(err); len(p.Obstacles) > 0 {
			obstacles, err = p.Obstacles, gateway.Refuse(p.Cause, p.Rule, "the %s is blocked by %s, and nothing was changed", step.name, plural(len(p.Obstacles), "obstacle"))
		}
	} else if !page.Final {
		obstacles, err = v.foresee(migrator, step.among(migrations))
	}
	for _, m := range migrations {
		page.Rows = append(page.Rows, rowOf(m, "", true))
	}
	page.Obstacles = obstacleRows(obstacles, accepted)
	page.Accepted = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(accepted))), func(override string) bool {
		return slices.ContainsFunc(page.Obstacles, func(row obstacleRow) bool { return row.Override == override })
	})
	page.frame = v.frame("migrations", step.label+" "+what+"?", v.migrationsCrumb())
	status := v.report(&page.frame, err)
	return v.render(status, "migration-step", page)
}

func (v *visit) timingForm() *form {
	return v.newForm(section{Title: "Timing", Fields: []*field{
		{Name: "timeout", Label: "Timeout", Placeholder: "20s", Hint: "Give up after holding writes for this long."},
		{Name: "quiet", Label: "Quiet time", Placeholder: "500ms", Hint: "How long the old side must take no write, to show that nobody goes around the gateway."},
	}})
}

func (v *visit) takeStep(migrator gateway.Migrator, step migrationStep, f *form, request gateway.MigrationStep) error {
	request.TimeoutMs, request.QuietMs = gateway.Value(changed(f, "timeout", asStepTime)), gateway.Value(changed(f, "quiet", asStepTime))
	if err := f.err(); err != nil {
		return err
	}
	_, err := step.ask(migrator, v.ctx(), v.caller, request)
	return err
}

// asStepTime refuses zero, which the migrator would take for its default.
func asStepTime(text string) (int64, error) {
	length, err := config.ParseDuration(strings.TrimSpace(text))
	if err != nil || length < time.Millisecond {
		return 0, fmt.Errorf("%.60q is not a duration of at least 1ms, such as 500ms, 30s or 2m", text)
	}
	return length.Milliseconds(), nil
}

// foresee plans the cutovers, so that their obstacles show before anything is asked for. A way back is
// not held to the policy, as a plan is, so its obstacles show only once it is refused.
func (v *visit) foresee(migrator gateway.Migrator, migrations []gateway.Migration) (obstacles []gateway.Obstacle, _ error) {
	type way struct {
		to       string
		mirrored bool
	}
	var ways []way
	requests := map[way]gateway.MigrationRequest{}
	for _, m := range cutover.among(migrations) {
		w := way{api.Idle(m), m.Mirrored}
		request, known := requests[w]
		if !known {
			ways = append(ways, w)
		}
		request.To, request.Mirrored, request.Topics = w.to, w.mirrored, append(request.Topics, m.Topics...)
		if len(m.Topics) == 0 {
			request.Groups = append(request.Groups, m.Groups...)
		}
		requests[w] = request
	}
	for _, w := range ways {
		plan, err := migrator.PlanMigration(v.ctx(), v.caller, requests[w])
		if err != nil {
			return nil, err
		}
		for _, unit := range plan.Units {
			obstacles = append(obstacles, unit.Obstacles...)
		}
	}
	return obstacles, nil
}
