package governor

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

// visibleWithin bounds the wait for the brokers to show new settings.
const visibleWithin = 2 * time.Second

// UpdateTopic judges a topic's new shape against what the broker has now, and reserves any new partitions.
func (g *Governor) UpdateTopic(ctx context.Context, caller *gateway.Caller, request gateway.UpdateRequest) (gateway.Outcome, error) {
	request.Name = g.fullName(request.Name)
	fromAPI := request.Edit == nil
	if fromAPI {
		g.sync(ctx) // the revision may come from a replica that is ahead
		if err := g.prepareEdit(ctx, caller, &request); err != nil {
			return gateway.Outcome{}, err
		}
	}
	access, admin := gateway.OpUpdate.On(gateway.ResourceTopic, request.Name), g.admin(request.Via)
	var outcome gateway.Outcome
	var verdict *gateway.Verdict
	refusal := g.exclusively(ctx, request.Name, func(ctx context.Context, seen catalog.Topic) *gateway.Refusal {
		claim, refusal := g.existing(ctx, admin, seen, request.Name)
		if refusal != nil {
			return refusal
		}
		if refusal := g.checkRevision(ctx, caller, claim.Topic, request.IfRevision); refusal != nil {
			return refusal
		}
		next := claim
		var err error
		if next.Shape, err = request.Edit(claim.Shape); err != nil {
			return invalidShape(err)
		}
		if request.Description != nil {
			next.Description = *request.Description
		}
		if changesTags(request.TagChange) {
			next.Tags = retagged(next.Tags, request.TagChange)
		}
		outcome.Topic = next.Topic
		if verdict, refusal = g.judgeUpdate(ctx, caller, claim.Shape, next.Topic); refusal != nil {
			return refusal
		}
		outcome.Warnings = verdict.Decision.Warnings
		pending := catalog.Pending{Kind: catalog.PendingUpdate, Partitions: gateway.Value(next.Partitions)}
		if refusal := g.claimFor(ctx, caller, seen, &claim, pending, request.DryRun); refusal != nil || request.DryRun {
			return refusal
		}
		return g.reshape(ctx, admin, claim, next)
	})
	switch {
	case refusal != nil && request.DryRun:
		return gateway.Outcome{}, refusal
	case refusal != nil:
		return gateway.Outcome{}, g.audit(caller, access, gateway.Event{Refusal: refusal, Verdict: verdict})
	case !request.DryRun:
		_ = g.audit(caller, access, gateway.Event{Verdict: verdict, Warnings: outcome.Warnings, Detail: describeUpdate(request, outcome.Topic.Shape)})
	}
	if fromAPI {
		outcome.Topic = g.shown(ctx, caller, outcome.Topic)
	}
	return outcome, nil
}

func (g *Governor) judgeUpdate(ctx context.Context, caller *gateway.Caller, previous gateway.Shape, next gateway.Topic) (*gateway.Verdict, *gateway.Refusal) {
	s := g.standing()
	input := g.input(s.facts, caller, gateway.OpUpdate.On(gateway.ResourceTopic, next.Name), false)
	input.Topic, input.Previous = &next, &previous
	return g.decide(ctx, s, input)
}

// describeUpdate gives the whole new shape, and whatever the request did to the description and the tags.
func describeUpdate(request gateway.UpdateRequest, shape gateway.Shape) string {
	shape.Configs = nil
	return describe(gateway.UpdateRequest{Shape: shape, Description: request.Description, UnsetConfigs: request.UnsetConfigs, TagChange: request.TagChange})
}

// prepareEdit demands the rights that the broker would for the same fields.
func (g *Governor) prepareEdit(ctx context.Context, caller *gateway.Caller, request *gateway.UpdateRequest) error {
	var needs []gateway.Access
	if request.Partitions != nil {
		needs = append(needs, gateway.OpAlter.On(gateway.ResourceTopic, request.Name))
	}
	if request.Replicas != nil {
		needs = append(needs, gateway.OpAlter.On(gateway.ResourceInstance, ""))
	}
	settings := request.Shape
	settings.Partitions, settings.Replicas = nil, nil
	if request.Description != nil || changesTags(request.TagChange) || len(request.UnsetConfigs) > 0 || !settings.Equal(gateway.Shape{}) {
		needs = append(needs, gateway.OpAlterConfigs.On(gateway.ResourceTopic, request.Name))
	}
	if len(needs) == 0 {
		return invalidRequest("empty-change", "the request changes nothing")
	}
	for _, access := range needs {
		if err := g.require(ctx, caller, access); err != nil {
			return err
		}
	}
	fields, err := g.options.Backend.Normalize(request.Shape)
	if err != nil {
		return invalidShape(err)
	}
	if refusal := checkTagChange(request.TagChange); refusal != nil {
		return refusal
	}
	unset := request.UnsetConfigs
	request.Edit = func(current gateway.Shape) (gateway.Shape, error) {
		current.Configs = maps.Clone(current.Configs)
		for _, key := range unset {
			delete(current.Configs, key)
		}
		return current.With(fields), nil
	}
	return nil
}

// existing returns a topic's record brought up to date with the broker.
func (g *Governor) existing(ctx context.Context, admin gateway.TopicAdmin, seen catalog.Topic, name string) (catalog.Topic, *gateway.Refusal) {
	found, refusal := lookUp(ctx, admin, name)
	switch {
	case refusal != nil:
		return catalog.Topic{}, refusal
	case found == nil:
		return catalog.Topic{}, notFound(name)
	}
	return g.merged(seen, *found), nil
}

func (g *Governor) reshape(ctx context.Context, admin gateway.TopicAdmin, claim, next catalog.Topic) *gateway.Refusal {
	err := carryOut(ctx, func(ctx context.Context) error {
		if err := admin.UpdateTopic(ctx, claim.Name, claim.Shape, next.Shape); err != nil {
			return err
		}
		// The next change is judged on what a broker shows, so the claim lasts until it shows this one.
		for giveUp := time.Now().Add(visibleWithin); time.Now().Before(giveUp); {
			found, _ := lookUp(ctx, admin, claim.Name)
			if found == nil || shows(found.Shape, next.Shape) || !wait.Sleep(ctx, 20*time.Millisecond) {
				break
			}
		}
		return nil
	})
	if err != nil {
		// A change takes several calls, and the broker may have refused only the last.
		left := claim
		if errors.Is(err, gateway.ErrRejected) {
			if found, _ := lookUp(ctx, admin, claim.Name); found != nil {
				left.Shape = g.merged(claim, *found).Shape
			}
		}
		return g.abandon(ctx, claim, err, func(tx *catalog.Tx) { g.restore(tx, left) })
	}
	g.keep(ctx, claim, next)
	return nil
}

// shows compares the fields that rules are about, apart from replicas, which take their time to move.
func shows(found, wanted gateway.Shape) bool {
	found.Replicas, found.Configs, wanted.Replicas, wanted.Configs = nil, nil, nil, nil
	return wanted.With(found).Equal(wanted)
}

func (g *Governor) restore(tx *catalog.Tx, claim catalog.Topic) {
	claim.Pending = nil
	tx.PutTopic(g.options.Name, claim)
}

// describeShape leaves out other settings, whose values may be anything.
func describeShape(shape gateway.Shape) string {
	shape.Configs = nil
	return describe(shape)
}

func describe[T any](change T) string {
	text, _ := json.Marshal(change) // plain structs always encode
	return string(text)
}
