package chaos_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"topicgate/test/harness"
	"topicgate/test/ledger"
)

const (
	liveGroup, finalGroup = "live", "final"
	partitions            = 3
	// aborted is the body of a message that nobody may read. The ledger takes it for a strange one, and the gRPC driver rolls it back.
	aborted = "rollback"
)

// load is the writers and readers of one topic.
type load struct {
	ledger.Ledger
	topic       string
	lastFailure atomic.Pointer[error]
	// failures counts the errors that reached the application.
	failures atomic.Int64
	// aborts counts, for each client that gives transactions up, those that went as planned.
	aborts map[string]*atomic.Int64

	writing    context.Context
	endWriting context.CancelFunc
	// writers counts their goroutines, and the writes that they left in flight.
	writers sync.WaitGroup
	// acknowledged has a count for each key.
	acknowledged map[string]*atomic.Int64
	closers      []func()
}

func newLoad(t *testing.T, topic string) *load {
	l := &load{topic: topic, acknowledged: map[string]*atomic.Int64{}, aborts: map[string]*atomic.Int64{}}
	l.writing, l.endWriting = context.WithCancel(t.Context())
	return l
}

// write has each key's messages sent in turn. Send must call done once, which it may do later.
func (l *load) write(every time.Duration, send func(entry ledger.Entry, done func(error)), keys ...string) {
	for _, key := range keys {
		count := new(atomic.Int64)
		l.acknowledged[key] = count
		l.writers.Go(func() {
			for ; l.writing.Err() == nil; time.Sleep(every) {
				entry := l.Next(key)
				l.writers.Add(1)
				send(entry, func(err error) {
					defer l.writers.Done()
					if l.Sent(entry, err); err == nil {
						count.Add(1)
					} else {
						l.fail(err)
					}
				})
			}
		})
	}
}

// abort has transactions given up, one after the other. Whatever comes of one, it must not be read.
func (l *load) abort(client string, transact func() error) {
	note := l.aborter(client)
	l.writers.Go(func() {
		for ; l.writing.Err() == nil; time.Sleep(200 * time.Millisecond) {
			note(transact())
		}
	})
}

// aborter returns what takes the outcome of each of a client's aborts.
func (l *load) aborter(client string) (note func(error)) {
	count := new(atomic.Int64)
	l.aborts[client] = count
	return func(err error) {
		if err == nil {
			count.Add(1)
		}
	}
}

func (l *load) fail(err error) {
	l.lastFailure.Store(&err)
	l.failures.Add(1)
}

// flows returns once every key has had two more messages acknowledged, so that the next fault meets traffic.
func (l *load) flows(t *testing.T) {
	t.Helper()
	wanted := map[string]int64{}
	for key, count := range l.acknowledged {
		wanted[key] = count.Load() + 2
	}
	for key, count := range l.acknowledged {
		harness.Eventually(t, func() error {
			var last error
			if failure := l.lastFailure.Load(); failure != nil {
				last = *failure
			}
			return harness.Unless(count.Load() >= wanted[key], "the writes of key %s have stopped; the last failure: %v", key, last)
		})
	}
}

// reads returns once the live group has read more, so that the next fault meets a consumer at work.
func (l *load) reads(t *testing.T) {
	t.Helper()
	before := l.Check(liveGroup).Read
	harness.Eventually(t, func() error {
		return harness.Unless(l.Check(liveGroup).Read > before, "the live group stands still at %d messages", before)
	})
}

// closing runs a client's end before the records are judged, or when the test fails earlier.
func (l *load) closing(t *testing.T, end func()) {
	end = sync.OnceFunc(end)
	t.Cleanup(end)
	l.closers = append(l.closers, end)
}
