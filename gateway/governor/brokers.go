package governor

import (
	"context"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

// registerTimeout is short because a client's Metadata request may be waiting.
const registerTimeout = 2 * time.Second

// RegisterBrokers gives each broker a slot. Without the store, every replica
// still derives the same slots from the same brokers, and stores them later.
func (g *Governor) RegisterBrokers(ctx context.Context, present []gateway.Broker, limit int) []gateway.Broker {
	var stored []gateway.Broker
	g.options.Catalog.Read(func(v *catalog.View) { stored = v.Brokers(g.options.Name) })
	assigned := assignSlots(stored, present, limit)
	if len(present) == 0 || slices.Equal(withOthers(assigned, stored, limit), stored) || g.options.Catalog.Health() != nil {
		return assigned
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), registerTimeout)
	defer cancel()
	_ = g.update(ctx, func(tx *catalog.Tx) *gateway.Refusal {
		stored = tx.Brokers(g.options.Name)
		assigned = assignSlots(stored, present, limit)
		if all := withOthers(assigned, stored, limit); !slices.Equal(all, stored) {
			tx.PutBrokers(g.options.Name, all)
		}
		return nil
	})
	return assigned
}

// withOthers adds the slots that only replicas with more ports can serve, as while brokerPorts is raised one replica at a time.
func withOthers(assigned, stored []gateway.Broker, limit int) []gateway.Broker {
	all := slices.Clone(assigned)
	for _, broker := range stored {
		if broker.Slot >= limit && !slices.ContainsFunc(assigned, func(b gateway.Broker) bool { return b.ID == broker.ID }) {
			all = append(all, broker)
		}
	}
	return all
}

// assignSlots returns the brokers by slot. A broker keeps its slot while it is
// away, as clients remember its address, until no other slot is free.
func assignSlots(stored, present []gateway.Broker, limit int) []gateway.Broker {
	assigned := slices.DeleteFunc(slices.Clone(stored), func(b gateway.Broker) bool { return b.Slot >= limit })
	positions, taken, here := map[string]int{}, map[int]bool{}, map[string]bool{}
	for i, broker := range assigned {
		positions[broker.ID], taken[broker.Slot] = i, true
	}
	for _, broker := range present {
		here[broker.ID] = true
	}
	free := 0
	for _, broker := range present {
		for taken[free] {
			free++
		}
		at, known := positions[broker.ID]
		if !known && free < limit {
			at, taken[free], assigned = len(assigned), true, append(assigned, gateway.Broker{Slot: free})
		} else if !known {
			at = slices.IndexFunc(assigned, func(b gateway.Broker) bool { return !here[b.ID] })
		}
		if at >= 0 {
			broker.Slot = assigned[at].Slot
			assigned[at] = broker
		}
	}
	slices.SortFunc(assigned, func(a, b gateway.Broker) int { return a.Slot - b.Slot })
	return assigned
}
