package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"topicgate/gateway"
)

// MemoryStore is a Store that keeps nothing beyond the process.
type MemoryStore struct {
	down     atomic.Bool
	refusals refusalBuffer

	mu       sync.Mutex
	head     Head
	records  Records
	log      []Commit
	logBytes int
}

// NewMemoryStore returns an empty store. Several catalogs can share it.
func NewMemoryStore() *MemoryStore { return &MemoryStore{} }

// SetDown makes every call fail, or work again.
func (m *MemoryStore) SetDown(down bool) { m.down.Store(down) }

func (m *MemoryStore) reach(ctx context.Context) error {
	if m.down.Load() {
		return errors.New("the memory store is switched off")
	}
	return ctx.Err()
}

// Load implements Store.
func (m *MemoryStore) Load(ctx context.Context) (Head, Records, error) {
	if err := m.reach(ctx); err != nil {
		return Head{}, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.head, maps.Clone(m.records), nil
}

// Changes implements Store.
func (m *MemoryStore) Changes(ctx context.Context, after uint64) (Head, []Commit, error) {
	if err := m.reach(ctx); err != nil {
		return Head{}, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	oldest := m.head.Generation - uint64(len(m.log))
	if after < oldest || after >= m.head.Generation {
		return m.head, nil, nil
	}
	return m.head, slices.Clone(m.log[after-oldest:]), nil
}

// Commit implements Store.
func (m *MemoryStore) Commit(ctx context.Context, commit Commit) error {
	if err := m.reach(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.head.empty() || commit.Parent != m.head.Token {
		return ErrConflict
	}
	for _, change := range commit.Changes {
		if m.records[change.Key] = change.Value; len(change.Value) == 0 {
			delete(m.records, change.Key)
		}
	}
	m.head, m.log, m.logBytes = m.head.After(commit), append(m.log, commit), m.logBytes+commitSize(commit)
	for len(m.log) > MaxLogCommits || len(m.log) > 1 && m.logBytes > MaxLogBytes {
		m.logBytes -= commitSize(m.log[0])
		m.log = m.log[1:]
	}
	return nil
}

func commitSize(commit Commit) (size int) {
	for _, change := range commit.Changes {
		size += len(change.Key) + len(change.Value)
	}
	return size
}

// Replace implements Store.
func (m *MemoryStore) Replace(ctx context.Context, parent string, head Head, records Records) error {
	if err := m.reach(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if parent != m.head.Token {
		return ErrConflict
	}
	m.head, m.records, m.log, m.logBytes = head, Records{}, nil, 0
	maps.Copy(m.records, records)
	return nil
}

// PutRefusals implements Store.
func (m *MemoryStore) PutRefusals(ctx context.Context, instance string, refusals []gateway.RefusedCreation) error {
	if err := m.reach(ctx); err != nil {
		return err
	}
	for _, r := range refusals {
		m.refusals.add(instance, r)
	}
	return nil
}

// Refusals implements Store.
func (m *MemoryStore) Refusals(ctx context.Context, instance, name string, limit int) ([]gateway.RefusedCreation, error) {
	if err := m.reach(ctx); err != nil {
		return nil, err
	}
	return latestRefusals(m.refusals.find(instance, name), limit), nil
}
