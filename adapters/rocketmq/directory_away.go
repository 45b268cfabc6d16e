package rocketmq

import (
	"context"
	"maps"
	"slices"
	"strings"

	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// A broker of the target shares the ports of the backend's broker of the same name, and keeps them when it becomes the backend.

// watchAway is apart from watch, which a target that is down must not hold up.
func (d *directory) watchAway() {
	for s := d.server; ; {
		ctx, cancel := context.WithTimeout(s.ctx, s.limits.survey)
		d.surveyAway(ctx)
		if cancel(); !wait.Sleep(s.ctx, s.limits.survey) {
			return
		}
	}
}

func (d *directory) surveyAway(ctx context.Context) {
	cluster, err := d.server.sides.Away.Brokers(ctx)
	if err != nil {
		return // a migration's next step reports that
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, group := range cluster.Brokers {
		d.noteAway(group)
	}
}

// noteAway needs mu.
func (d *directory) noteAway(group wire.BrokerGroup) {
	for id, address := range group.Addresses {
		maps.DeleteFunc(d.away, func(_, other string) bool { return other == address })
		d.away[brokerID(group.Name, id)] = address
	}
}

// withAway adds the brokers that only the target has, for which ports are needed too.
func (d *directory) withAway(present []gateway.Broker) []gateway.Broker {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, id := range slices.Sorted(maps.Keys(d.away)) {
		if slices.ContainsFunc(present, func(b gateway.Broker) bool { return b.ID == id }) {
			continue
		}
		// The backend's may only be down, and then keeps its address unless another has it now.
		last := d.byID[id].Address
		if slices.ContainsFunc(present, func(b gateway.Broker) bool { return b.Address == last }) {
			last = ""
		}
		present = append(present, gateway.Broker{ID: id, Address: last, Backend: d.backend})
	}
	return present
}

// awayAt returns the address of the target's broker for a slot, or nothing. A master stands in for a slave that it lacks.
func (d *directory) awayAt(slot int) string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	id := d.bySlot[slot].ID
	if address := d.away[id]; address != "" {
		return address
	}
	return d.away[brokerID(id[:max(0, strings.LastIndexByte(id, '/'))], wire.MasterID)]
}

// advertiseAway is advertise for a group of the target.
func (d *directory) advertiseAway(ctx context.Context, e *endpoint, group wire.BrokerGroup) wire.BrokerGroup {
	d.mu.Lock()
	d.noteAway(group)
	d.mu.Unlock()
	addresses, _ := d.addresses(e, group)
	if len(addresses) < len(group.Addresses) {
		d.survey(ctx)
		addresses, _ = d.addresses(e, group)
	}
	group.Addresses = addresses
	return group
}
