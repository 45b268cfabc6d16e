package mover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"topicgate/adapters/internal/work"
	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

// surveyWidth is how many topics are looked at together.
const surveyWidth = 8

// Survey makes each topic a unit.
func (m Mover) Survey(ctx context.Context, move gateway.Move, _ func(string) []gateway.Member) ([]gateway.SurveyedUnit, error) {
	from, to, err := m.ends(move)
	if err != nil {
		return nil, err
	}
	brokers, err := to.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	routes := m.Sides.Routes()
	return work.Map(ctx, surveyWidth, move.Topics, func(ctx context.Context, topic string) (gateway.SurveyedUnit, error) {
		var unit gateway.SurveyedUnit
		if unit.Topics = []string{topic}; routes.Topic(topic).Backend == move.To {
			return unit, nil
		}
		s := survey{from: from, to: to, topic: topic}
		if move.Mirrored {
			s.note(gateway.SeverityFatal, "mirrored", topic, "a mirrored migration is Kafka's: RocketMQ's groups drain the old backend instead")
		}
		err := errors.Join(s.queues(ctx, brokers), s.messages(ctx), s.groups(ctx))
		if unit.Obstacles = s.obstacles; errors.Is(err, gateway.ErrNotFound) {
			return unit, nil // the plan says so
		}
		return unit, err
	})
}

// survey is that of one topic.
type survey struct {
	from, to  *sides.Side
	topic     string
	obstacles []gateway.Obstacle
}

func (s *survey) note(severity gateway.Severity, rule, subject, format string, args ...any) {
	s.obstacles = append(s.obstacles, gateway.Obstacle{Rule: rule, Subject: subject, Severity: severity, Message: fmt.Sprintf(format, args...)})
}

// queues checks that the topic's route can stay as clients know it.
func (s *survey) queues(ctx context.Context, brokers wire.Cluster) error {
	wanted, err := s.from.Shares(ctx, s.topic)
	if err != nil {
		return err
	}
	for _, master := range slices.Sorted(maps.Keys(wanted)) {
		if brokers.Brokers[master].Addresses[wire.MasterID] == "" {
			s.note(gateway.SeverityFatal, "broker-names", s.topic,
				"topic %q has queues on %s, and %s has no master of that name: clients know a queue by its broker's name", s.topic, master, s.to.Name)
		}
	}
	had, err := s.to.Shares(ctx, s.topic)
	if err != nil && !errors.Is(err, gateway.ErrNotFound) {
		return err
	}
	if !within(had, wanted) {
		s.note(gateway.SeverityFatal, "queues-differ", s.topic, "topic %q exists on %s with other queues on some master: clients would place keys differently", s.topic, s.to.Name)
	}
	route, err := s.from.Route(ctx, s.topic)
	if len(route.Mapping) > len("null") {
		s.note(gateway.SeverityFatal, "static-topic", s.topic, "topic %q is static, and its mapping of queues is not copied", s.topic)
	}
	if slices.ContainsFunc(route.Brokers, func(b wire.BrokerGroup) bool {
		to, has := brokers.Brokers[b.Name]
		return has && to.Cluster != b.Cluster
	}) {
		s.note(gateway.SeverityNote, "request-reply", s.topic, "the cluster has another name on %s, so a reply to a request on topic %q would find no reply topic", s.to.Name, s.topic)
	}
	if s.from.Proxied && !s.to.Proxied {
		s.note(gateway.SeverityBlocks, "grpc-clients", s.topic, "%s has no proxies, so gRPC clients would be refused on topic %q", s.to.Name, s.topic)
	}
	return err
}

// messages names those that reach the topic some time after their send.
func (s *survey) messages(ctx context.Context) error {
	found, err := s.from.DescribeTopics(ctx, []string{s.topic})
	if len(found) == 0 {
		return err
	}
	// Brokers do not tell what waits for which topic, so all that the type admits is taken to be there.
	kind := gateway.Value(found[0].Shape.MessageType)
	admits := func(wanted string) bool { return kind == wanted || kind == gateway.MessageMixed || kind == "" }
	if admits(gateway.MessageDelay) {
		s.note(gateway.SeverityBlocks, "delayed-messages", s.topic,
			"topic %q may have delayed messages: those that are not yet due stay on %s, where no group reads them once it has followed", s.topic, s.from.Name)
	}
	if admits(gateway.MessageTransaction) {
		s.note(gateway.SeverityBlocks, "open-transactions", s.topic,
			"topic %q may have open transactions: they can be committed only while the config has %s, and a gRPC client's that outlasts the fence lands there",
			s.topic, s.from.Name)
	}
	return nil
}

func (s *survey) groups(ctx context.Context) error {
	groups, err := s.from.Readers(ctx, s.topic)
	for _, group := range groups {
		switch {
		case group.State == broadcasting:
			s.note(gateway.SeverityBlocks, "own-offsets", group.Name,
				"group %q broadcasts, so its members keep their own offsets: one that lags at the switch misses the rest of topic %q on %s", group.Name, s.topic, s.from.Name)
		case group.Members == 0 && group.Lag > 0:
			s.note(gateway.SeverityNote, "idle-group", group.Name,
				"group %q has no members that pull, and %d messages of topic %q to read: it stays on %s until it has", group.Name, group.Lag, s.topic, s.from.Name)
		}
	}
	if len(groups) > 0 {
		s.note(gateway.SeverityNote, "retries", s.topic, "the retries and dead letters of the groups of topic %q are not copied from %s", s.topic, s.from.Name)
	}
	return err
}
