// Package migration_test is the benchmark of the pause in a topic's writes at a cutover.
package migration_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
	"topicgate/test/ledger"
)

const (
	instance                  = "bench"
	partitions, keys, perTick = 6, 24, 10
	tick                      = 10 * time.Millisecond
	// moves are cutovers and rollbacks in turn.
	moves = 10
)

const gatewayConfig = `
state:
  redis: %s
instances:
  - {name: bench, protocol: %s, listen: "%s", %s}
`

func TestMain(m *testing.M) { harness.Main(m) }

var check = harness.Check

// startReplicas runs two, with the rest of an instance's keys. Producers use the first, and consumers the second.
func startReplicas(b *testing.B, protocol, keys string) (addresses []string, admin *client.Client) {
	redis := redistest.New(b)
	for range 2 {
		address := harness.Address(harness.Ports(b, 7))
		replica := harness.StartGateway(b, fmt.Sprintf(gatewayConfig, redis.URL(), protocol, address, keys))
		var err error
		admin, err = client.New(client.Options{Server: replica.URL})
		check(b, err)
		b.Cleanup(admin.Close)
		addresses = append(addresses, address)
	}
	return addresses, admin
}

func create(b *testing.B, admin *client.Client, topic string, shape gateway.Shape) {
	harness.Eventually(b, func() error {
		if _, err := admin.DescribeTopic(b.Context(), instance, topic); err == nil {
			return nil
		}
		_, err := admin.CreateTopic(b.Context(), instance, gateway.CreateRequest{Name: topic, Shape: shape})
		return err
	})
}

// measure reports the longest wait for an acknowledgement during each move, with the default quiet time.
func measure(b *testing.B, admin *client.Client, l *load) {
	var writes, reads []time.Duration
	for b.Loop() {
		for move := range moves {
			l.await(b)
			l.slowestWrite.Store(0)
			l.slowestRead.Store(0)
			step(b, admin, l.topic, move%2 == 0)
			l.await(b)
			writes, reads = append(writes, time.Duration(l.slowestWrite.Load())), append(reads, time.Duration(l.slowestRead.Load()))
		}
	}
	l.finish(b)
	slices.Sort(writes)
	slices.Sort(reads)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(writes[len(writes)/2].Seconds(), "median-write-pause-s")
	b.ReportMetric(writes[len(writes)-1].Seconds(), "longest-write-pause-s")
	b.ReportMetric(reads[len(reads)/2].Seconds(), "median-read-delay-s")
}

// step cuts over or rolls back, and waits until the group has followed.
func step(b *testing.B, admin *client.Client, topic string, forward bool) {
	selection, take, want := gateway.Selection{Topics: []string{topic}}, admin.Rollback, gateway.StageReady
	if forward {
		take, want = admin.Cutover, gateway.StageMoved
		_, err := admin.StartMigration(b.Context(), instance, gateway.MigrationRequest{Selection: selection})
		check(b, err)
	}
	harness.Eventually(b, func() error {
		_, err := take(b.Context(), instance, gateway.MigrationStep{Selection: selection})
		return err
	})
	harness.Eventually(b, func() error {
		listed, err := admin.Migrations(b.Context(), instance, selection, false)
		if err == nil && listed[0].Stage != want {
			return fmt.Errorf("got %+v", listed)
		}
		return err
	})
}

// load is a producer with default settings that writes 1,000 messages a second, and a group that keeps up.
type load struct {
	ledger.Ledger
	topic   string
	writing context.Context
	writers sync.WaitGroup
	stop    func()
	// The slowest are counted from the sending of a message, and readUpTo is when the last one read was sent.
	slowestWrite, slowestRead, readUpTo atomic.Int64
}

func newLoad(b *testing.B, topic string) *load {
	l := &load{topic: topic}
	l.writing, l.stop = context.WithCancel(b.Context())
	return l
}

// write sends from one goroutine, for a client that keeps the order of sends that are in flight.
func (l *load) write(send func(ledger.Entry)) {
	l.writers.Go(func() {
		for n, ticks := 0, time.Tick(tick); l.writing.Err() == nil; <-ticks {
			for range perTick {
				n++
				l.writers.Add(1)
				send(l.Next(fmt.Sprint(n % keys)))
			}
		}
	})
}

// sent takes the outcome of a send that was added to writers.
func (l *load) sent(e ledger.Entry, at time.Time, err error) {
	defer l.writers.Done()
	l.Sent(e, err)
	raise(&l.slowestWrite, at)
}

func (l *load) read(value []byte, sent time.Time) {
	l.Read(l.topic, string(value))
	raise(&l.slowestRead, sent)
	l.readUpTo.Store(sent.UnixNano())
}

func raise(slowest *atomic.Int64, sent time.Time) {
	for wait, was := int64(time.Since(sent)), slowest.Load(); wait > was && !slowest.CompareAndSwap(was, wait); {
		was = slowest.Load()
	}
}

// await waits until the group reads messages that were sent a second from now, and so has caught up.
func (l *load) await(b *testing.B) {
	due := time.Now().Add(time.Second).UnixNano()
	harness.Eventually(b, func() error {
		if l.readUpTo.Load() < due {
			return errors.New("the group has not caught up")
		}
		return nil
	})
}

// finish fails unless every message was acknowledged, and read once and in order.
func (l *load) finish(b *testing.B) {
	l.stop()
	l.writers.Wait()
	harness.Eventually(b, func() error { return l.Check(l.topic).Err(false) })
	if report := l.Check(l.topic); report.Failed > 0 {
		b.Fatal(report)
	}
}
