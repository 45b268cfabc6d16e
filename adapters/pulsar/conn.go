package pulsar

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/listen"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/work"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// conn is one client connection with its broker connection.
//
// Lock order: a link's lock, then mu. Nothing is written or asked while mu is held.
type conn struct {
	server *Server
	socket *socket.Conn
	client *link
	// broker is the one that the client asked for, and hello what every broker is told of the client.
	broker *upstream
	hello  hello
	// queued is the upstream that the request goroutine last queued a frame for.
	queued     *upstream
	everRouted atomic.Bool
	// disconnect is set once the connection counts against the quotas.
	disconnect func()
	// session is replaced, never changed.
	session atomic.Pointer[session]

	// ctx ends with the connection, and its cause is the reason.
	ctx  context.Context
	fail context.CancelCauseFunc
	crew *work.Crew

	// throttledUntil is the end of the latest pause, in Unix nanoseconds.
	throttledUntil atomic.Int64
	// unreceipted counts the sends that the broker has yet to answer.
	unreceipted atomic.Int64
	upkeep      upkeep

	mu sync.Mutex
	// members holds producers and consumers by role and id.
	members map[memberKey]*member
	// awaited holds the requests whose response the gateway wants for itself.
	awaited  map[uint64]func(wire.Command)
	lastID   uint64
	watchers map[uint64]*watcher
	extras   map[extraKey]*extra
	// copied is the size of the sends that are kept for shadowing.
	copied int
}

// serve runs one client connection to its end.
func (s *Server) serve(client *socket.Conn, from gateway.Listener) {
	c := &conn{server: s, socket: client, lastID: firstOwnID}
	c.ctx, c.fail = context.WithCancelCause(context.Background())
	defer c.fail(nil)
	c.crew = work.NewCrew(c.ctx, c.fail, s.limits.tasks)
	defer context.AfterFunc(s.ctx, func() { _ = client.CloseRead() })() // wakes a blocked read
	connectBy := time.Now().Add(s.limits.handshake)
	peer, err := listen.Greet(s.ctx, client, listen.Options{TLS: from.TLS, ProxyFrom: from.ProxyFrom}, connectBy)
	c.session.Store(&session{caller: gateway.Caller{
		Principal: gateway.Anonymous(), Origin: gateway.OriginClient,
		Client: gateway.Client{Address: peer.Address.String(), Listener: from.Name, TLS: from.TLS != nil},
	}})
	if err != nil {
		c.report(ending.Handshake.Wrap(err))
		return
	}
	defer peer.Conn.Close()
	defer context.AfterFunc(c.ctx, func() { client.Close() })()
	c.client = newLink(peer.Conn, s.limits.connectBytes, s.limits.stall)
	c.client.in.Deadline = connectBy
	c.client.in.Within(c.ctx, s.options.Gate.Memory())
	defer c.client.in.Release()

	defer func() {
		if c.disconnect != nil {
			c.disconnect()
		}
	}()
	if err := ending.Guarded(func() error { return c.connect(peer.Certificate) }); err != nil {
		c.report(err)
		return
	}
	c.crew.Go(func() error { return c.readResponses(c.broker) })
	forget := s.conns.Add(c)
	err = ending.Guarded(c.readRequests)
	forget()
	if cause := context.Cause(c.ctx); cause != nil {
		err = cause
	}
	c.report(err)
	c.hangUp()
}

func (c *conn) report(err error) {
	caller := c.caller()
	ending.Report(c.server.options.Logger, c.server.metrics, caller.Principal.Name, caller.Client, err)
}

// hangUp lets the broker answer the sends that it has, so that a client does not send them again.
func (c *conn) hangUp() {
	limit := time.AfterFunc(c.server.limits.farewell, func() { c.fail(ending.ErrShutdown) })
	defer limit.Stop()
	if c.flushQueued() == nil && c.broker.flush() == nil {
		for c.unreceipted.Load() > 0 && wait.Sleep(c.ctx, 10*time.Millisecond) {
			continue
		}
		// Closing with responses unread would reset the connection, and the broker would lose the last acknowledgements.
		for _, up := range append(c.extraUpstreams(), c.broker) {
			if socket.CloseWrite(up.conn) == nil {
				select {
				case <-up.gone:
				case <-c.ctx.Done():
				}
			}
		}
	}
	c.fail(ending.ErrShutdown)
	c.crew.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		c.release(m)
	}
}

// toClient sends nothing once the connection has failed, since the failure may have cut the answer short.
func (c *conn) toClient(kind wire.Type, body wire.Message) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return ending.Client.Wrap(c.client.send(wire.Frame(kind, body)))
}
