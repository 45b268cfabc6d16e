// Package work runs what an adapter does beside the relay.
package work

import (
	"iter"
	"sync"
)

// Set holds the connections that one goroutine looks after, so that idle ones need no timers of their own. Its zero value is ready.
type Set[Conn comparable] struct {
	mu    sync.Mutex
	conns map[Conn]struct{}
}

// Add keeps a connection until forget is called, which waits for a pass over the set to end.
func (s *Set[Conn]) Add(c Conn) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		s.conns = map[Conn]struct{}{}
	}
	s.conns[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	}
}

// All holds the set's lock, so the loop's body must not block.
func (s *Set[Conn]) All() iter.Seq[Conn] {
	return func(yield func(Conn) bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.conns {
			if !yield(c) {
				return
			}
		}
	}
}
