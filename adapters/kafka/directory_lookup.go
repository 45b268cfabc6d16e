package kafka

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// sideOf returns the side that a broker belongs to. Any broker, and one that is unknown, is home's.
func (d *directory) sideOf(node int32) *side {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.owner(node)
}

func (d *directory) owner(node int32) *side {
	home := d.server.home
	target := d.server.other(home)
	if _, atHome := d.live[home][node]; atHome || target == nil {
		return home
	}
	_, live := d.live[target][node]
	key, stored := d.keys[node]
	if live || stored && target.offsetIn(key) == target.offset || !stored && node >= target.offset && node-target.offset < nodeStride {
		return target
	}
	return home
}

// unreachable returns a side's brokers that have no port, or whose ids the other side has taken.
func (d *directory) unreachable(at *side) (nodes []int32) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for node := range d.live[at] {
		slot, ok := d.slots[node]
		if !ok || d.owner(node) != at || slices.ContainsFunc(d.endpoints, func(e *endpoint) bool { return !e.byName() && !e.bound(slot) }) {
			nodes = append(nodes, node-at.offset)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// advertised returns where the clients of a listener find a broker.
func (d *directory) advertised(e *endpoint, node int32) (host string, port int32, ok bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	slot, ok := d.slots[node]
	if !ok {
		return "", 0, false
	}
	return e.advertised(node, slot)
}

// slotOf takes the port that leads to any broker for that of the first.
func (d *directory) slotOf(node int32) int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.slots[node]
}

// nodeAt returns the broker whose port a slot is.
func (d *directory) nodeAt(slot int) (int32, bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for node, at := range d.slots {
		if at == slot {
			return node, true
		}
	}
	return 0, false
}

// candidates returns the addresses to try for a broker, in order.
func (d *directory) candidates(ctx context.Context, at *side, node int32) []string {
	if node == anyBroker {
		addresses := slices.Clone(at.Addresses)
		rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
		d.mu.RLock()
		defer d.mu.RUnlock()
		for _, address := range d.live[at] {
			if !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
		return addresses
	}
	if d.address(at, node) == "" {
		d.ask(ctx, at)
	}
	if address := d.address(at, node); address != "" {
		return []string{address}
	}
	return nil
}

// address returns "" for a broker that has left, since another may have its address by now.
func (d *directory) address(at *side, node int32) string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if _, live := d.live[at][node]; !live && !d.server.noAccount() {
		return ""
	}
	return d.addresses[node]
}

// ask refreshes the directory from a side, at a pace that clients cannot raise.
func (d *directory) ask(ctx context.Context, at *side) {
	at.asking.Lock()
	defer at.asking.Unlock()
	if time.Since(at.askedAt) < 250*time.Millisecond {
		return
	}
	_, _ = at.cluster.Metadata(ctx, []string{}) // the answer arrives through Server.learn
	at.askedAt = time.Now()
}
