package chaos_test

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/test/harness"
)

// network is a set of relays that fail together.
type network struct {
	harness.Relay
	// stalled is held to let nothing pass.
	stalled sync.RWMutex
	slicing atomic.Bool
	trap    atomic.Pointer[trap]
}

// trap springs at one of the requests that hold a text, and keeps its sender waiting until it is released.
type trap struct {
	text []byte
	left atomic.Int64
	// deliver lets that request arrive, so that only its answer is lost.
	deliver          bool
	sprung, released chan struct{}
}

func newNetwork() *network {
	n := &network{}
	n.Request = func(l *harness.Link, data []byte) error {
		if t := n.trap.Load(); t != nil && bytes.Contains(data, t.text) && t.left.Add(-1) == 0 {
			return t.spring(l, data)
		}
		return n.write(l.Server, data)
	}
	n.Response = func(l *harness.Link, data []byte) error { return n.write(l.Client, data) }
	return n
}

func (n *network) write(to net.Conn, data []byte) error {
	n.stalled.RLock()
	slicing := n.slicing.Load()
	n.stalled.RUnlock()
	// The first slices cut a frame's length and header, and later ones grow so that a large frame still passes.
	for longest := 3; slicing && len(data) > 0; longest *= 2 {
		size, err := to.Write(data[:min(len(data), 1+rand.N(longest))])
		if data = data[size:]; err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return harness.Write(to, data)
}

func (t *trap) spring(l *harness.Link, request []byte) error {
	l.Dead.Store(true)
	if t.deliver {
		_, _ = l.Server.Write(request) // a failure is one more way to lose it
	}
	close(t.sprung)
	<-t.released
	return nil
}
