package migration

import (
	"context"
	"errors"
	"sync"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

const (
	// attemptTimeout bounds one try at a stage.
	attemptTimeout = 2 * time.Minute
	// A stage that waits is tried again after fencedPace while writes are held, and else ever more slowly up to slowestPace.
	fencedPace  = 25 * time.Millisecond
	slowestPace = 2 * time.Second
	// reportEvery is how often a record's Waiting may change, since every change costs all replicas their cached decisions.
	reportEvery = 2 * time.Second
)

var errMovedOn = errors.New("the migration has moved on")

// adopt begins to drive each migration that has work to do, and no live replica to do it.
func (m *Manager) adopt(ctx context.Context, running *sync.WaitGroup) {
	peers := sync.OnceValues(func() (peers, error) { return m.router.peers(ctx) })
	for _, record := range m.all() {
		if _, busy := m.driving.Load(record.ID); busy || record.Stage.AtRest() || !record.Stage.Known() || !m.router.leased() || m.needMover(record.From, record.To) != nil {
			continue
		}
		if record.Owner != "" && record.Owner != m.router.replica {
			if known, err := peers(); err != nil || known.live(record.Owner) {
				continue
			}
		}
		m.driving.Store(record.ID, true)
		running.Go(func() {
			defer m.driving.Delete(record.ID)
			if m.commit(ctx, record, func(_ *catalog.Tx, record *catalog.Migration) error { record.Owner = m.router.replica; return nil }) == nil {
				m.drive(ctx, record.ID)
			}
		})
	}
}

// commit edits a record, unless it has changed since it was seen.
func (m *Manager) commit(ctx context.Context, seen catalog.Migration, change edit) error {
	var after catalog.Migration
	err := m.update(ctx, func(tx *catalog.Tx) error {
		if after, _ = tx.Migration(m.instance, seen.ID); after.Revision != seen.Revision {
			return errMovedOn
		}
		err := change(tx, &after)
		tx.PutMigration(m.instance, after)
		return err
	})
	if err == nil && after.Stage != seen.Stage {
		m.router.options.Logger.Info("a migration moves on", "migration", after.ID, "unit", title(after.Unit), "stage", after.Stage, "backend", after.Backend, "failure", after.Failure)
		if after.Backend != seen.Backend {
			m.audit(&gateway.Caller{}, "migration "+after.ID+" switched "+title(after.Unit)+" to "+after.Backend, nil)
		}
	}
	return err
}

// drive takes a migration from stage to stage, until it rests or another replica has it.
func (m *Manager) drive(ctx context.Context, id string) {
	var lastError string
	for pace, reportedAt := fencedPace, time.Now(); ctx.Err() == nil; {
		var record catalog.Migration
		m.catalog.Read(func(v *catalog.View) { record, _ = v.Migration(m.instance, id) })
		if record.Owner != m.router.replica || !m.router.leased() || !record.Stage.Known() {
			return
		}
		next, waiting, err := m.attempt(ctx, record)
		if err != nil && ctx.Err() == nil {
			if waiting = refusalOf(err).Message; err.Error() != lastError {
				m.router.options.Logger.Warn("a migration cannot go on yet", "migration", id, "stage", record.Stage, "error", err)
			}
			lastError = err.Error()
		}
		if next == nil && overdue(record) {
			next = abort("it did not finish in " + (time.Duration(record.Step.TimeoutMs) * time.Millisecond).String() + ": " + waiting)
		}
		if next != nil && m.commit(ctx, record, next) == nil {
			pace, reportedAt = fencedPace, time.Now()
			continue
		}
		if next == nil && waiting != record.Waiting && time.Since(reportedAt) > reportEvery {
			reportedAt = time.Now()
			_ = m.commit(ctx, record, func(_ *catalog.Tx, record *catalog.Migration) error { record.Waiting = waiting; return nil })
		}
		if await(ctx, nil, pace); !holdsWrites(record) {
			pace = min(pace*5/4, slowestPace)
		}
	}
}

// deadline returns when a cutover or a rollback is given up, at the stages at which it can be.
func deadline(record catalog.Migration) (time.Time, bool) {
	return record.Step.FencedAt.Add(time.Duration(record.Step.TimeoutMs) * time.Millisecond), holdsWrites(record)
}

func overdue(record catalog.Migration) bool {
	at, applies := deadline(record)
	return applies && !time.Now().Before(at)
}

// attempt tries a stage once. It ends with the lease, after which another replica may be at work.
func (m *Manager) attempt(ctx context.Context, record catalog.Migration) (next edit, waiting string, err error) {
	if !record.Stage.Fenced() {
		select {
		case m.turns <- struct{}{}:
			defer func() { <-m.turns }()
		case <-ctx.Done():
			return nil, "", ctx.Err()
		}
	}
	limit := attemptTimeout
	if at, applies := deadline(record); applies {
		// The last try gets the time to say what it waits for.
		limit = max(time.Until(at), 0) + reportEvery
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	go func() {
		for alive := true; alive; {
			alive = m.router.leased() && await(ctx, nil, fencedPace)
		}
		cancel()
	}()
	return m.stage(ctx, record)
}
