package grpcfront

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/grpcfront/h2"
	"topicgate/gateway"
)

const (
	// A connection reads so many requests at once, and holds so many bytes of those that it has read.
	readsAtOnce = 8
	heldBytes   = 64 << 20
	// maxHandlers leaves room for those of calls that were reset. Past it, the client is not read.
	maxHandlers = 2 * maxCalls
)

// conn is a client's connection. Serve's goroutine reads it, and each link has one that reads the proxy.
type conn struct {
	h2     *h2.Conn
	front  *Front
	client gateway.Client
	// certified is the login of the client's certificate, or nil.
	certified  *gateway.Login
	advertised string
	endpoints  message

	reading, held *semaphore.Weighted
	handlers      chan struct{}
	loggedIn      atomic.Bool
	ctx           context.Context
	end           context.CancelCauseFunc
	// working counts the goroutines beside Serve's. None starts once ctx has ended.
	spawning sync.Mutex
	working  sync.WaitGroup
	// reviews counts those that are due.
	reviews atomic.Int64

	memo memo
	// unflushed has the links on which the direct path has queued calls. Only Serve's goroutine uses it.
	unflushed []*link
	linking   sync.Mutex
	links     map[*proxy]*link

	mu sync.Mutex
	// sessions is nil once the connection has ended.
	sessions map[sessionKey]*session
}

// Serve speaks HTTP/2 on a connection, of which head has been read, and returns why it ended.
// Advertised is the HOST:PORT that routes name, and certified the login of the client's certificate, or nil.
func (f *Front) Serve(socket net.Conn, head []byte, client gateway.Client, advertised string, certified *gateway.Login) error {
	defer socket.Close()
	endpoints, err := endpointsOf(advertised)
	if err != nil {
		return ending.Handshake.Wrap(err)
	}
	c := &conn{
		front: f, client: client, certified: certified, advertised: advertised, endpoints: endpoints,
		reading: semaphore.NewWeighted(readsAtOnce), held: semaphore.NewWeighted(heldBytes), handlers: make(chan struct{}, maxHandlers),
		links: map[*proxy]*link{}, sessions: map[sessionKey]*session{},
	}
	options := h2.Options{Limits: clientLimits, Accept: c.accept, BeforeRead: c.flushLinks, Head: head}
	options.MessageBytes = f.options.MaxRequestBytes
	socket.SetDeadline(time.Time{})
	c.h2 = h2.New(socket, options)
	c.ctx, c.end = context.WithCancelCause(context.Background())
	context.AfterFunc(c.ctx, func() { c.h2.Close(context.Cause(c.ctx)) })
	if !f.track(c) {
		c.end(ending.ErrShutdown)
		return ending.ErrShutdown
	}
	defer f.untrack(c)
	defer time.AfterFunc(loginLimit, func() {
		if f.options.Logins == gateway.LoginsGateway && !c.loggedIn.Load() {
			c.end(ending.Login.Errorf("no login within the time limit"))
		}
	}).Stop()

	err = ending.Guarded(c.read)
	c.spawning.Lock()
	c.end(err)
	c.spawning.Unlock()
	c.closeSessions()
	c.working.Wait()
	return context.Cause(c.ctx)
}

// read serves the client's frames until the connection ends, and says why.
func (c *conn) read() error {
	err := c.h2.Handshake()
	if err == nil {
		err = c.h2.Serve()
	}
	_, violated := errors.AsType[*h2.Violation](err)
	switch {
	case violated:
		return ending.Malformed.Wrap(err)
	case c.front.draining.Err() != nil:
		return ending.ErrShutdown
	case errors.Is(err, h2.ErrDrained):
		return ending.Idle.Wrap(err)
	}
	return ending.Client.Wrap(err)
}

func (c *conn) flushLinks() {
	for _, l := range c.unflushed {
		l.conn.Flush()
	}
	clear(c.unflushed)
	c.unflushed = c.unflushed[:0]
}

// spawn runs work beside the relay, unless the connection has ended. A panic ends it.
func (c *conn) spawn(work func()) {
	c.spawning.Lock()
	defer c.spawning.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	c.working.Go(func() { ending.Guard(work, c.end) })
}

// reviewSoon has a review begin after now, and never two at once.
func (c *conn) reviewSoon() {
	if c.reviews.Add(1) > 1 {
		return
	}
	c.spawn(func() {
		for due := c.reviews.Load(); due > 0; due = c.reviews.Add(-due) {
			c.review()
		}
	})
}

func endpointsOf(address string) (message, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("the advertised address %q is not HOST:PORT", address)
	}
	scheme := int64(schemeDomain)
	if ip, err := netip.ParseAddr(host); ip.Is4() {
		scheme = schemeIPv4
	} else if err == nil {
		scheme = schemeIPv6
	}
	return message{}.addInt(endpointsScheme, scheme).add(endpointsAddresses, message{}.addText(addressHost, host).addInt(addressPort, int64(port))), nil
}
