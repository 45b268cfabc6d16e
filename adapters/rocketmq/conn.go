package rocketmq

import (
	"context"
	"crypto/x509"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/work"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// conn is one client connection, with its broker connection once it needs one.
//
// Lock order: dialing, membership or renewing (in that order), a link's lock, then mu.
// Nothing is written or asked while mu is held.
type conn struct {
	server   *Server
	socket   *socket.Conn
	endpoint *endpoint
	slot     int
	// origin is all that is known before a login.
	origin      gateway.Caller
	certificate *x509.Certificate
	client      *link

	dialing sync.Mutex
	// away is to the target's broker of the same name.
	broker, away atomic.Pointer[upstream]

	// session is nil before the login. It is replaced, never changed.
	session  atomic.Pointer[session]
	renewing sync.Mutex
	// disconnect gives up the connection's place in the quotas.
	disconnect func()

	// ctx ends with the connection, and its cause is the reason. reading ends when no more requests will come.
	ctx, reading context.Context
	fail         context.CancelCauseFunc
	crew         *work.Crew
	held         atomic.Int32
	// unanswered counts the sends that the broker has yet to answer.
	unanswered atomic.Int64

	// Only the request goroutine uses these.
	permits permits
	signed  signedParts

	membership membership
	fence      fence
	pops       pops
	// followed is the routes that the connection has last acted on, and following is set meanwhile.
	followed  atomic.Pointer[gateway.Routes]
	following atomic.Bool

	mu sync.Mutex
	// awaited holds the requests that the broker has yet to answer, and asked those that the client has.
	awaited map[int32]expectation
	asked   map[int32]*upstream
}

// serve runs one client connection to its end.
func (s *Server) serve(client *socket.Conn, e *endpoint, slot int) {
	keepReading := context.AfterFunc(s.ctx, func() { _ = client.CloseRead() }) // wakes a blocked read
	defer keepReading()
	peer, first, err := s.greet(client, e)
	c := &conn{
		server: s, socket: client, endpoint: e, slot: slot, certificate: peer.Certificate, disconnect: func() {},
		origin: gateway.Caller{
			Principal: gateway.Anonymous(), Origin: gateway.OriginClient,
			Client: gateway.Client{Address: peer.Address.String(), Listener: e.Name, TLS: e.TLS != nil},
		},
	}
	switch {
	case err != nil:
		c.report(err)
	case first.startsWith(http2Start):
		keepReading()
		client.Keep()
		c.report(ending.Guarded(func() error { return c.serveGRPC(first) }))
	default:
		c.serveRemoting(first)
	}
}

func (c *conn) serveRemoting(first *opening) {
	defer first.Close()
	c.ctx, c.fail = context.WithCancelCause(context.Background())
	c.client, c.crew = newLink(first.Conn, nil), work.NewCrew(c.ctx, c.fail, c.server.limits.tasks)
	defer context.AfterFunc(c.ctx, func() { c.socket.Close() })()
	var stopReading context.CancelFunc
	c.reading, stopReading = context.WithCancel(c.ctx)
	defer context.AfterFunc(c.server.ctx, stopReading)()

	forget := c.server.conns.Add(c)
	err := ending.Guarded(func() error { return c.readRequests(first) })
	forget()
	stopReading()
	if cause := context.Cause(c.ctx); cause != nil {
		err = cause
	} else if c.server.ctx.Err() != nil {
		err = ending.ErrShutdown
	}
	defer c.end()
	c.report(err)
	c.hangUp()
}

func (c *conn) report(err error) {
	caller := &c.origin
	if s := c.session.Load(); s != nil {
		caller = &s.caller
	}
	ending.Report(c.server.options.Logger, c.server.metrics, caller.Principal.Name, caller.Client, err)
}

// hangUp finishes the tasks, such as a last commit, and lets the broker answer
// the sends that it has, so that a client does not send them again.
func (c *conn) hangUp() {
	limit := time.AfterFunc(c.server.limits.farewell, func() { c.fail(ending.ErrShutdown) })
	defer limit.Stop()
	for (c.crew.Tasks() > 0 || c.unanswered.Load() > 0) && wait.Sleep(c.ctx, 5*time.Millisecond) {
		continue
	}
	// Closing with responses unread would reset the connection, and the broker would lose the last one-way requests.
	if away := c.away.Load(); away != nil {
		away.out.finish()
	}
	if broker := c.broker.Load(); broker != nil {
		if socket.CloseWrite(broker.conn) == nil {
			<-c.ctx.Done()
		}
	}
}

// end gives up all that the connection holds.
func (c *conn) end() {
	c.fail(ending.ErrShutdown)
	c.crew.Wait()
	c.landAll()
	c.leave(func(memberKey) bool { return true })
	c.disconnect()
}
