package redisstore_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"topicgate/gateway/catalog"
	"topicgate/gateway/catalog/redisstore"
	"topicgate/internal/redistest"
)

func TestLeases(t *testing.T) {
	for _, store := range []catalog.Leases{redisstore.New(redistest.New(t).Client()), &catalog.MemoryLeases{}} {
		ctx := t.Context()
		only := func(want catalog.Lease) time.Duration {
			t.Helper()
			leases, err := store.Leases(ctx, "orders")
			if must(t, err); len(leases) != 1 {
				t.Fatalf("%T: got %+v, want only %+v", store, leases, want)
			}
			if want.Age = leases[0].Age; !reflect.DeepEqual(leases[0], want) {
				t.Errorf("%T: got %+v, want %+v", store, leases[0], want)
			}
			return want.Age
		}
		a, b := catalog.Lease{Replica: "a", Name: "a \"host\"\n", Backends: []string{"source"}, Revision: 7}, catalog.Lease{Replica: "b"}
		must(t, store.RenewLease(ctx, "orders", a, time.Hour))
		must(t, store.RenewLease(ctx, "events", b, time.Hour))
		eventually(t, "the lease to age", func() bool { return only(a) > 20*time.Millisecond })
		must(t, store.RenewLease(ctx, "orders", b, time.Hour))
		must(t, store.ReleaseLease(ctx, "orders", "b"))
		only(a)
		must(t, store.RenewLease(ctx, "orders", b, 10*time.Millisecond))
		must(t, store.RenewLease(ctx, "orders", b, time.Hour))
		only(b)
	}
}

func TestALeaseOfALaterFormatIsNotMisread(t *testing.T) {
	client := redistest.New(t).Client()
	store, key := redisstore.New(client), "topicgate:{catalog}:leases:orders"
	must(t, store.RenewLease(t.Context(), "orders", catalog.Lease{Replica: "a"}, time.Hour))
	must(t, client.HSet(t.Context(), key, "a", strings.Replace(client.HGet(t.Context(), key, "a").Val(), `"format":1`, `"format":2`, 1)).Err())
	if leases, err := store.Leases(t.Context(), "orders"); !errors.Is(err, catalog.ErrNewerFormat) {
		t.Errorf("got %+v (error: %v)", leases, err)
	}
}
