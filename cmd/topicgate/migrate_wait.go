package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/internal/phrase"
	"topicgate/internal/wait"
)

const (
	// A cutover takes about a second, and settling can take hours: so the pace slows while nothing changes.
	fastestPoll = 50 * time.Millisecond
	slowestPoll = time.Second
	// pollTimeout ends a call to a gateway that hangs, since the next one may reach another replica.
	pollTimeout = 20 * time.Second
	// maxAway is how long --wait rides out a gateway that does not answer.
	maxAway = 2 * time.Minute
	// maxPolledByName keeps the URL short. More are picked from the list of all.
	maxPolledByName = 10
)

// verdict says whether a migration has come to rest where it should.
type verdict func(gateway.Migration) error

func underWay(m gateway.Migration) bool { return !m.Stage.AtRest() }

// conclude prints the outcome of a step that is on record, after following it if asked to.
func (r *remote) conclude(ctx context.Context, instance string, migrations []gateway.Migration, wait bool, judge verdict) (err error) {
	if wait {
		if migrations, err = r.follow(ctx, instance, migrations); err != nil {
			return err
		}
	}
	if err := r.print(api.Migrations{Migrations: migrations}, migrationRows(migrations)); err != nil {
		return err
	}
	if slices.ContainsFunc(migrations, underWay) {
		fmt.Fprintf(r.notes, "The gateway carries on. Follow it with 'topicgate migrate status --instance %s --wait'.\n", printable(instance))
		return nil
	}
	return judgeAll(migrations, judge)
}

func judgeAll(migrations []gateway.Migration, judge verdict) error {
	errs := make([]error, len(migrations))
	for i, m := range migrations {
		errs[i] = judge(m)
	}
	return errors.Join(errs...)
}

// stepUnderWay judges the steps that somebody else has asked for. An earlier failure does not count.
func stepUnderWay(before []gateway.Migration) verdict {
	steps := map[string]string{}
	for _, m := range before {
		if m.Stage != gateway.StageQueued && !m.Stage.Fenced() {
			continue
		}
		if steps[m.ID] = "cutover"; m.Backend == m.To {
			steps[m.ID] = "rollback"
		}
	}
	return func(m gateway.Migration) error {
		if steps[m.ID] == "" || m.Failure == "" {
			return nil
		}
		return givenUp(steps[m.ID], m)
	}
}

func givenUp(step string, m gateway.Migration) error {
	return errors.New(printable(fmt.Sprintf("the %s of %s was given up, and its traffic is on %s: %s",
		step, phrase.UnitTitle(m.Unit), m.Backend, cmp.Or(m.Failure, "another step has undone it"))))
}

// follow reports each stage on standard error, and returns the migrations once they all rest.
func (r *remote) follow(ctx context.Context, instance string, migrations []gateway.Migration) ([]gateway.Migration, error) {
	migrations = slices.Clone(migrations)
	reported, pace := map[string]string{}, fastestPoll
	var awaySince time.Time
	for {
		for _, m := range migrations {
			line := fmt.Sprintf("%s: %s", phrase.UnitTitle(m.Unit), m.Stage)
			if waiting := waitingFor(m); waiting != "" {
				line += ", waiting: " + waiting
			}
			if last, followed := reported[m.ID]; line != last && (followed || underWay(m)) {
				fmt.Fprintln(r.notes, printable(line))
				reported[m.ID], pace = line, fastestPoll
			}
		}
		if !slices.ContainsFunc(migrations, underWay) {
			return migrations, nil
		}
		if !wait.Sleep(ctx, pace) {
			return nil, ctx.Err()
		}
		pace = min(pace*5/4, slowestPoll)
		switch latest, err := r.poll(ctx, instance, migrations); {
		case err == nil:
			awaySince = time.Time{}
			if err := refresh(migrations, latest); err != nil {
				return nil, err
			}
		case !passing(err) || ctx.Err() != nil:
			return nil, err
		case awaySince.IsZero():
			awaySince = time.Now()
			r.warn("the gateway does not answer; trying again for %s: %v", maxAway, err)
		case time.Since(awaySince) > maxAway:
			return nil, fmt.Errorf("no answer for %s, though the step is on record and any replica carries it on: %w", maxAway, err)
		}
	}
}

func (r *remote) poll(ctx context.Context, instance string, migrations []gateway.Migration) ([]gateway.Migration, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var selection gateway.Selection
	for _, m := range migrations {
		if !underWay(m) {
			continue
		}
		if len(m.Topics) == 0 || len(selection.Topics) == maxPolledByName {
			return r.Migrations(ctx, instance, gateway.Selection{}, false)
		}
		selection.Topics = append(selection.Topics, m.Topics[0])
	}
	return r.Migrations(ctx, instance, selection, false)
}

// refresh replaces those under way. One that has come to rest keeps that outcome, whatever is asked of it later.
func refresh(migrations, latest []gateway.Migration) error {
	for i, m := range migrations {
		if !underWay(m) {
			continue
		}
		at := slices.IndexFunc(latest, func(l gateway.Migration) bool { return l.ID == m.ID })
		if at < 0 {
			return fmt.Errorf("the migration of %s is no longer listed: another has taken it in, or this login may not describe all of it", printable(phrase.UnitTitle(m.Unit)))
		}
		migrations[i] = latest[at]
	}
	return nil
}

// passing reports whether a failure may be that of a gateway that restarts, or of a proxy in front of one.
func passing(err error) bool {
	problem, answered := errors.AsType[*api.Problem](err)
	return !answered || problem.Retriable || problem.Status >= http.StatusInternalServerError
}
