package pulsar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	// maxBrokers bounds the broker addresses on record. Past it, the oldest names are reused.
	maxBrokers = 4096
	// A logical address resolves nowhere: clients only hand it back in CONNECT.
	logicalPrefix, logicalSuffix = "broker-", ".topicgate.invalid:6650"
	anyBroker                    = logicalPrefix + "any" + logicalSuffix
	// registerEvery is how often a broker's slot is checked against the catalog.
	registerEvery = 10 * time.Second
)

// directory maps brokers to logical addresses that every replica can resolve.
// Real addresses come from brokers only: a client merely picks among them.
type directory struct {
	server *Server

	// registering keeps two new brokers from getting one slot while the store is away. It comes before mu.
	registering sync.Mutex

	mu sync.Mutex
	// seen holds the brokers that this replica has been told of, whose slots the store may not have taken yet.
	seen map[string]registration
}

type registration struct {
	slot int
	side *side
	at   time.Time
}

// logical returns the address that clients know a broker by.
func (d *directory) logical(ctx context.Context, side *side, address string) (string, error) {
	slot, err := d.slot(ctx, side, address)
	if err != nil {
		return "", err
	}
	return logicalPrefix + strconv.Itoa(slot) + logicalSuffix, nil
}

func (d *directory) slot(ctx context.Context, side *side, address string) (int, error) {
	known, ok := d.fresh(address)
	if !ok {
		d.registering.Lock()
		defer d.registering.Unlock()
		known, ok = d.fresh(address)
	}
	if !ok {
		known, ok = d.register(ctx, d.with(side, address))[address]
	}
	if !ok {
		return 0, fmt.Errorf("more than %d brokers", maxBrokers)
	}
	return known.slot, nil
}

func (d *directory) fresh(address string) (registration, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known, ok := d.seen[address]
	return known, ok && time.Since(known.at) <= registerEvery
}

// with returns the brokers that have been seen, in the order of their slots, and then the address if it is new.
func (d *directory) with(side *side, address string) (present []gateway.Broker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	addresses := slices.SortedFunc(maps.Keys(d.seen), func(a, b string) int { return d.seen[a].slot - d.seen[b].slot })
	if _, ok := d.seen[address]; !ok {
		addresses = append(addresses, address)
	}
	for _, address := range addresses {
		present = append(present, gateway.Broker{ID: address, Address: address, Backend: cmp.Or(d.seen[address].side, side).key()})
	}
	return present
}

func (d *directory) register(ctx context.Context, present []gateway.Broker) map[string]registration {
	// A cluster whose brokers keep getting new addresses would otherwise fill every slot with ones that are gone.
	present = present[max(0, len(present)-maxBrokers/2):]
	seen := map[string]registration{}
	for _, broker := range d.server.governor.RegisterBrokers(ctx, present, maxBrokers) {
		if slices.ContainsFunc(present, func(p gateway.Broker) bool { return p.ID == broker.ID }) {
			seen[broker.Address] = registration{slot: broker.Slot, side: d.sideOf(broker), at: time.Now()}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seen = seen
	return seen
}

var errUnknownBroker = errors.New("the client asked for a broker address that the gateway did not give out")

// candidates returns the addresses to try for a logical one. The empty one is any broker of the backend.
func (d *directory) candidates(ctx context.Context, logical string) (*side, []string, error) {
	if logical == "" || logical == anyBroker {
		return d.server.home(), d.server.home().anyBroker(), nil
	}
	rest, hasPrefix := strings.CutPrefix(logical, logicalPrefix)
	digits, hasSuffix := strings.CutSuffix(rest, logicalSuffix)
	slot, err := strconv.Atoi(digits)
	if !hasPrefix || !hasSuffix || err != nil {
		return nil, nil, errUnknownBroker
	}
	// Another replica may have given the address out a moment ago.
	for range 20 {
		if side, address := d.at(ctx, slot); side != nil {
			return side, []string{address}, nil
		}
		if !wait.Sleep(ctx, 50*time.Millisecond) {
			break
		}
	}
	return nil, nil, errUnknownBroker
}

func (d *directory) at(ctx context.Context, slot int) (*side, string) {
	for _, broker := range d.server.governor.RegisterBrokers(ctx, nil, maxBrokers) {
		if broker.Slot == slot && d.sideOf(broker) != nil {
			return d.sideOf(broker), broker.Address
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for address, known := range d.seen {
		if known.slot == slot {
			return known.side, address
		}
	}
	return nil, ""
}

// sideOf returns nil for a broker of a cluster that the instance no longer has.
func (d *directory) sideOf(broker gateway.Broker) *side {
	for _, side := range d.server.sides {
		if side.key() == broker.Backend {
			return side
		}
	}
	return nil
}
