package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/gateway/catalog/internal/storetest"
	"topicgate/gateway/catalog/redisstore"
	"topicgate/internal/redistest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// replica opens and runs a catalog with a client of its own. The function stops it.
func replica(t *testing.T, server *redistest.Server, snapshot string) (*catalog.Catalog, func()) {
	t.Helper()
	c, err := catalog.Open(t.Context(), redisstore.New(server.Client()), catalog.Options{Logger: slog.New(slog.DiscardHandler), SnapshotPath: snapshot})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { c.Run(ctx) })
	stop := func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return c, stop
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) catalog.Store { return redisstore.New(redistest.New(t).Client()) })
}

func TestTwoHundredCreatorsOnTwoReplicasFillExactlyFiftyPlaces(t *testing.T) {
	server := redistest.New(t)
	a, _ := replica(t, server, "")
	b, _ := replica(t, server, "")
	var (
		errFull = errors.New("full")
		created atomic.Int64
		wg      sync.WaitGroup
	)
	for i := range 200 {
		wg.Go(func() {
			// Each name is asked for on both replicas.
			topic := gateway.Topic{Name: fmt.Sprint("topic-", i/2), Shape: gateway.Shape{Partitions: new(int64(3))}}
			err := []*catalog.Catalog{a, b}[i%2].Update(t.Context(), func(tx *catalog.Tx) error {
				if _, taken := tx.Topic("orders", topic.Name); taken {
					return gateway.ErrExists
				}
				if tx.Usage("orders").Topics >= 50 {
					return errFull
				}
				tx.PutTopic("orders", catalog.Topic{Topic: topic})
				return nil
			})
			if err == nil {
				created.Add(1)
			} else if !errors.Is(err, errFull) && !errors.Is(err, gateway.ErrExists) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	fresh, _ := replica(t, server, "")
	for _, c := range []*catalog.Catalog{a, b, fresh} {
		must(t, c.Sync(t.Context()))
		c.Read(func(v *catalog.View) {
			if usage := v.Usage("orders"); created.Load() != 50 || len(v.Topics("orders")) != 50 || usage != (catalog.Usage{Topics: 50, Partitions: 150}) {
				t.Errorf("%d created, %d listed, usage %+v", created.Load(), len(v.Topics("orders")), usage)
			}
		})
	}
}
