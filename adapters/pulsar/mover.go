package pulsar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"topicgate/adapters/internal/work"
	"topicgate/adapters/pulsar/internal/cluster"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/gateway"
)

const (
	// topicsAtOnce bounds the topics that one call works on at a time.
	topicsAtOnce = 4
	// compactor is the subscription by which a broker compacts a topic. Each cluster has its own.
	compactor = "__compaction"
)

// mover moves topics between the instance's two clusters, through their admin APIs.
type mover struct{ server *Server }

// Mover returns Pulsar's part of a migration.
func (s *Server) Mover() gateway.Mover { return mover{s} }

func (m mover) Backend(name string) gateway.Backend {
	side, err := m.server.side(name)
	if err != nil {
		return nil
	}
	return side.cluster
}

// way is a move with its clusters.
type way struct {
	gateway.Move
	from, to *cluster.Cluster
}

func (m mover) way(move gateway.Move) (way, error) {
	from, fromErr := m.server.side(move.From)
	to, toErr := m.server.side(move.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return way{}, err
	}
	return way{move, from.cluster, to.cluster}, nil
}

// perTopic returns the results in the order of the topics.
func perTopic[Result any](ctx context.Context, topics []string, job func(context.Context, string) (Result, error)) ([]Result, error) {
	return work.Map(ctx, topicsAtOnce, topics, func(ctx context.Context, topic string) (Result, error) {
		result, err := job(ctx, topic)
		if err != nil {
			err = fmt.Errorf("topic %s: %w", topic, err)
		}
		return result, err
	})
}

// subscriptionsOf sums each subscription over a topic's partitions. A client has one consumer on each.
func subscriptionsOf(parts []cluster.Stats) map[string]cluster.SubscriptionStats {
	sums := map[string]cluster.SubscriptionStats{}
	for _, part := range parts {
		for name, s := range part.Subscriptions {
			before := sums[name]
			if s.Backlog, s.Delayed = s.Backlog+before.Backlog, s.Delayed+before.Delayed; len(before.Consumers) > len(s.Consumers) {
				s.Consumers = before.Consumers
			}
			sums[name] = s
		}
	}
	delete(sums, compactor)
	return sums
}

func (m mover) Prepare(ctx context.Context, move gateway.Move) error {
	w, err := m.way(move)
	if err != nil {
		return err
	}
	_, err = perTopic(ctx, move.Topics, func(ctx context.Context, topic string) ([]gateway.Reader, error) {
		if names.Persistent(topic) {
			// Policies come first, since they say which schemas may follow each other.
			if err := cmp.Or(w.to.CopyPolicies(ctx, w.from, topic), w.to.MarkStart(ctx, topic)); err != nil {
				return nil, err
			}
		}
		// A plan names schemas that cannot be copied, and the handover stops at them.
		if err := w.copySchemas(ctx, topic); err != nil && !errors.Is(err, gateway.ErrRejected) {
			return nil, err
		}
		return w.copySubscriptions(ctx, topic)
	})
	return err
}

func (m mover) Handover(ctx context.Context, move gateway.Move) ([]gateway.Reader, error) {
	w, err := m.way(move)
	if err != nil {
		return nil, err
	}
	behind, err := perTopic(ctx, move.Topics, func(ctx context.Context, topic string) ([]gateway.Reader, error) {
		if err := w.copySchemas(ctx, topic); err != nil && (!errors.Is(err, gateway.ErrRejected) || !move.Overridden(ruleSchemas, topic)) {
			return nil, err
		}
		return w.copySubscriptions(ctx, topic)
	})
	return slices.Concat(behind...), err
}

func (m mover) Behind(ctx context.Context, move gateway.Move) ([]gateway.Reader, error) {
	w, err := m.way(move)
	if err != nil {
		return nil, err
	}
	byTopic := map[string][]gateway.Reader{}
	for _, reader := range move.Behind {
		byTopic[reader.Topic] = append(byTopic[reader.Topic], reader)
	}
	behind, err := perTopic(ctx, slices.Sorted(maps.Keys(byTopic)), func(ctx context.Context, topic string) (still []gateway.Reader, _ error) {
		parts, err := w.from.Stats(ctx, topic, false)
		if err != nil {
			return nil, err
		}
		all, drained := subscriptionsOf(parts), map[string]bool{}
		for _, reader := range byTopic[topic] {
			if all[reader.Group].Backlog > 0 {
				still = append(still, reader)
			} else {
				drained[reader.Group] = true
			}
		}
		if len(drained) == 0 {
			return still, nil
		}
		// It may have come to further partitions of the old cluster since the handover.
		return still, w.subscribe(ctx, topic, parts, func(name string) bool { return drained[name] })
	})
	return slices.Concat(behind...), err
}

func (m mover) Ends(ctx context.Context, backend string, topics []string) (map[string]string, error) {
	side, err := m.server.side(backend)
	if err != nil {
		return nil, err
	}
	ends, err := perTopic(ctx, topics, func(ctx context.Context, topic string) (cluster.Ends, error) {
		ends, err := side.cluster.Ends(ctx, topic)
		if errors.Is(err, gateway.ErrNotFound) {
			err = nil
		}
		return ends, err
	})
	byTopic := map[string]string{}
	for i, topic := range topics {
		byTopic[topic] = string(ends[i])
	}
	return byTopic, err
}

// Advanced tells a write from a broker's dropping what all have read, which changes an end too.
func (mover) Advanced(before, after string) bool {
	return cluster.Ends(after).After(cluster.Ends(before))
}

// Draining waits for open transactions, whose outcome is written to the topic.
func (m mover) Draining(ctx context.Context, move gateway.Move) (string, error) {
	w, err := m.way(move)
	if err != nil {
		return "", err
	}
	waiting, err := perTopic(ctx, move.Topics, func(ctx context.Context, topic string) (string, error) {
		if !names.Persistent(topic) || move.Overridden(ruleOpenTransactions, topic) {
			return "", nil
		}
		parts, err := w.from.Stats(ctx, topic, false)
		if slices.ContainsFunc(parts, func(part cluster.Stats) bool { return part.OpenTransactions > 0 }) {
			return fmt.Sprintf("topic %q has open transactions", topic), err
		}
		return "", err
	})
	return cmp.Or(waiting...), err
}

// Undo has nothing to take back: a subscription on the cluster that takes no writes gathers nothing.
func (mover) Undo(context.Context, gateway.Move) error { return nil }
