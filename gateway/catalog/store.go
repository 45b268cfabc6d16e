package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"topicgate/gateway"
)

// Format is the version of the stored state. A new kind of record does not raise it. A new field
// or value does if it must not be lost or ignored, since an older replica drops it when it edits the record.
const Format = 1

// The bounds that every store keeps.
const (
	// MaxLogCommits and MaxLogBytes cap the change log. The latest commit always stays.
	MaxLogCommits = 4096
	MaxLogBytes   = 16 << 20
	// MaxRefusals is how many topic names of one instance keep their latest refusal.
	MaxRefusals = 10_000
)

// ErrConflict is a store's answer to a write that was computed on a state which it has left.
var ErrConflict = errors.New("the state store has moved on")

// Head names one state of a store. The zero Head is a store that holds nothing.
type Head struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Epoch changes whenever the whole state is replaced.
	Epoch string `json:"epoch"`
	// RestoredAt is when an operator last restored a backup, in Unix milliseconds.
	RestoredAt int64  `json:"restoredAt,omitempty"`
	Generation uint64 `json:"generation"`
	// Token is random for each generation. It tells apart two histories that
	// reached the same number, as after a store was rolled back.
	Token string `json:"token"`
}

// After returns the head that the commit leads to.
func (h Head) After(commit Commit) Head {
	h.Generation++
	h.Token = commit.Token
	return h
}

func (h Head) empty() bool { return h == Head{} }

// Records are JSON documents by key. Every key is ASCII and starts with a letter.
type Records map[string]json.RawMessage

// Change sets one record, or deletes it when there is no value.
type Change struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Commit is the step from one generation to the next.
type Commit struct {
	// Parent is the token of the generation that the commit was computed on.
	Parent  string   `json:"parent"`
	Token   string   `json:"token"`
	Changes []Change `json:"changes"`
}

// Store is a versioned set of records with a change log. It knows nothing of
// what they mean. Each method is atomic, and safe for concurrent use. After any
// error but ErrConflict a write may or may not have happened.
type Store interface {
	// Load returns the whole state.
	Load(ctx context.Context) (Head, Records, error)
	// Changes returns the head and every commit after a generation, oldest
	// first. It returns no commits when the log does not reach back that far.
	Changes(ctx context.Context, after uint64) (Head, []Commit, error)
	// Commit applies the commit if its Parent is the head's token, and returns ErrConflict if not.
	Commit(ctx context.Context, commit Commit) error
	// Replace swaps the whole state and empties the log if parent is the head's
	// token ("" in an empty store), and returns ErrConflict if not.
	Replace(ctx context.Context, parent string, head Head, records Records) error

	// PutRefusals keeps the latest refusal of each topic name, and forgets the
	// oldest beyond MaxRefusals. It leaves the head alone.
	PutRefusals(ctx context.Context, instance string, refusals []gateway.RefusedCreation) error
	// Refusals returns up to limit (at least 1) refusals, newest first: of one name, or of all when it is empty.
	Refusals(ctx context.Context, instance, name string, limit int) ([]gateway.RefusedCreation, error)
}

func readHead(ctx context.Context, store Store) (Head, error) {
	head, _, err := store.Changes(ctx, math.MaxInt64)
	return head, err
}
