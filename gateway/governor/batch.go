package governor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

const (
	maxBatchTopics = 20_000
	// batchCalls is how many calls a batch has open at a backend that takes one topic in each.
	batchCalls = 8
)

// batch is one request for many topics, as it goes along.
type batch struct {
	*Governor
	gateway.Batch
	caller *gateway.Caller
	items  []*item
	// judgedAt is the version of the standing when judging began.
	judgedAt uint64
	// settling keeps judgedAt in step with the grants that a chunk stores.
	settling sync.Mutex
}

// item is one topic of a batch.
type item struct {
	gateway.BatchRow
	spec gateway.TopicSpec
	// seen is the record when the topic was judged, and found what the broker had, if anything.
	seen  catalog.Topic
	found *gateway.BackendTopic
	// claim is the record that the change would claim.
	claim   catalog.Topic
	refusal *gateway.Refusal
	// creation is for a new topic, and change for an existing one. grants are those to store.
	creation *creation
	grants   []gateway.ACL
	change   gateway.UpdateRequest
	verdict  *gateway.Verdict
	pruned   bool
}

func (it *item) end(action gateway.BatchAction, refusal *gateway.Refusal) {
	if refusal != nil {
		it.Action, it.refusal, it.Refusal, it.Field = action, refusal, &refusal.Finding, refusal.Field()
	}
}

func (it *item) refuse(refusal *gateway.Refusal) { it.end(gateway.BatchRefused, refusal) }

func (it *item) fail(refusal *gateway.Refusal) { it.end(gateway.BatchFailed, refusal) }

// ApplyTopics judges the whole batch, and carries it out only if no topic is refused.
func (g *Governor) ApplyTopics(ctx context.Context, caller *gateway.Caller, request gateway.Batch) (gateway.BatchReport, error) {
	b := &batch{Governor: g, Batch: request, caller: caller}
	if refusal := b.judge(ctx, nil); refusal != nil {
		return gateway.BatchReport{}, refusal
	}
	applied := b.admitted()
	if applied {
		b.carryOut(ctx)
	}
	return b.report(applied), nil
}

func (b *batch) report(applied bool) gateway.BatchReport {
	report := gateway.BatchReport{Rows: make([]gateway.BatchRow, len(b.items)), Applied: applied}
	for i, it := range b.items {
		report.Rows[i] = it.BatchRow
	}
	return report
}

// with returns the items that have the action.
func (b *batch) with(action gateway.BatchAction) []*item {
	return slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool { return it.Action != action })
}

// inParallel keeps its goroutines, because a new one would have to grow its stack again for the policy's deep calls.
func inParallel(limit int, items []*item, work func(*item)) {
	var running sync.WaitGroup
	var taken atomic.Int64
	for range min(limit, len(items)) {
		running.Go(func() {
			for n := taken.Add(1); n <= int64(len(items)); n = taken.Add(1) {
				work(items[n-1])
			}
		})
	}
	running.Wait()
}
