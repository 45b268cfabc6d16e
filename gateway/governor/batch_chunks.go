package governor

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// openReplicas bounds the partitions, times their replicas, that a batch has under way, so that each call ends well within its claims.
const openReplicas = 500

// createInChunks overlaps its calls, so that the brokers have work while one chunk is settled and the next is claimed.
func (b *batch) createInChunks(ctx context.Context, creator gateway.BatchCreator, items []*item, done func(...*item)) {
	limit := int64(openReplicas)
	if replicasOf(items...) > limit {
		limit /= 2
	}
	steady, room := context.WithoutCancel(ctx), semaphore.NewWeighted(openReplicas)
	var calls sync.WaitGroup
	defer calls.Wait()
	for len(items) > 0 {
		chunk := items[:chunkLength(items, limit)]
		weight := min(replicasOf(chunk...), openReplicas)
		_ = room.Acquire(steady, weight) // only a context that ends makes it fail
		if stopped(ctx, items...) {
			return
		}
		items = items[len(chunk):]
		end := func() {
			done(chunk...) // first, so that a failure stops the chunk that waits for room
			room.Release(weight)
		}
		if !b.claimChunk(steady, chunk) {
			end()
			continue
		}
		calls.Go(func() {
			b.createChunk(steady, creator, chunk)
			end()
		})
	}
}

func replicasOf(items ...*item) (replicas int64) {
	for _, it := range items {
		replicas += max(1, gateway.Value(it.claim.Partitions)) * max(1, gateway.Value(it.claim.Replicas))
	}
	return replicas
}

func chunkLength(items []*item, limit int64) int {
	for i, it := range items {
		if limit -= replicasOf(it); limit < 0 {
			return max(1, i)
		}
	}
	return len(items)
}

// claimChunk claims many topics in one swap. Where it cannot, it deals with them itself, and returns false.
func (b *batch) claimChunk(ctx context.Context, chunk []*item) bool {
	b.settling.Lock()
	moved := b.version() != b.judgedAt
	b.settling.Unlock()
	if moved {
		inParallel(b.parallelism(), chunk, func(it *item) { b.judgeNew(ctx, it) })
	}
	refusal := b.update(ctx, func(tx *catalog.Tx) *gateway.Refusal {
		for _, it := range chunk {
			if it.refusal != nil || b.stake(tx, it.seen, &it.claim, catalog.Pending{Kind: catalog.PendingCreate}) != nil {
				return errMoved
			}
		}
		return nil
	})
	if refusal == errMoved {
		// Something has changed since the rehearsal, so each topic is on its own.
		inParallel(batchCalls, chunk, func(it *item) {
			it.BatchRow, it.refusal = gateway.BatchRow{Line: it.Line, Name: it.Name, Action: gateway.BatchCreate}, nil
			b.createOne(ctx, it)
		})
		return false
	}
	if refusal != nil {
		for _, it := range chunk {
			it.fail(refusal)
			b.recordRefusal(it)
		}
		return false
	}
	return true
}

// createChunk takes claimed topics through the other steps of one: a call to create them, and a swap to settle them.
func (b *batch) createChunk(ctx context.Context, creator gateway.BatchCreator, chunk []*item) {
	var made []*item
	var failures []error
	_ = carryOut(ctx, func(ctx context.Context) error {
		made, failures = b.createClaimed(ctx, creator, chunk)
		return nil
	})
	b.settleMade(ctx, made)
	for i, it := range chunk {
		if failures[i] != nil {
			it.creation.request.Via = answered{b.admin(nil), failures[i]}
			it.fail(it.creation.provision(ctx, it.seen, it.claim, nil))
			b.recordRefusal(it)
		}
	}
}

// createClaimed is the broker's part. It reads back only the new topics that the answer does not describe.
func (b *batch) createClaimed(ctx context.Context, creator gateway.BatchCreator, chunk []*item) (made []*item, failures []error) {
	topics, reported := make([]gateway.BackendTopic, len(chunk)), make([]*gateway.BackendTopic, len(chunk))
	for i, it := range chunk {
		topics[i] = gateway.BackendTopic{Name: it.Name, Shape: it.claim.Shape}
	}
	if reporter, ok := creator.(gateway.BatchReporter); ok {
		reported, failures = reporter.CreateAndReportTopics(ctx, topics)
	} else {
		failures = creator.CreateTopics(ctx, topics)
	}
	var unreported []*item
	for i, it := range chunk {
		if failures[i] != nil {
			continue
		}
		if made, it.found = append(made, it), reported[i]; it.found == nil {
			unreported = append(unreported, it)
		}
	}
	_ = b.lookUpAll(ctx, unreported) // only for their ids and storage, which the reconciler also fills in
	return made, failures
}

// answered is a TopicAdmin that has been asked to create a topic, and repeats how that failed.
type answered struct {
	gateway.TopicAdmin
	err error
}

func (a answered) CreateTopic(context.Context, string, gateway.Shape) error { return a.err }

func (b *batch) settleMade(ctx context.Context, made []*item) {
	var recorded map[*item]bool
	var granted bool
	b.settling.Lock()
	refusal := b.update(ctx, func(tx *catalog.Tx) *gateway.Refusal {
		recorded = make(map[*item]bool, len(made))
		entries := tx.ACLCount(b.options.Name)
		for _, it := range made {
			if stored, _ := tx.Topic(b.options.Name, it.Name); gateway.Value(stored.Pending).Token == it.claim.Pending.Token {
				b.recordMade(tx, it.claim, gateway.Value(it.found), it.grants)
				recorded[it] = true
			}
		}
		granted = tx.ACLCount(b.options.Name) != entries
		return nil
	})
	// Grants on these topics bear on no other, so they alone are no reason to judge the rest again.
	if refusal == nil && granted && b.version() == b.judgedAt+1 {
		b.judgedAt++
	}
	b.settling.Unlock()
	if refusal != nil {
		b.options.Logger.Warn("new topics are not on record yet; reconciling will record them", "topics", len(made), "error", errors.Join(refusal, refusal.Err))
	}
	for _, it := range made {
		if (refusal != nil || !recorded[it]) && len(it.grants) > 0 {
			it.Warnings = append(it.Warnings, grantsLost)
		}
		_ = b.audit(b.caller, it.creation.access, gateway.Event{Verdict: it.verdict, Warnings: it.Warnings, Detail: describeShape(it.claim.Shape)})
	}
}
