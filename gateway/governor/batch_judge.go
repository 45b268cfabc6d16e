package governor

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// judge gives every item its action. The quotas are judged as they would be after first, unless that is nil.
func (b *batch) judge(ctx context.Context, first func(*catalog.Tx)) *gateway.Refusal {
	if refusal := b.outdated(b.caller); refusal != nil {
		return refusal
	}
	if len(b.Topics) > maxBatchTopics {
		return invalidRequest("batch-size", "one request takes at most %d topics", maxBatchTopics)
	}
	b.sync(ctx)
	b.judgedAt = b.version()
	lines := make(map[string]int, len(b.Topics))
	// An import that was cut off may have left claims, which run out by themselves.
	waiting, cancel := context.WithTimeout(ctx, claimLease+storeTimeout)
	defer cancel()
	for _, spec := range b.Topics {
		it := &item{spec: spec, BatchRow: gateway.BatchRow{Line: spec.Line, Name: b.fullName(spec.Name)}}
		b.items = append(b.items, it)
		if line, repeated := lines[it.Name]; repeated {
			it.refuse(gateway.Refuse(gateway.CauseNameConflict, "name-repeated", "the topic is given twice, first on line %d", line))
			continue
		}
		lines[it.Name] = spec.Line
		if it.seen = b.await(waiting, it.Name, func(record catalog.Topic) time.Time { return gateway.Value(record.Pending).Until }); claimed(it.seen) {
			return timedOut(waiting.Err())
		}
	}
	// The backend is asked only about names that the caller may create or see.
	inParallel(b.parallelism(), b.with(""), func(it *item) {
		if it.seen.Revision == 0 {
			b.judgeNew(ctx, it)
		} else if !reserved(it.seen) {
			it.refuse(b.Consult(ctx, b.caller, gateway.OpDescribe.On(gateway.ResourceTopic, it.Name)))
		}
	})
	open := slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool { return it.refusal != nil })
	if refusal := b.lookUpAll(ctx, open); refusal != nil {
		return refusal
	}
	inParallel(b.parallelism(), open, func(it *item) {
		if it.found != nil {
			b.judgeExisting(ctx, it)
		} else if it.creation == nil {
			b.judgeNew(ctx, it)
		}
	})
	if ctx.Err() != nil {
		return timedOut(ctx.Err())
	}
	return b.rehearse(ctx, first)
}

// parallelism leaves half the processors to the traffic, unless judging waits for the backend.
func (b *batch) parallelism() int {
	if b.namespaced != nil {
		return batchCalls
	}
	return max(2, runtime.GOMAXPROCS(0)/2)
}

func (b *batch) lookUpAll(ctx context.Context, items []*item) *gateway.Refusal {
	for chunk := range slices.Chunk(items, reconcileBatch) {
		names, byName := make([]string, len(chunk)), make(map[string]*item, len(chunk))
		for i, it := range chunk {
			names[i], byName[it.Name], it.found = it.Name, it, nil
		}
		asking, cancel := context.WithTimeout(ctx, changeTimeout)
		found, err := b.admin(nil).DescribeTopics(asking, names)
		cancel()
		if err != nil {
			return backendFailure(names[0], err)
		}
		for i := range found {
			if it := byName[found[i].Name]; it != nil {
				it.found = &found[i]
			}
		}
	}
	return nil
}

func (b *batch) creationOf(it *item) *creation {
	return &creation{Governor: b.Governor, caller: b.caller, access: gateway.OpCreate.On(gateway.ResourceTopic, it.Name), request: gateway.CreateRequest{
		Name: it.Name, Shape: it.spec.Shape, Description: gateway.Value(it.spec.Description), Tags: it.spec.Tags, Private: b.Private, Grants: b.Grants,
	}}
}

func (b *batch) judgeNew(ctx context.Context, it *item) {
	c := b.creationOf(it)
	it.creation, it.Action = c, gateway.BatchCreate
	refusal := c.judge(ctx)
	if refusal == nil {
		refusal = c.judgeNamespace(ctx)
	}
	if refusal == nil {
		it.grants, refusal = c.permittedGrants(ctx)
	}
	if it.verdict = c.verdict; refusal != nil {
		it.refuse(refusal)
		return
	}
	it.claim, it.Topic, it.Warnings = catalog.Topic{Topic: c.outcome.Topic, GrantsOwed: grantsDigest(it.grants)}, &c.outcome.Topic, c.outcome.Warnings
}

func (b *batch) judgeExisting(ctx context.Context, it *item) {
	it.creation, it.grants, it.Topic, it.Warnings, it.claim = nil, nil, nil, nil, b.merged(it.seen, *it.found)
	if refusal := b.Consult(ctx, b.caller, gateway.OpDescribe.On(gateway.ResourceTopic, it.Name)); refusal != nil {
		it.refuse(refusal)
		return
	}
	wanted, err := b.options.Backend.Normalize(it.spec.Shape)
	if err != nil {
		it.refuse(invalidShape(err))
		return
	}
	b.judgeGrants(ctx, it)
	// Comparing with hidden settings would let a caller guess them.
	current := b.shown(ctx, b.caller, it.claim.Topic)
	var differing []string
	it.change, differing = difference(current, wanted, it.spec)
	if len(differing) == 0 {
		it.Action, it.Topic = gateway.BatchUnchanged, &current
		return
	}
	next := changed(current, it.change)
	it.Action, it.Previous, it.Topic = gateway.BatchUpdate, &current, &next
	if !b.Update {
		it.refuse(gateway.Refuse(gateway.CauseNameConflict, "name-unique",
			"the topic exists, and differs in %s: make the file agree, or import with updates allowed", strings.Join(differing, ", ")))
		it.Field = differing[0]
		return
	}
	it.change.IfRevision = gateway.RevisionOf(it.claim.Topic)
	refusal := asRefusal(b.prepareEdit(ctx, b.caller, new(it.change)))
	if refusal == nil {
		it.verdict, refusal = b.judgeUpdate(ctx, b.caller, it.claim.Shape, changed(it.claim.Topic, it.change))
		it.Warnings = append(it.Warnings, it.verdict.Decision.Warnings...)
	}
	it.refuse(refusal)
}

// rehearse stakes every change in a transaction that is never committed, so that names and quotas are judged for the sum.
func (b *batch) rehearse(ctx context.Context, first func(*catalog.Tx)) *gateway.Refusal {
	items := slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool {
		return it.Action != gateway.BatchCreate && it.Action != gateway.BatchUpdate
	})
	if len(items) == 0 {
		return nil
	}
	refusal := b.update(ctx, func(tx *catalog.Tx) *gateway.Refusal {
		if first != nil {
			first(tx)
		}
		for _, it := range items {
			stored, exists := tx.Topic(b.options.Name, it.Name)
			claim, pending := it.claim, catalog.Pending{Kind: catalog.PendingCreate}
			if it.Action == gateway.BatchUpdate {
				pending = catalog.Pending{Kind: catalog.PendingUpdate, Partitions: gateway.Value(it.Topic.Partitions)}
			}
			refusal := b.stake(tx, stored, &claim, pending)
			if refusal == nil {
				continue
			}
			if refusal.Cause == gateway.CauseQuota && it != items[0] {
				refusal.Message = "with the topics before it, " + refusal.Message
			}
			it.refuse(refusal)
			if tx.DeleteTopic(b.options.Name, it.Name); exists {
				tx.PutTopic(b.options.Name, stored)
			}
		}
		return errDryRun
	})
	if refusal == errDryRun {
		return nil
	}
	return refusal
}

// admitted reports whether the batch is to be carried out. If a refusal is why not, it records that.
func (b *batch) admitted() bool {
	refused := b.with(gateway.BatchRefused)
	if b.DryRun {
		return false
	}
	for _, it := range refused {
		b.recordRefusal(it)
	}
	return len(refused) == 0
}

func (b *batch) recordRefusal(it *item) {
	operation := gateway.OpUpdate
	if it.creation != nil {
		operation = gateway.OpCreate
		it.creation.noteRefusal(it.refusal.Finding)
	} else if it.pruned {
		operation = gateway.OpDelete
	}
	_ = b.audit(b.caller, operation.On(gateway.ResourceTopic, it.Name), gateway.Event{Refusal: it.refusal, Verdict: it.verdict})
}
