package pulsar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"topicgate/adapters/pulsar/internal/cluster"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/gateway"
)

// The obstacles that later stages look at too.
const (
	ruleSchemas          = "schema-versions"
	ruleOpenTransactions = "open-transactions"
)

// surveyed is what was found of one topic.
type surveyed struct {
	topic         string
	subscriptions map[string]cluster.SubscriptionStats
	obstacles     []gateway.Obstacle
}

func (s *surveyed) note(severity gateway.Severity, rule, format string, args ...any) {
	s.obstacles = append(s.obstacles, gateway.Obstacle{
		Rule: rule, Subject: s.topic, Severity: severity, Message: fmt.Sprintf("topic %q ", s.topic) + fmt.Sprintf(format, args...),
	})
}

// Survey makes a unit of each topic with its retry and dead-letter topics.
func (m mover) Survey(ctx context.Context, move gateway.Move, _ func(string) []gateway.Member) ([]gateway.SurveyedUnit, error) {
	w, err := m.way(move)
	if err != nil {
		return nil, err
	}
	if len(move.Groups) > 0 {
		return nil, gateway.Refuse(gateway.CauseInvalidRequest, "migration-selection", "a Pulsar subscription moves with its topic: name the topic")
	}
	common, err := m.surveyClusters(ctx, move)
	if err != nil {
		return nil, err
	}
	routes := m.server.router.Routes()
	moving := func(topics []string) []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(topics))), func(topic string) bool { return routes.Topic(topic).Backend != move.From })
	}
	topics := moving(move.Topics)
	found, err := perTopic(ctx, topics, w.survey)
	if err != nil {
		return nil, err
	}
	owners, err := w.companions(ctx, found)
	if err != nil {
		return nil, err
	}
	more, err := perTopic(ctx, slices.DeleteFunc(moving(slices.Collect(maps.Keys(owners))), func(topic string) bool {
		_, selected := slices.BinarySearch(topics, topic)
		return selected
	}), w.survey)
	if err != nil {
		return nil, err
	}
	units := map[string]gateway.SurveyedUnit{}
	for _, s := range append(found, more...) {
		// An owner's name is shorter than its companion's, so this ends.
		head := s.topic
		for owners[head] != "" {
			head = owners[head]
		}
		unit, known := units[head]
		if !known {
			unit.Obstacles = slices.Clone(common)
		}
		unit.Topics, unit.Obstacles = append(unit.Topics, s.topic), append(unit.Obstacles, s.obstacles...)
		units[head] = unit
	}
	return slices.SortedFunc(maps.Values(units), func(a, b gateway.SurveyedUnit) int { return cmp.Compare(a.Topics[0], b.Topics[0]) }), nil
}

// surveyClusters returns what stands in the way of every unit.
func (m mover) surveyClusters(ctx context.Context, move gateway.Move) (obstacles []gateway.Obstacle, _ error) {
	if move.Mirrored {
		obstacles = append(obstacles, gateway.Obstacle{
			Rule: "mirrored", Subject: move.To, Severity: gateway.SeverityFatal, Message: "only Kafka topics can move over a replicator: a Pulsar subscription drains the old cluster instead",
		})
	}
	sizes := map[string]uint64{}
	for _, side := range m.server.sides {
		connected, err := side.connected(ctx)
		if err != nil {
			return nil, err
		}
		sizes[side.Name] = min(maxMessageOf(connected), uint64(max(1, m.server.options.MaxRequestBytes-framePadding)))
	}
	if from, to := sizes[move.From], sizes[move.To]; to < from {
		obstacles = append(obstacles, gateway.Obstacle{
			Rule: "message-size", Subject: move.To, Severity: gateway.SeverityBlocks,
			Message: fmt.Sprintf("%s takes messages of up to %d bytes, and %s only of %d", move.From, from, move.To, to),
		})
	}
	return obstacles, nil
}

// companions returns, for each retry and dead-letter topic of a subscription that was found, the subscription's topic.
func (w way) companions(ctx context.Context, found []surveyed) (map[string]string, error) {
	byName, namespaces, owners := map[string]surveyed{}, map[string]bool{}, map[string]string{}
	for _, s := range found {
		if parsed, _ := names.Parse(s.topic); len(s.subscriptions) > 0 {
			byName[s.topic], namespaces[parsed.Space()] = s, true
		}
	}
	for namespace := range namespaces {
		companions, err := w.from.CompanionsIn(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, name := range companions {
			for _, reading := range names.Companions(name) {
				if _, subscribed := byName[reading.Topic].subscriptions[reading.Subscription]; subscribed {
					owners[name] = reading.Topic
				}
			}
		}
	}
	return owners, nil
}

func (w way) survey(ctx context.Context, topic string) (surveyed, error) {
	s := surveyed{topic: topic}
	parts, err := w.from.Stats(ctx, topic, true)
	if errors.Is(err, gateway.ErrNotFound) {
		return s, nil // the plan says so
	}
	if err != nil {
		return s, err
	}
	there, err := w.to.Stats(ctx, topic, false)
	exists := err == nil
	if !exists && !errors.Is(err, gateway.ErrNotFound) {
		return s, err
	}
	if err := w.surveySchemas(ctx, &s, exists); err != nil {
		return s, err
	}
	if !names.Persistent(topic) {
		s.note(gateway.SeverityBlocks, "non-persistent", "keeps no messages, so its consumers miss those that are sent while they reopen")
		return s, nil
	}
	s.subscriptions = subscriptionsOf(parts)
	w.surveyParts(&s, parts)
	w.surveySubscriptions(&s, subscriptionsOf(there))
	tells, err := w.from.TellsPolicies(ctx, topic)
	if tells && exists {
		tells, err = w.to.TellsPolicies(ctx, topic)
	}
	if !tells {
		s.note(gateway.SeverityBlocks, "policies", "keeps its retention and other policies only if both clusters have topic-level policies on: set them on the namespace of %s", w.To)
	}
	return s, err
}

func (w way) surveySchemas(ctx context.Context, s *surveyed, exists bool) error {
	want, err := w.from.Schemas(ctx, s.topic)
	var have []cluster.Schema
	if err == nil && exists {
		have, err = w.to.Schemas(ctx, s.topic)
	}
	for i, schema := range want {
		// A cluster numbers versions as they come, from 0.
		if i < len(have) && !schema.Equal(have[i]) || i >= len(have) && schema.Version != int64(i) {
			s.note(gateway.SeverityBlocks, ruleSchemas, "has a schema whose version %d cannot have that number on %s, so running clients would decode messages with the wrong one", schema.Version, w.To)
			break
		}
	}
	return err
}

func (w way) surveyParts(s *surveyed, parts []cluster.Stats) {
	found := func(severity gateway.Severity, rule string, holds func(cluster.Stats) bool, format string, args ...any) {
		if slices.ContainsFunc(parts, holds) {
			s.note(severity, rule, format, args...)
		}
	}
	found(gateway.SeverityBlocks, ruleOpenTransactions, func(p cluster.Stats) bool { return p.OpenTransactions > 0 },
		"has open transactions, which cannot go on on %s", w.To)
	found(gateway.SeverityBlocks, "transactions", func(p cluster.Stats) bool {
		return p.OpenTransactions+p.CommittedTransactions+p.AbortedTransactions > 0
	},
		"is used in transactions, which are refused on a topic that is not on the instance's backend")
	found(gateway.SeverityBlocks, "compacted", func(p cluster.Stats) bool { _, compacted := p.Subscriptions[compactor]; return compacted },
		"is compacted, and the latest value of each key stays on %s", w.From)
	found(gateway.SeverityBlocks, "geo-replication", func(p cluster.Stats) bool { return len(p.Replication) > 0 },
		"is replicated to other clusters, which is not set up on %s", w.To)
	found(gateway.SeverityBlocks, "deduplication", func(p cluster.Stats) bool { return p.Deduplication == "Enabled" },
		"is deduplicated, and %s does not know its producers' last sequence ids: one that resumes from its id starts again", w.To)
	found(gateway.SeverityBlocks, "exclusive-producer", func(p cluster.Stats) bool {
		return slices.ContainsFunc(p.Publishers, func(p cluster.PublisherStats) bool { return p.AccessMode != "" && p.AccessMode != "Shared" })
	}, "has an exclusive producer, and one that waits for its turn may get to %s first", w.To)
	found(gateway.SeverityNote, "history", func(p cluster.Stats) bool { return p.StorageSize > 0 },
		"leaves its stored messages on %s: a seek or a new subscription does not reach them", w.From)
}

func (w way) surveySubscriptions(s *surveyed, there map[string]cluster.SubscriptionStats) {
	readers := 0
	for _, name := range slices.Sorted(maps.Keys(s.subscriptions)) {
		switch sub := s.subscriptions[name]; {
		case !sub.IsDurable():
			readers++
		case sub.Backlog > 0 && len(sub.Consumers) == 0:
			s.note(gateway.SeverityNote, "idle-subscription", "has a backlog of %d for subscription %.200q, which has no consumer: it stays on %s until that is read", sub.Backlog, name, w.From)
		case sub.Delayed > 0:
			s.note(gateway.SeverityNote, "delayed-messages", "has %d delayed messages for subscription %.200q, which gets no newer ones until those are due", sub.Delayed, name)
		}
	}
	if readers > 0 {
		s.note(gateway.SeverityBlocks, "readers", "has %d readers or non-durable subscriptions, which keep their own place: one that is away at the switch skips what it had not read on %s", readers, w.From)
	}
	for _, name := range slices.Sorted(maps.Keys(there)) {
		if _, here := s.subscriptions[name]; !here {
			s.note(gateway.SeverityNote, "extra-subscription", "has subscription %.200q only on %s, where it will gather messages", name, w.To)
		} else if backlog := there[name].Backlog; backlog > 0 {
			s.note(gateway.SeverityBlocks, "target-backlog", "has a backlog of %d for subscription %.200q on %s already, which its consumers would get too", backlog, name, w.To)
		}
	}
}
