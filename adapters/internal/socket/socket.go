// Package socket is the TCP connection of the data path, below TLS and frames.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"

	"topicgate/internal/capacity"
)

// Conn is a TCP connection that tells a gate how it fares.
type Conn struct {
	*net.TCPConn
	calls
	gate *capacity.Gate

	moved atomic.Int64
	// unsent and untaken have a frame's size while it waits for the peer to send, or to take, more of it.
	unsent, untaken atomic.Int64
	reserved        atomic.Int64
	// interrupt ends the reader's wait for memory.
	interrupt atomic.Pointer[context.CancelCauseFunc]
	// ended is why the gate has ended the connection, or its requests.
	ended atomic.Pointer[error]
	kept  atomic.Bool
}

// New wraps a connection. Closing it leaves the gate, which may be nil.
func New(tcp *net.TCPConn, gate *capacity.Gate) *Conn {
	c := &Conn{TCPConn: tcp, gate: gate}
	c.prepare()
	return c
}

// Dial connects to a broker, with TLS unless config is nil. The dialer's timeout covers the handshake.
func Dial(ctx context.Context, dialer *net.Dialer, address string, config *tls.Config) (net.Conn, error) {
	if dialer.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialer.Timeout)
		defer cancel()
	}
	tcp, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := New(tcp.(*net.TCPConn), nil)
	if config == nil {
		return conn, nil
	}
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address) // the dialer has parsed it
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// Under returns the socket that a connection is or lies on, or nil.
func Under(conn net.Conn) *Conn {
	switch conn := conn.(type) {
	case *Conn:
		return conn
	case interface{ NetConn() net.Conn }:
		return Under(conn.NetConn())
	}
	return nil
}

// Gate returns the gate that the connection belongs to, or nil.
func (c *Conn) Gate() *capacity.Gate { return c.gate }

func (c *Conn) Read(into []byte) (int, error) {
	if reason := c.ended.Load(); reason != nil || len(into) == 0 {
		return 0, c.explain(nil)
	}
	return c.count(c.read(into, nil))
}

// Lender has a buffer to lend for a read.
type Lender interface {
	Lend() []byte
	// TakeBack is called when nothing could be read.
	TakeBack()
}

// ReadLent is Read into a buffer that is not held during the wait for data.
func (c *Conn) ReadLent(from Lender) (int, error) {
	if reason := c.ended.Load(); reason != nil {
		return 0, *reason
	}
	return c.count(c.read(nil, from))
}

func (c *Conn) Write(data []byte) (int, error) {
	n, err := c.write(data)
	if err != nil {
		err = c.explain(err)
	}
	return n, err
}

func (c *Conn) count(n int, err error) (int, error) {
	if c.moved.Add(int64(n)); err != nil {
		err = c.explain(err)
	}
	return n, err
}

// explain puts the gate's reason in the place of the error that it has caused.
func (c *Conn) explain(err error) error {
	if reason := c.ended.Load(); reason != nil {
		return *reason
	}
	return err
}

// Close may be called more than once.
func (c *Conn) Close() error {
	c.gate.Leave(c)
	return c.TCPConn.Close()
}

// Reset closes the connection as a server that is down would refuse it.
func (c *Conn) Reset() {
	_ = c.SetLinger(0) // it may be closed already
	c.Close()
}

// InFrame gives the size of the frame in whose middle the peer is being waited for, or 0. It does nothing on a nil connection.
func (c *Conn) InFrame(size int) {
	if c != nil {
		c.unsent.Store(int64(size))
	}
}

// Holds gives the size of the reader's reservation, or 0. It does nothing on a nil connection.
func (c *Conn) Holds(size int) {
	if c != nil {
		c.reserved.Store(int64(size))
	}
}

// Waiting returns a context that also ends when the gate ends the connection's requests. The connection may be nil.
func (c *Conn) Waiting(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c != nil {
		c.interrupt.Store(&cancel)
		if reason := c.ended.Load(); reason != nil {
			cancel(*reason)
		}
	}
	return ctx, cancel
}

// Progress is for the gate.
func (c *Conn) Progress() capacity.Progress {
	p := capacity.Progress{Moved: c.moved.Load(), Owed: max(c.unsent.Load(), c.untaken.Load()), Reserved: c.reserved.Load()}
	// A write goes on only when much of the kernel's buffer is free, long after a slow peer has begun to take from it.
	if p.Owed > 0 {
		p.Moved -= c.queued()
	}
	return p
}

// HungUp reports whether the peer has closed its side, even with data left unread. A dismissal hides that.
func (c *Conn) HungUp() bool {
	return c.readClosed() && !errors.Is(c.explain(nil), capacity.ErrStopping)
}

// Evict is for the gate.
func (c *Conn) Evict(reason error) {
	c.end(reason)
	c.Reset()
}

// Dismiss is for the gate.
func (c *Conn) Dismiss(reason error) {
	if !c.kept.Load() && c.ended.Load() == nil {
		c.end(reason)
		_ = c.CloseRead() // wakes a blocked read, unless it is closed already
	}
}

func (c *Conn) end(reason error) {
	c.ended.Store(&reason)
	if cancel := c.interrupt.Load(); cancel != nil {
		(*cancel)(reason)
	}
}

// Keep exempts the connection from being dismissed, for a protocol that has its own way to end requests.
func (c *Conn) Keep() { c.kept.Store(true) }

// CloseWrite ends the sending half of a connection, with or without TLS.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
