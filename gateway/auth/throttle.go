package auth

import (
	"context"
	"hash/maphash"
	"net/netip"
	"runtime"
	"sync"
	"time"
)

const (
	firstDelay  = 200 * time.Millisecond
	maxDoubling = 4
	forgetAfter = time.Minute
)

// throttle keeps clients' failures and password hashing in check. Addresses are
// hashed into fixed tables, so nothing grows and nothing can be flushed out.
// Sharing a slot can only make a client wait longer.
type throttle struct {
	seed  maphash.Seed
	cores chan struct{}
	lanes [1024]chan struct{}

	mu       sync.Mutex
	failures [16384]struct {
		last      time.Time
		doublings int
	}
}

func newThrottle() *throttle {
	t := &throttle{seed: maphash.MakeSeed(), cores: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	for i := range t.lanes {
		t.lanes[i] = make(chan struct{}, 1)
	}
	return t
}

// slot counts an IPv6 /64 as one address, since one host commonly has it all.
func (t *throttle) slot(address string, slots int) uint64 {
	if ip, err := netip.ParseAddr(address); err == nil {
		if ip = ip.Unmap(); ip.Is6() {
			ip = netip.PrefixFrom(ip, 64).Masked().Addr()
		}
		address = ip.String()
	}
	return maphash.String(t.seed, address) % uint64(slots)
}

// penalty records a failure and returns how long it should take.
func (t *throttle) penalty(address string) time.Duration {
	entry := &t.failures[t.slot(address, len(t.failures))]
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(entry.last) > forgetAfter {
		entry.doublings = 0
	} else if entry.doublings < maxDoubling {
		entry.doublings++
	}
	entry.last = time.Now()
	return firstDelay << entry.doublings
}

// hash runs work on at most half of the cores. An address has one place in the
// queue, so that its flood does not hold up other addresses.
func (t *throttle) hash(ctx context.Context, address string, work func() error) error {
	lane := t.lanes[t.slot(address, len(t.lanes))]
	if err := acquire(ctx, lane); err != nil {
		return err
	}
	defer func() { <-lane }()
	if err := acquire(ctx, t.cores); err != nil {
		return err
	}
	defer func() { <-t.cores }()
	return work()
}

func acquire(ctx context.Context, places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
