package catalog_test

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/gateway/catalog/internal/storetest"
)

const orders = "orders"

func TestMemoryStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) catalog.Store { return catalog.NewMemoryStore() })
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func tryOpen(store catalog.Store, snapshot string) (*catalog.Catalog, error) {
	return catalog.Open(context.Background(), store, catalog.Options{Logger: slog.New(slog.DiscardHandler), SnapshotPath: snapshot})
}

func open(t failer, store catalog.Store, snapshot string) *catalog.Catalog {
	t.Helper()
	c, err := tryOpen(store, snapshot)
	must(t, err)
	return c
}

// run starts Run, and returns a function that stops it and waits.
func run(t *testing.T, c *catalog.Catalog) func() {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { c.Run(ctx) })
	stop := func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func write(c *catalog.Catalog, fn func(*catalog.Tx)) error {
	return c.Update(context.Background(), func(tx *catalog.Tx) error { fn(tx); return nil })
}

func topic(name string, partitions int64) catalog.Topic {
	return catalog.Topic{Topic: gateway.Topic{Name: name, Shape: gateway.Shape{Partitions: &partitions}}}
}

func addTopic(c *catalog.Catalog, name string) error {
	return write(c, func(tx *catalog.Tx) { tx.PutTopic(orders, topic(name, 1)) })
}

func addUser(c *catalog.Catalog, name string) error {
	return write(c, func(tx *catalog.Tx) { tx.PutUser(catalog.User{User: gateway.User{Name: name}}) })
}

// names lists the users and then the topics.
func names(c *catalog.Catalog) string {
	var all []string
	c.Read(func(v *catalog.View) {
		for _, user := range v.Users() {
			all = append(all, user.Name)
		}
		for _, topic := range v.Topics(orders) {
			all = append(all, topic.Name)
		}
	})
	return strings.Join(all, " ")
}

// swappable is a store whose whole content a test can exchange.
type swappable struct{ catalog.Store }

// copyOf returns a store as a crash would bring it back later.
func copyOf(t *testing.T, store catalog.Store) catalog.Store {
	t.Helper()
	head, records, err := store.Load(t.Context())
	must(t, err)
	other := catalog.NewMemoryStore()
	must(t, other.Replace(t.Context(), "", head, records))
	return other
}
