package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// surveyPace is the least time between two surveys, however often clients cause one.
const surveyPace = 250 * time.Millisecond

// directory knows each broker's real address and its slot, and keeps the slots' ports
// open. Addresses come from name servers only: a client's port merely picks among them.
type directory struct {
	server    *Server
	endpoints []*endpoint
	slotLimit int
	backend   string // tells this backend's stored addresses from another's

	// surveying is held while name servers and the catalog are asked, so that readers of mu never wait on them.
	surveying  sync.Mutex
	surveyedAt time.Time
	complaint  string

	mu sync.RWMutex
	// A broker that the name servers have forgotten stays, as it does in clients.
	byID   map[string]gateway.Broker
	bySlot map[int]gateway.Broker
	// away has the addresses of the target's brokers, by id.
	away   map[string]string
	closed bool
}

// brokerID names a master or a slave. A new master takes over the old one's port.
func brokerID(group string, id int64) string { return group + "/" + strconv.FormatInt(id, 10) }

func newDirectory(s *Server) (*directory, error) {
	d := &directory{server: s, slotLimit: math.MaxInt, away: map[string]string{}, backend: gateway.BackendKey(s.options.Backend.NameServers)}
	for _, listener := range s.options.Listeners {
		e, err := newEndpoint(listener)
		if err != nil {
			return nil, fmt.Errorf("listener %s: %w", listener.Name, err)
		}
		d.endpoints, d.slotLimit = append(d.endpoints, e), min(d.slotLimit, slotsIn(e.BrokerPorts))
	}
	return d, nil
}

// open binds the listeners, and the ports of the brokers in the catalog.
func (d *directory) open(ctx context.Context) error {
	known := d.server.governor.RegisterBrokers(ctx, nil, d.slotLimit)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.endpoints {
		if err := d.listen(e, 0, nameServerSlot); err != nil {
			return err
		}
	}
	return d.adopt(known, nil)
}

func (d *directory) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, e := range d.endpoints {
		e.Close()
	}
}

func (d *directory) listen(e *endpoint, offset, slot int) error {
	if d.closed || e.Open[offset] != nil {
		return nil
	}
	port, err := e.Bind(offset)
	if err == nil {
		d.server.accept(port, e, slot)
	}
	return err
}

// watch keeps the ports current on a replica that no client asks for a route.
func (d *directory) watch() {
	for s := d.server; ; {
		ctx, cancel := context.WithTimeout(s.ctx, s.limits.survey)
		d.survey(ctx)
		for _, e := range d.endpoints {
			e.resolve(ctx)
		}
		cancel()
		if !wait.Sleep(s.ctx, s.limits.survey) {
			return
		}
	}
}

// survey asks the name servers for the brokers, and gives each a slot.
func (d *directory) survey(ctx context.Context) {
	called := time.Now()
	d.surveying.Lock()
	defer d.surveying.Unlock()
	if d.surveyedAt.After(called) || !wait.Sleep(ctx, time.Until(d.surveyedAt.Add(surveyPace))) {
		return
	}
	d.surveyedAt = time.Now()
	cluster, err := d.server.sides.Brokers(ctx)
	if err != nil {
		return // the governor's probe reports that
	}
	var present []gateway.Broker
	for _, name := range slices.Sorted(maps.Keys(cluster.Brokers)) {
		addresses := cluster.Brokers[name].Addresses
		for _, id := range slices.Sorted(maps.Keys(addresses)) {
			present = append(present, gateway.Broker{ID: brokerID(name, id), Address: addresses[id], Backend: d.backend})
		}
	}
	present = d.withAway(present)
	known := d.server.governor.RegisterBrokers(ctx, present, d.slotLimit)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.adopt(known, present); err == nil {
		d.complaint = ""
	} else if err.Error() != d.complaint {
		d.complaint = err.Error()
		d.server.options.Logger.Error("a broker has no port, so clients cannot reach its queues", "error", err)
	}
}

// adopt takes over the catalog's slots, and binds the ports that are missing.
func (d *directory) adopt(known, present []gateway.Broker) (err error) {
	owners := map[string]string{}
	for _, broker := range present {
		if broker.Address != "" { // or only the target has it
			owners[broker.Address] = broker.ID
		}
	}
	d.byID, d.bySlot = map[string]gateway.Broker{}, map[int]gateway.Broker{}
	for _, broker := range known {
		if owner, taken := owners[broker.Address]; broker.Backend != d.backend || taken && owner != broker.ID {
			continue
		}
		d.byID[broker.ID], d.bySlot[broker.Slot] = broker, broker
		for _, e := range d.endpoints {
			for _, offset := range []int{portOffset(broker.Slot), portOffset(broker.Slot) - vipGap} {
				if bindErr := d.listen(e, offset, broker.Slot); bindErr != nil {
					err = errors.Join(err, fmt.Errorf("port for broker %s: %w", broker.ID, bindErr))
				}
			}
		}
	}
	for _, broker := range present {
		if _, ok := d.byID[broker.ID]; !ok {
			err = errors.Join(err, fmt.Errorf("broker %s finds the ports for %d brokers taken; raise brokerPorts", broker.ID, d.slotLimit))
		}
	}
	return err
}

// at returns the broker whose ports a slot's are, and the slot of its master, which is its own while there is none.
func (d *directory) at(slot int) (broker gateway.Broker, masterSlot int, ok bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if broker, ok = d.bySlot[slot]; !ok {
		return broker, slot, false
	}
	group := broker.ID[:max(0, strings.LastIndexByte(broker.ID, '/'))]
	if master, known := d.byID[brokerID(group, wire.MasterID)]; known {
		slot = master.Slot
	}
	return broker, slot, true
}

// advertise replaces a group's addresses with those of a listener. A broker that has no port is left out.
func (d *directory) advertise(ctx context.Context, e *endpoint, group wire.BrokerGroup) wire.BrokerGroup {
	addresses, current := d.addresses(e, group)
	if !current {
		d.survey(ctx)
		addresses, _ = d.addresses(e, group)
	}
	group.Addresses = addresses
	return group
}

func (d *directory) addresses(e *endpoint, group wire.BrokerGroup) (advertised map[int64]string, current bool) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	advertised, current = map[int64]string{}, true
	for id, address := range group.Addresses {
		broker, known := d.byID[brokerID(group.Name, id)]
		// A port that could not be bound may be somebody else's.
		if known && e.Open[portOffset(broker.Slot)] != nil {
			advertised[id] = e.advertised(broker.Slot)
		}
		current = current && (broker.Address == address || !known && len(d.bySlot) == d.slotLimit)
	}
	return advertised, current
}
