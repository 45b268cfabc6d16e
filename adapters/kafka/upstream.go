package kafka

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/stream"
	"topicgate/adapters/kafka/internal/wire"
	"topicgate/gateway"
)

const (
	// maxInFlight bounds a connection's unanswered requests; further ones wait. Clients use 5.
	maxInFlight = 64
	// abandonAfter is how often a long wait on the broker checks that the client is still there.
	abandonAfter = 30 * time.Second
)

// upstream is the broker connection of one client connection.
type upstream struct {
	conn net.Conn
	out  *stream.Writer
	// done closes when the response goroutine has ended.
	done chan struct{}
	// renewAt, unless zero, is when the gateway must log in again.
	renewAt time.Time
	// versions is what this broker offers, once something has needed to know.
	versions *kmsg.ApiVersionsResponse
}

// pending is a request that the broker has yet to answer.
type pending struct {
	key, version   int16
	correlation    int32
	throttleMillis int32
	session        *session
	// into receives the response of an exchange. When it is nil, the response is relayed.
	into kmsg.Response
	// pinned is set for a relayed write on an instance that has routes, and copies for one that is shadowed.
	pinned *placement
	copies []shadowCopy
}

// ready makes sure of a broker connection that is logged in and will stay so.
func (c *conn) ready() error {
	switch {
	case c.upstream == nil:
		return c.connect()
	case !c.upstream.renewAt.IsZero() && time.Now().After(c.upstream.renewAt):
		return c.loginUpstream()
	}
	return nil
}

func (c *conn) connect() error {
	var conn net.Conn
	err := fmt.Errorf("broker %d is not in the cluster", c.node)
	for _, address := range c.server.brokers.candidates(c.server.ctx, c.side, c.node) {
		if conn, err = c.side.cluster.Dial(c.server.ctx, address); err == nil {
			break
		}
	}
	if err != nil {
		return ending.Backend.Wrap(err)
	}
	context.AfterFunc(c.ctx, func() { conn.Close() })
	c.upstream = &upstream{conn: conn, out: stream.NewWriter(conn), done: make(chan struct{})}
	c.pending, c.drained = make(chan pending, maxInFlight), make(chan struct{}, 1)
	go c.readResponses(c.upstream)
	if c.login.done {
		c.in.Deadline = time.Time{} // the broker closes an idle connection
	}
	if c.side.account == nil || c.server.options.Logins == gateway.LoginsPassthrough {
		return nil
	}
	return c.loginUpstream()
}

// queue adds a frame to the next write. The broker answers it unless expect is nil.
func (c *conn) queue(frame []byte, expect *pending) error {
	if expect != nil {
		if len(c.pending) == cap(c.pending) {
			if err := c.drain(); err != nil {
				if expect.pinned != nil {
					c.unpin(expect.pinned.routes)
				}
				return err
			}
		}
		c.unanswered.Add(1)
		c.pending <- *expect // only this goroutine sends, so there is room
	}
	if err := c.upstream.out.Queue(frame); err != nil {
		return ending.OfBroker(err)
	}
	return nil
}

func (c *conn) flush() error {
	if c.upstream == nil {
		return nil
	}
	if err := c.upstream.out.Flush(); err != nil {
		return ending.OfBroker(err)
	}
	c.unpinFlushed()
	return nil
}

// drain returns once every request so far has been answered, so that a response of our own keeps its place.
func (c *conn) drain() error {
	if err := c.flush(); err != nil || c.unanswered.Load() == 0 {
		return err
	}
	check := time.NewTicker(abandonAfter)
	defer check.Stop()
	for c.unanswered.Load() > 0 {
		select {
		case <-c.drained:
		case <-c.ctx.Done():
			// A broker that refuses a login answers and hangs up at once. The answer still counts.
			if <-c.upstream.done; c.unanswered.Load() > 0 {
				return context.Cause(c.ctx)
			}
		case <-check.C:
			// Stopping closes the socket for reading, which looks like a client that left.
			if c.server.ctx.Err() == nil && c.socket.HungUp() {
				c.fail(ending.Client.Errorf("the client left while the broker had not answered"))
			}
		}
	}
	return nil
}

// roundTrip sends a request to the connection's broker as it is, and waits for its response.
func (c *conn) roundTrip(request kmsg.Request) (kmsg.Response, error) {
	if err := c.ready(); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	expect := pending{key: request.Key(), version: request.GetVersion(), into: response}
	if err := c.queue(wire.EncodeRequest(request, expect.correlation, c.session.client.ID), &expect); err != nil {
		return nil, err
	}
	return response, c.drain()
}

// forward is exchange for a handler that knows the response's type.
func forward[Response kmsg.Response](c *conn, request kmsg.Request) (Response, error) {
	response, err := c.exchange(request)
	typed, _ := response.(Response)
	return typed, err
}

// merge forwards a request if it has entries left, and else starts an empty
// response. Either way, finish then adds the refused entries and filters the rest.
func merge[Response kmsg.Response](c *conn, request kmsg.Request, entries int, finish func(Response)) (kmsg.Response, error) {
	response := request.ResponseKind()
	if entries > 0 {
		var err error
		if response, err = c.exchange(request); err != nil {
			return nil, err
		}
	}
	finish(response.(Response))
	return response, nil
}

// Request sends a request of the gateway's own making over the client's
// connection, at the highest version that both ends know.
func (c *conn) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	c.exchanging.Lock()
	defer c.exchanging.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A response that comes late would be taken for the next one's.
	defer context.AfterFunc(ctx, func() { c.fail(ending.Backend.Errorf("the broker did not answer in time")) })()
	if err := c.setHighestVersion(request); err != nil {
		return nil, err
	}
	return c.roundTrip(request)
}

func (c *conn) setHighestVersion(request kmsg.Request) error {
	if c.upstream == nil || c.upstream.versions == nil {
		versions, err := forward[*kmsg.ApiVersionsResponse](c, kmsg.NewPtrApiVersionsRequest())
		if err != nil {
			return err
		}
		c.upstream.versions = versions
	}
	for _, offer := range c.upstream.versions.ApiKeys {
		if offer.ApiKey == request.Key() {
			request.SetVersion(min(offer.MaxVersion, c.server.apis[offer.ApiKey].max))
			return nil
		}
	}
	return ending.Backend.Errorf("the broker does not offer %s", kmsg.NameForKey(request.Key()))
}
