package pulsar

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"topicgate/adapters/pulsar/internal/cluster"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/gateway"
)

// copySchemas fails unless every version then has the same number on both clusters: messages and clients know them by it.
func (w way) copySchemas(ctx context.Context, topic string) error {
	want, err := w.from.Schemas(ctx, topic)
	if err != nil || len(want) == 0 {
		return err
	}
	have, err := w.to.Schemas(ctx, topic)
	for _, schema := range want {
		if err == nil && !slices.ContainsFunc(have, schema.Equal) {
			if err = w.to.AddSchema(ctx, topic, schema); err == nil {
				have, err = w.to.Schemas(ctx, topic)
			}
		}
	}
	if err == nil && (len(have) < len(want) || !slices.EqualFunc(have[:len(want)], want, cluster.Schema.Equal)) {
		err = fmt.Errorf("%w: the versions of its schema have other numbers on %s [%s]", gateway.ErrRejected, w.To, ruleSchemas)
	}
	return err
}

// copySubscriptions returns the subscriptions, readers' included, that have messages left on the old cluster.
func (w way) copySubscriptions(ctx context.Context, topic string) (behind []gateway.Reader, _ error) {
	if !names.Persistent(topic) {
		return nil, nil
	}
	parts, err := w.from.Stats(ctx, topic, false)
	if err != nil {
		return nil, err
	}
	all := subscriptionsOf(parts)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if s := all[name]; s.Backlog > 0 {
			behind = append(behind, gateway.Reader{Topic: topic, Group: name, Members: int64(len(s.Consumers))})
		}
	}
	return behind, w.subscribe(ctx, topic, parts, func(name string) bool { return name != compactor })
}

// subscribe gives the new cluster each wanted durable subscription on each partition that has it on the old one.
func (w way) subscribe(ctx context.Context, topic string, parts []cluster.Stats, wanted func(name string) bool) error {
	// The second round sees that the broker has read the names as they were meant.
	for round, created := 0, true; created; round++ {
		there, err := w.to.Stats(ctx, topic, false)
		if err != nil {
			return err
		}
		if created = false; len(there) < len(parts) {
			return fmt.Errorf("%w: it has fewer partitions on %s", gateway.ErrRejected, w.To)
		}
		for i, part := range parts {
			for name, s := range part.Subscriptions {
				if _, exists := there[i].Subscriptions[name]; exists || !s.IsDurable() || !wanted(name) {
					continue
				}
				if round > 0 {
					return fmt.Errorf("%w: %s does not list subscription %.200q after creating it", gateway.ErrRejected, w.To, name)
				}
				at := cluster.Latest
				if len(w.Behind) > 0 { // the new cluster has been taking writes
					at, err = w.to.Start(ctx, topic, i)
				}
				if err == nil {
					err = w.to.Subscribe(ctx, part.Name, name, at, s.Properties)
				}
				if created = true; err != nil {
					return fmt.Errorf("create subscription %.200q: %w", name, err)
				}
			}
		}
	}
	return nil
}
