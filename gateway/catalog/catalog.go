// Package catalog holds the state that all replicas share: topics and their
// reservations, ACL entries, users, quotas and run-time settings.
//
// Every replica keeps all of it in memory. A change is a Go function that runs
// on the latest generation, and is committed only if the Store is still at that
// generation. So each rule is written once, and usage, being derived from the
// records, cannot drift from them.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/internal/wait"
)

const (
	pollInterval = 50 * time.Millisecond
	// retryInterval is the pace of polls while the store is down or refused.
	retryInterval = 250 * time.Millisecond
	callTimeout   = 5 * time.Second
	// bulkTimeout is for calls that may carry the whole state.
	bulkTimeout = time.Minute
)

// Options are the optional parts of a Catalog.
type Options struct {
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// SnapshotPath names a file for the last known state, to start from when
	// the store is down, and to notice when the store has lost something.
	SnapshotPath string
}

// Catalog is one replica's copy of the shared state. It is safe for concurrent use.
type Catalog struct {
	store        Store
	log          *slog.Logger
	snapshotPath string
	refusals     refusalBuffer

	// turn is held by the one goroutine that may talk to the store about
	// records. Only it changes view, head and forked, and it reads them freely.
	turn chan struct{}
	// asked counts the attempts to catch up that have begun, and answered is the number of the last with an outcome.
	asked    atomic.Uint64
	answered uint64
	// rejected is the head that froze changes, if one did.
	rejected *rejection

	// mu is taken after turn, and never held during I/O.
	mu   sync.RWMutex
	view View
	head Head
	// forked is set once the store has been seen on another history than this replica's.
	forked bool

	version, accessVersion atomic.Uint64
	changed                atomic.Pointer[chan struct{}]
	status                 atomic.Pointer[status]
}

type status struct {
	err       error
	confirmed time.Time
}

// Open reads the state, and starts an empty store. When the store is down or
// has lost state, it starts from the snapshot, and Health says why.
func Open(ctx context.Context, store Store, opts Options) (*Catalog, error) {
	c := &Catalog{
		store: store, log: cmp.Or(opts.Logger, slog.Default()), snapshotPath: opts.SnapshotPath,
		turn: make(chan struct{}, 1), view: View{base: newState(), hidden: blank, added: blank},
	}
	c.changed.Store(new(make(chan struct{})))
	c.status.Store(&status{})
	if err := c.loadSnapshot(ctx); err != nil {
		return nil, fmt.Errorf("open catalog: %w", err)
	}
	switch err := c.Sync(ctx); {
	case err == nil:
		c.reportSnapshot(c.saveSnapshot(), nil)
	case errors.Is(err, ErrNewerFormat) || ctx.Err() != nil:
		return nil, fmt.Errorf("open catalog: %w", err)
	case c.head.empty():
		return nil, fmt.Errorf("open catalog with no snapshot to start from: %w", err)
	default:
		c.log.Warn("starting from the state snapshot", "path", c.snapshotPath, "age", c.StaleFor().Round(time.Second))
	}
	return c, nil
}

// Run follows the store, writes snapshots and shares refusals until ctx ends.
// It writes both a last time before it returns.
func (c *Catalog) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { c.keepSnapshot(ctx) })
	wg.Go(func() { c.shareRefusals(ctx) })
	for pause := pollInterval; wait.Sleep(ctx, pause); {
		if pause = pollInterval; c.Sync(ctx) != nil {
			pause = retryInterval
		}
	}
}

// Read calls fn with the last known state. It never waits for the store. fn
// must be quick, and must not call Read, Update or Sync.
func (c *Catalog) Read(fn func(*View)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	fn(&c.view)
}

// Changed returns a channel that is closed at the next change. Take it before reading.
func (c *Catalog) Changed() <-chan struct{} { return *c.changed.Load() }

// Version rises with every change that this replica applies. Take it before reading.
func (c *Catalog) Version() uint64 { return c.version.Load() }

// AccessVersion is Version for users, ACL entries, quotas, migrations and instance records alone.
func (c *Catalog) AccessVersion() uint64 { return c.accessVersion.Load() }

// Health returns nil, or why changes are refused. It wraps ErrUnavailable or ErrFrozen.
func (c *Catalog) Health() error { return c.status.Load().err }

// StaleFor returns the time since the store last confirmed the state, restarts included.
func (c *Catalog) StaleFor() time.Duration { return max(0, time.Since(c.status.Load().confirmed)) }

// apply moves to a later head of the same history.
func (c *Catalog) apply(head Head, edits []edit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	access := false
	for _, e := range edits {
		c.view.base.set(e.key, e.record)
		access = access || bearsOnAccess(e.key)
	}
	c.advance(head, access)
}

// install replaces the whole state.
func (c *Catalog) install(head Head, s *state) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.view.base = s
	c.advance(head, true)
}

func (c *Catalog) advance(head Head, access bool) {
	c.head, c.view.id, c.forked = head, head.ID, false
	if access {
		c.accessVersion.Add(1)
	}
	c.version.Add(1)
	close(*c.changed.Swap(new(make(chan struct{}))))
}
