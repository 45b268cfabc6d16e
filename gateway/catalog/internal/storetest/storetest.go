// Package storetest is the contract that every catalog.Store must keep.
package storetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"topicgate/gateway/catalog"
)

// Run tests a kind of store. open returns an empty one each time.
func Run(t *testing.T, open func(*testing.T) catalog.Store) {
	for name, test := range map[string]func(*testing.T, catalog.Store){
		"an empty store takes no commit":        testEmpty,
		"commits change records and the log":    testCommits,
		"one of many rival commits wins":        testRivals,
		"a replacement is whole and guarded":    testReplace,
		"the log is capped by count":            testLogCount,
		"the log is capped by size":             testLogSize,
		"each name keeps its latest refusal":    testLatestRefusal,
		"the oldest refusals are forgotten":     testRefusalCap,
		"a catalog reads back what another put": testCatalog,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func wantConflict(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, catalog.ErrConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
}

func wantState(t *testing.T, store catalog.Store, head catalog.Head, records catalog.Records) {
	t.Helper()
	gotHead, got, err := store.Load(t.Context())
	must(t, err)
	equal(t, gotHead, head)
	if !maps.EqualFunc(got, records, func(a, b json.RawMessage) bool { return string(a) == string(b) }) {
		t.Fatalf("got records %s, want %s", got, records)
	}
}

func changes(t *testing.T, store catalog.Store, after uint64, head catalog.Head) []catalog.Commit {
	t.Helper()
	got, commits, err := store.Changes(t.Context(), after)
	must(t, err)
	equal(t, got, head)
	return commits
}

func start(t *testing.T, store catalog.Store) catalog.Head {
	t.Helper()
	head := catalog.Head{Format: catalog.Format, ID: "id", Epoch: "epoch", RestoredAt: 1_800_000_000_123, Generation: 5, Token: "t5"}
	must(t, store.Replace(t.Context(), "", head, nil))
	return head
}

// commit moves head on. An empty value deletes.
func commit(t *testing.T, store catalog.Store, head *catalog.Head, keysAndValues ...string) catalog.Commit {
	t.Helper()
	c := catalog.Commit{Parent: head.Token, Token: fmt.Sprint("t", head.Generation+1)}
	for ; len(keysAndValues) > 0; keysAndValues = keysAndValues[2:] {
		change := catalog.Change{Key: keysAndValues[0]}
		if keysAndValues[1] != "" {
			change.Value = json.RawMessage(keysAndValues[1])
		}
		c.Changes = append(c.Changes, change)
	}
	must(t, store.Commit(t.Context(), c))
	*head = head.After(c)
	return c
}

func testEmpty(t *testing.T, store catalog.Store) {
	wantConflict(t, store.Commit(t.Context(), catalog.Commit{Token: "a"}))
	wantConflict(t, store.Commit(t.Context(), catalog.Commit{Parent: "a", Token: "b"}))
	wantConflict(t, store.Replace(t.Context(), "a", catalog.Head{Token: "b"}, nil))
	wantState(t, store, catalog.Head{}, nil)
	equal(t, len(changes(t, store, 0, catalog.Head{})), 0)
}

func testCommits(t *testing.T, store catalog.Store) {
	head := start(t, store)
	first := commit(t, store, &head, "k/a", `1`, "k/b", `{"é":"\u0000"}`)
	second := commit(t, store, &head, "k/a", "", "k/c", `3`, "k/missing", "")
	wantConflict(t, store.Commit(t.Context(), first))
	wantConflict(t, store.Commit(t.Context(), second))
	wantState(t, store, head, catalog.Records{"k/b": []byte(`{"é":"\u0000"}`), "k/c": []byte(`3`)})
	equal(t, changes(t, store, 5, head), []catalog.Commit{first, second})
	equal(t, changes(t, store, 6, head), []catalog.Commit{second})
	for _, after := range []uint64{0, 4, 7, 8, 1<<63 - 1} {
		equal(t, len(changes(t, store, after, head)), 0)
	}
}

func testRivals(t *testing.T, store catalog.Store) {
	head := start(t, store)
	var (
		wg   sync.WaitGroup
		wins atomic.Int32
	)
	for i := range 20 {
		wg.Go(func() {
			n := strconv.Itoa(i)
			err := store.Commit(t.Context(), catalog.Commit{Parent: head.Token, Token: n, Changes: []catalog.Change{{Key: "k/" + n, Value: []byte(n)}}})
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, catalog.ErrConflict) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, wins.Load(), 1)
	got, records, err := store.Load(t.Context())
	must(t, err)
	equal(t, got.Generation, head.Generation+1)
	equal(t, records, catalog.Records{"k/" + got.Token: []byte(got.Token)})
}

func testReplace(t *testing.T, store catalog.Store) {
	head := start(t, store)
	commit(t, store, &head, "k/old", `1`)
	next := catalog.Head{Format: catalog.Format, ID: "other", Epoch: "next", Generation: 7, Token: "next"}
	records := catalog.Records{}
	for i := range 20_000 {
		records[fmt.Sprint("k/", i)] = []byte(`2`)
	}
	wantConflict(t, store.Replace(t.Context(), "", next, records))
	wantConflict(t, store.Replace(t.Context(), "t5", next, records))
	wantState(t, store, head, catalog.Records{"k/old": []byte(`1`)})
	must(t, store.Replace(t.Context(), head.Token, next, records))
	wantState(t, store, next, records)
	equal(t, len(changes(t, store, 5, next))+len(changes(t, store, 6, next)), 0)
}

func testLogCount(t *testing.T, store catalog.Store) {
	head := start(t, store)
	for range catalog.MaxLogCommits + 2 {
		commit(t, store, &head, "k/a", `1`)
	}
	equal(t, len(changes(t, store, head.Generation-catalog.MaxLogCommits, head)), catalog.MaxLogCommits)
	equal(t, len(changes(t, store, head.Generation-catalog.MaxLogCommits-1, head)), 0)
}

func testLogSize(t *testing.T, store catalog.Store) {
	head := start(t, store)
	text := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	commit(t, store, &head, "k/a", `1`)
	commit(t, store, &head, "k/a", text(catalog.MaxLogBytes))
	equal(t, len(changes(t, store, head.Generation-1, head)), 1)
	equal(t, len(changes(t, store, head.Generation-2, head)), 0)
	commit(t, store, &head, "k/a", `1`)
	commit(t, store, &head, "k/a", `2`)
	equal(t, len(changes(t, store, head.Generation-2, head)), 2)
	equal(t, len(changes(t, store, head.Generation-3, head)), 0)
}
