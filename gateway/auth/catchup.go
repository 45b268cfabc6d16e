package auth

import (
	"context"
	"sync/atomic"
	"time"

	"topicgate/gateway/catalog"
	"topicgate/internal/wait"
)

const (
	catchUpPause   = 20 * time.Millisecond
	catchUpTimeout = 500 * time.Millisecond
)

// catchUp lets logins see other replicas' changes, without letting strangers
// drive the store. Logins that come too fast share the next round.
type catchUp struct {
	catalog *catalog.Catalog
	rounds  atomic.Uint64 // begun so far
	turn    chan struct{} // guards next
	next    time.Time
}

// wait returns after a round that began later than the call. If the store does
// not answer in time, the login goes on with the last known users.
func (c *catchUp) wait(ctx context.Context) {
	if c.catalog.Health() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	before := c.rounds.Load()
	if acquire(ctx, c.turn) != nil {
		return
	}
	defer func() { <-c.turn }()
	if c.rounds.Load() > before {
		return
	}
	if wait.Sleep(ctx, time.Until(c.next)); ctx.Err() != nil {
		return
	}
	c.rounds.Add(1)
	c.next = time.Now().Add(catchUpPause)
	// Others rely on this round, so it outlives a client that hangs up.
	deadline, _ := ctx.Deadline()
	round, cancelRound := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancelRound()
	_ = c.catalog.Sync(round) // the catalog logs its own failures
}
