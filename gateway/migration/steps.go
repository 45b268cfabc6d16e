package migration

import (
	"cmp"
	"context"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

const (
	defaultTimeout = 20 * time.Second
	maxTimeout     = 10 * time.Minute
	defaultQuiet   = 500 * time.Millisecond
	maxOverrides   = 1000
)

// edit changes a record within a transaction. A nil edit leaves it as it is.
type edit func(tx *catalog.Tx, record *catalog.Migration) error

// Cutover implements gateway.Migrator.
func (m *Manager) Cutover(ctx context.Context, caller *gateway.Caller, step gateway.MigrationStep) ([]gateway.Migration, error) {
	return m.step(ctx, caller, "cutover", step, func(ctx context.Context, record catalog.Migration) (edit, []gateway.Obstacle, error) {
		switch {
		case record.Stage == gateway.StageReady:
			return m.queue(ctx, caller, record, step)
		case record.Stage == gateway.StageProvisioning:
			return nil, nil, wrongStage(record, "wait until it is ready")
		case heading(record) != record.To:
			return nil, nil, wrongStage(record, "its topics are on, or on their way to, "+record.From)
		}
		return nil, nil, nil
	})
}

// Rollback implements gateway.Migrator.
func (m *Manager) Rollback(ctx context.Context, caller *gateway.Caller, step gateway.MigrationStep) ([]gateway.Migration, error) {
	return m.step(ctx, caller, "rollback", step, func(ctx context.Context, record catalog.Migration) (edit, []gateway.Obstacle, error) {
		switch {
		case heading(record) == record.From:
			return nil, nil, nil
		case finished(record):
			return nil, nil, wrongStage(record, "start a new one to "+record.From)
		case record.Stage == gateway.StageAborting:
			return nil, nil, wrongStage(record, "wait until it has ended")
		case record.Backend == record.From:
			return func(_ *catalog.Tx, record *catalog.Migration) error {
				giveUp(record, "a rollback was asked for")
				return nil
			}, nil, nil
		}
		return m.queue(ctx, caller, record, step)
	})
}

// Finish implements gateway.Migrator. It deletes nothing on either backend.
func (m *Manager) Finish(ctx context.Context, caller *gateway.Caller, step gateway.MigrationStep) ([]gateway.Migration, error) {
	return m.step(ctx, caller, "finish", step, func(ctx context.Context, record catalog.Migration) (edit, []gateway.Obstacle, error) {
		if finished(record) {
			return nil, nil, nil
		}
		if holdsWrites(record) || record.Stage == gateway.StageQueued {
			return nil, nil, wrongStage(record, "wait until it has ended")
		}
		return func(_ *catalog.Tx, record *catalog.Migration) error {
			enter(record, gateway.StageFinished)
			record.Behind, record.Step.Saved, record.Failure = nil, nil, ""
			return nil
		}, append(m.leftovers(ctx, record), m.lingering(ctx, record)...), nil
	})
}

// heading returns the backend that a migration's topics are on once it has come to rest.
func heading(record catalog.Migration) string {
	if record.Stage == gateway.StageQueued || holdsWrites(record) {
		return other(record)
	}
	return record.Backend
}

// queue surveys the unit anew, and returns the edit that sends it on its way to the other backend.
func (m *Manager) queue(ctx context.Context, caller *gateway.Caller, record catalog.Migration, step gateway.MigrationStep) (edit, []gateway.Obstacle, error) {
	if refusal := m.needMover(record.From, record.To); refusal != nil {
		return nil, nil, refusal
	}
	obstacles := m.leftovers(ctx, record)
	record.Stage, record.Step = gateway.StageQueued, catalog.Step{
		Overrides: step.Overrides, TimeoutMs: cmp.Or(step.TimeoutMs, defaultTimeout.Milliseconds()), QuietMs: cmp.Or(step.QuietMs, defaultQuiet.Milliseconds()),
	}
	// The policy has no say in a way back.
	units, err := m.survey(ctx, caller, moveOf(record), record.Backend == record.From)
	if err != nil {
		return nil, nil, err
	}
	peers, err := m.router.peers(ctx)
	if err != nil {
		return nil, nil, err
	}
	obstacles = append(obstacles, peers.obstacles(record)...)
	var users gateway.Unit
	for _, unit := range units {
		obstacles, users = append(obstacles, unit.Obstacles...), joined(users, gateway.Unit{Groups: unit.Groups, Transactions: unit.Transactions})
		for _, topic := range without(unit.Unit, record.Unit).Topics {
			obstacles = append(obstacles, obstacle(gateway.SeverityBlocks, "unit-grew", topic,
				"topic %q has come to share a client with %s, and would stay behind: start the migration again to take it in", topic, title(record.Unit)))
		}
	}
	return func(tx *catalog.Tx, stored *catalog.Migration) error {
		for _, rival := range tx.Migrations(m.instance) {
			if rival.ID != stored.ID && !rival.Stage.AtRest() && overlap(rival.Unit, users) {
				return wrongStage(rival, "it shares a group with "+title(stored.Unit)+", so wait until it has ended")
			}
		}
		m.takeOver(tx, stored, users)
		enter(stored, gateway.StageQueued)
		stored.Step, stored.Failure, stored.Behind = record.Step, "", nil
		return nil
	}, obstacles, nil
}

// step judges each selected migration, and then edits them all or none.
func (m *Manager) step(ctx context.Context, caller *gateway.Caller, verb string, step gateway.MigrationStep,
	judge func(context.Context, catalog.Migration) (edit, []gateway.Obstacle, error),
) ([]gateway.Migration, error) {
	return change(ctx, m, caller, verb, step, func(ctx context.Context) ([]catalog.Migration, error) {
		records, refusal := m.stepping(step)
		if refusal != nil {
			return nil, refusal
		}
		edits, standing := make([]edit, len(records)), []gateway.Obstacle{}
		for i, record := range records {
			if !record.Stage.Known() {
				return nil, wrongStage(record, "ask a replica of the newer release")
			}
			var obstacles []gateway.Obstacle
			var err error
			if edits[i], obstacles, err = judge(ctx, record); err != nil {
				return nil, err
			}
			standing = append(standing, blocking(obstacles, step.Overrides)...)
		}
		if refusal := blocked(verb, standing); refusal != nil {
			return nil, refusal
		}
		after := slices.Clone(records)
		return after, m.update(ctx, func(tx *catalog.Tx) error {
			for i, seen := range records {
				if edits[i] == nil {
					continue
				}
				stored, _ := tx.Migration(m.instance, seen.ID)
				if stored.Backend != seen.Backend || heading(stored) != heading(seen) || finished(stored) || !stored.Stage.Known() || !slices.Equal(stored.Topics, seen.Topics) {
					return gateway.Refuse(gateway.CauseStaleRevision, "revision", "the migration of %s has moved on meanwhile: look at it, and ask again", title(seen.Unit))
				}
				if err := edits[i](tx, &stored); err != nil {
					return err
				}
				after[i] = tx.PutMigration(m.instance, stored)
			}
			return nil
		})
	})
}

// stepping checks a step, and returns the migrations that it is for.
func (m *Manager) stepping(step gateway.MigrationStep) ([]catalog.Migration, *gateway.Refusal) {
	timeout, quiet := cmp.Or(step.TimeoutMs, defaultTimeout.Milliseconds()), cmp.Or(step.QuietMs, defaultQuiet.Milliseconds())
	switch {
	case timeout < 0 || timeout > maxTimeout.Milliseconds():
		return nil, invalid("migration-timeout", "the timeout must be above zero, and at most %s", maxTimeout)
	case quiet < 0 || quiet >= timeout:
		return nil, invalid("migration-quiet", "the quiet time must be above zero, and below the timeout")
	case len(step.Overrides) > maxOverrides:
		return nil, invalid("migration-size", "the request has %d overrides, and the limit is %d", len(step.Overrides), maxOverrides)
	}
	records, refusal := m.selected(step.Selection)
	if refusal != nil || len(step.Topics)+len(step.Groups) > 0 {
		return records, refusal
	}
	switch records = slices.DeleteFunc(records, finished); {
	case len(records) == 0:
		return nil, gateway.Refuse(gateway.CauseNotFound, "migration-exists", "instance %s has no open migration", m.instance)
	case len(records) > 1 && !step.All:
		return nil, invalid("migration-selection", "%d migrations are open: name a topic, or ask for all", len(records))
	}
	return records, nil
}
