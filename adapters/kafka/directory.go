package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"topicgate/gateway"
)

const (
	// maxBrokers bounds the brokers of an instance whose listeners need no ports for them.
	maxBrokers = 4096
	// registerEvery is how often unchanged brokers are checked against the catalog, and failed ports tried again.
	registerEvery = 2 * time.Second
)

// directory knows each broker's real address and its slot, and keeps a port
// open for each slot. Addresses come from brokers only: a client's port or
// server name merely picks among them.
type directory struct {
	server    *Server
	endpoints []*endpoint
	slotLimit int

	// changing is held while the catalog is asked, so that readers of mu never wait on it.
	changing sync.Mutex

	mu           sync.RWMutex
	addresses    map[int32]string
	live         map[*side]map[int32]string // those in each side's latest Metadata
	keys         map[int32]string           // the side of each broker in the catalog
	slots        map[int32]int
	registeredAt time.Time
	closed       bool
}

func newDirectory(s *Server) (*directory, error) {
	d := &directory{
		server: s, slotLimit: maxBrokers, addresses: map[int32]string{},
		live: map[*side]map[int32]string{},
	}
	for _, listener := range s.options.Listeners {
		e, err := newEndpoint(listener)
		if err != nil {
			return nil, fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		if d.endpoints = append(d.endpoints, e); !e.byName() {
			d.slotLimit = min(d.slotLimit, e.BrokerPorts)
		}
	}
	return d, nil
}

// open binds the listeners, and the ports of the brokers in the catalog.
func (d *directory) open(ctx context.Context) error {
	known := d.server.governor.RegisterBrokers(ctx, nil, d.slotLimit)
	d.server.settleOffsets(known)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.endpoints {
		if err := d.server.listen(e, anyBroker); err != nil {
			return err
		}
	}
	return d.adopt(known)
}

func (d *directory) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, e := range d.endpoints {
		e.Close()
	}
}

// update takes note of brokers that a broker named, by the ids that clients see. With all set, they are the whole side.
func (d *directory) update(ctx context.Context, from *side, seen map[int32]string, all bool) {
	if len(seen) == 0 {
		return
	}
	news, due := d.compare(from, seen, all)
	switch {
	case news:
		d.changing.Lock()
	case !due || !d.changing.TryLock():
		return
	}
	defer d.changing.Unlock()
	if news, due = d.compare(from, seen, all); !news && !due {
		return
	}
	present, brokers := d.register(from, seen, all)
	known := d.server.governor.RegisterBrokers(ctx, brokers, d.slotLimit)

	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.adopt(known)
	if d.registeredAt = time.Now(); all {
		d.live[from] = present
	}
	for node, address := range present {
		if d.owner(node) == from {
			d.addresses[node] = address
		}
		if _, ok := d.slots[node]; !ok {
			err = errors.Join(err, fmt.Errorf("broker %d finds all %d ports taken; raise brokerPorts", node, d.slotLimit))
		}
	}
	if err != nil {
		d.server.options.Logger.Error("a broker has no port, so clients cannot reach its partitions", "error", err)
	}
}

// register returns a side's brokers, and what the catalog is told: those of both sides, so that neither takes the other's ports.
func (d *directory) register(from *side, seen map[int32]string, all bool) (present map[int32]string, brokers []gateway.Broker) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	present, taken := map[int32]string{}, map[int32]bool{}
	if !all {
		maps.Copy(present, d.live[from])
	}
	maps.Copy(present, seen)
	for _, each := range d.server.sides {
		addresses := d.live[each]
		if each == from {
			addresses = present
		}
		for _, node := range slices.Sorted(maps.Keys(addresses)) {
			if !taken[node] { // where ids collide, home has the say
				taken[node], brokers = true, append(brokers, gateway.Broker{ID: strconv.Itoa(int(node)), Address: addresses[node], Backend: each.key()})
			}
		}
	}
	return present, brokers
}

func (d *directory) compare(from *side, seen map[int32]string, all bool) (news, due bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	news = all && !maps.Equal(seen, d.live[from])
	for node, address := range seen {
		news = news || d.addresses[node] != address && d.owner(node) == from
	}
	return news, all && time.Since(d.registeredAt) > registerEvery
}

// adopt takes over the catalog's slots, and binds the ports that are missing.
func (d *directory) adopt(known []gateway.Broker) (err error) {
	d.slots, d.keys = make(map[int32]int, len(known)), make(map[int32]string, len(known))
	for _, broker := range known {
		node, parseErr := strconv.ParseInt(broker.ID, 10, 32)
		if parseErr != nil || d.closed {
			continue
		}
		d.slots[int32(node)], d.keys[int32(node)] = broker.Slot, broker.Backend
		// With an account, asking the cluster is better than trusting an old address.
		if d.server.noAccount() && broker.Backend == d.server.home.key() {
			d.addresses[int32(node)] = broker.Address
		}
		for _, e := range d.endpoints {
			if e.byName() || e.bound(broker.Slot) {
				continue
			}
			if bindErr := d.server.listen(e, broker.Slot); bindErr != nil {
				err = errors.Join(err, fmt.Errorf("port for broker %d: %w", node, bindErr))
			}
		}
	}
	return err
}
