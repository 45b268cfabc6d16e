package storetest

import (
	"strconv"
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
)

func refusal(name string, second int) gateway.RefusedCreation {
	return gateway.RefusedCreation{
		Time: time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC), Topic: name, Principal: "alice", Origin: gateway.OriginAuto,
		Finding: gateway.Finding{Rule: "quota", Cause: gateway.CauseQuota, Message: "no room"},
	}
}

func refusals(t *testing.T, store catalog.Store, instance, name string, limit int) []gateway.RefusedCreation {
	t.Helper()
	found, err := store.Refusals(t.Context(), instance, name, limit)
	must(t, err)
	return found
}

func testLatestRefusal(t *testing.T, store catalog.Store) {
	type list = []gateway.RefusedCreation
	head := start(t, store)
	must(t, store.PutRefusals(t.Context(), "one", list{refusal("a", 1), refusal("b {c}", 3), refusal("", 2)}))
	must(t, store.PutRefusals(t.Context(), "one", list{refusal("a", 4), refusal("b {c}", 0)}))
	must(t, store.PutRefusals(t.Context(), "two", list{refusal("a", 9)}))
	equal(t, refusals(t, store, "one", "", 10), list{refusal("a", 4), refusal("b {c}", 3), refusal("", 2)})
	equal(t, refusals(t, store, "one", "", 1), list{refusal("a", 4)})
	equal(t, refusals(t, store, "one", "b {c}", 10), list{refusal("b {c}", 3)})
	equal(t, len(refusals(t, store, "one", "missing", 10))+len(refusals(t, store, "three", "", 10)), 0)
	wantState(t, store, head, nil)
}

func testRefusalCap(t *testing.T, store catalog.Store) {
	var all []gateway.RefusedCreation
	for i := range catalog.MaxRefusals + 500 {
		all = append(all, refusal(strconv.Itoa(i), i))
	}
	must(t, store.PutRefusals(t.Context(), "one", all[:catalog.MaxRefusals]))
	must(t, store.PutRefusals(t.Context(), "one", all[catalog.MaxRefusals:]))
	equal(t, len(refusals(t, store, "one", "", 2*catalog.MaxRefusals)), catalog.MaxRefusals)
	equal(t, len(refusals(t, store, "one", "499", 1)), 0)
	equal(t, refusals(t, store, "one", "500", 1), all[500:501])
}
