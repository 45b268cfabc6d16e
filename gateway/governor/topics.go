package governor

import (
	"context"
	"errors"
	"slices"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// sync shows a reader what other replicas have just done. Without the store, the last known state serves.
func (g *Governor) sync(ctx context.Context) {
	if g.options.Catalog.Health() == nil {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		_ = g.options.Catalog.Sync(ctx)
	}
}

// shown keeps a topic's settings from who may only know that it exists.
func (g *Governor) shown(ctx context.Context, caller *gateway.Caller, topic gateway.Topic) gateway.Topic {
	if g.bound(caller) && !g.Permits(ctx, caller, gateway.OpDescribeConfigs.On(gateway.ResourceTopic, topic.Name)) {
		topic.Shape = gateway.Shape{Partitions: topic.Partitions, Replicas: topic.Replicas, Partitioned: topic.Partitioned, MessageType: topic.MessageType}
	}
	return topic
}

// DescribeTopic returns a topic as the broker has it now, or as recorded, with no layout, when the broker cannot be asked.
func (g *Governor) DescribeTopic(ctx context.Context, caller *gateway.Caller, name string) (gateway.TopicDetail, error) {
	name = g.fullName(name)
	g.sync(ctx)
	if err := g.require(ctx, caller, gateway.OpDescribe.On(gateway.ResourceTopic, name)); err != nil {
		return gateway.TopicDetail{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	seen := g.record(name)
	record, refusal := g.existing(ctx, g.admin(nil), seen, name)
	switch {
	case refusal == nil:
		if layout, err := g.options.Backend.Partitions(ctx, name); err == nil {
			return g.withMembers(ctx, g.detail(ctx, caller, record, layout)), nil
		}
	case refusal.Cause == gateway.CauseNotFound:
		return gateway.TopicDetail{}, refusal
	case seen.Revision != 0 && !reserved(seen):
		record = seen
	default:
		return gateway.TopicDetail{}, notFound(name)
	}
	return g.withMembers(ctx, g.detail(ctx, caller, record, []gateway.Partition{})), nil
}

func (g *Governor) detail(ctx context.Context, caller *gateway.Caller, record catalog.Topic, layout []gateway.Partition) gateway.TopicDetail {
	topic := g.shown(ctx, caller, record.Topic)
	return gateway.TopicDetail{Topic: topic, Revision: gateway.RevisionOf(topic), Layout: layout}
}

// checkRevision refuses a change that was prepared on another state of the topic. No revision admits any.
func (g *Governor) checkRevision(ctx context.Context, caller *gateway.Caller, topic gateway.Topic, revision string) *gateway.Refusal {
	if revision == "" || revision == gateway.RevisionOf(topic) || revision == gateway.RevisionOf(g.shown(ctx, caller, topic)) {
		return nil
	}
	return gateway.Refuse(gateway.CauseStaleRevision, "revision", "topic %.300q has changed since it was read: read it again, and repeat the change", topic.Name)
}

// ConsumerGroups returns those groups of a topic that the caller may describe.
func (g *Governor) ConsumerGroups(ctx context.Context, caller *gateway.Caller, topic string) ([]gateway.ConsumerGroup, error) {
	topic = g.fullName(topic)
	g.sync(ctx)
	if err := g.require(ctx, caller, gateway.OpDescribe.On(gateway.ResourceTopic, topic)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	var groups []gateway.ConsumerGroup
	err := errors.ErrUnsupported
	if lister, ok := g.options.Backend.(gateway.GroupLister); ok {
		// Asking some brokers about a missing topic would create it.
		if _, refusal := g.existing(ctx, g.admin(nil), g.record(topic), topic); refusal != nil {
			return nil, refusal
		}
		groups, err = lister.Groups(ctx, topic)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, invalidRequest("groups", "the gateway cannot ask the backend of instance %s for its groups", g.options.Name)
	case errors.Is(err, gateway.ErrNotFound) && g.declared(g.record(topic)):
		groups = nil
	case err != nil:
		return nil, backendFailure(topic, err)
	}
	visible := []gateway.ConsumerGroup{}
	for _, group := range groups {
		if g.Permits(ctx, caller, gateway.OpDescribe.On(gateway.ResourceGroup, group.Name)) {
			visible = append(visible, group)
		}
	}
	return visible, nil
}

// Refusals returns refused creations, newest first. Others' are shown only to who may describe the instance.
func (g *Governor) Refusals(ctx context.Context, caller *gateway.Caller, name string) ([]gateway.RefusedCreation, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	refusals, err := g.options.Catalog.Refusals(ctx, g.options.Name, g.fullName(name))
	if err != nil && (len(refusals) == 0 || !errors.Is(err, catalog.ErrUnavailable)) {
		return nil, catalog.Refusal(err)
	}
	if g.Permits(ctx, caller, gateway.OpDescribe.On(gateway.ResourceInstance, "")) {
		return refusals, nil
	}
	return slices.DeleteFunc(refusals, func(r gateway.RefusedCreation) bool { return r.Principal != caller.Principal.Name }), nil
}
