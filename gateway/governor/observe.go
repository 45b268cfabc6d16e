package governor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	// maxSightings bounds what clients can queue for one pass.
	maxSightings = 50_000
	// expectFor is how long clients wait for a broker to create a topic.
	expectFor = 30 * time.Second
	lookEvery = 250 * time.Millisecond
)

// expectation is a topic that the broker may be creating. It is looked for ever more seldom.
type expectation struct{ since, next time.Time }

// Observing reports whether the instance is in observe mode.
func (g *Governor) Observing() bool { return g.regime.Load().Observe }

// expect has a topic that was left to the broker adopted without waiting for the next pass.
func (g *Governor) expect(name string) {
	r := &g.reconciler
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expected == nil {
		r.expected = map[string]expectation{}
	}
	if len(r.expected) < reconcileBatch {
		r.expected[name] = expectation{since: time.Now()}
	}
}

// lookOutFor spends the pause between two passes on expected topics, and reports whether ctx outlasted it.
func (g *Governor) lookOutFor(ctx context.Context, pause time.Duration) bool {
	for end := time.Now().Add(pause); time.Until(end) > lookEvery && wait.Sleep(ctx, lookEvery); pause = time.Until(end) {
		if names := g.dueForALook(time.Now()); len(names) > 0 {
			_ = g.examine(ctx, names, nil) // the next pass reports a failure
		}
	}
	return wait.Sleep(ctx, pause)
}

func (g *Governor) dueForALook(now time.Time) (names []string) {
	r := &g.reconciler
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, e := range r.expected {
		if now.Before(e.next) {
			continue
		}
		waited := now.Sub(e.since)
		r.expected[name] = expectation{e.since, now.Add(waited / 3)}
		recorded := g.record(name).Revision != 0
		if !recorded {
			names = append(names, name)
		}
		if recorded || waited > expectFor {
			delete(r.expected, name)
		}
	}
	return names
}

// Observe queues for the reconciler what a client's request revealed, where it differs from the catalog.
func (g *Governor) Observe(present []gateway.BackendTopic, absent []string) {
	r := &g.reconciler
	r.mu.Lock()
	defer r.mu.Unlock()
	note := func(name string, found *gateway.BackendTopic) {
		record := g.record(name)
		agrees := found == nil && record.Revision == 0 || found != nil && same(record, g.merged(record, *found))
		if agrees || claimed(record) {
			delete(r.sightings, name)
		} else if len(r.sightings) < maxSightings {
			r.sightings[name] = sighting{revision: record.Revision, found: found}
		}
	}
	for _, topic := range present {
		delete(r.absences, topic.Name) // absences count only in a row
		note(topic.Name, &topic)
	}
	for _, name := range absent {
		note(name, nil)
	}
}

func (g *Governor) recordObserved(ctx context.Context) (err error) {
	r := &g.reconciler
	r.mu.Lock()
	observed := r.sightings
	r.sightings = map[string]sighting{}
	r.mu.Unlock()
	for names := range slices.Chunk(slices.Collect(maps.Keys(observed)), reconcileBatch) {
		batch := make(map[string]sighting, len(names))
		for _, name := range names {
			batch[name] = observed[name]
		}
		err = errors.Join(err, g.recordSightings(ctx, batch))
	}
	return err
}
