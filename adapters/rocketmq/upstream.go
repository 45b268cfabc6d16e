package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/adapters/rocketmq/internal/wire"
)

// upstream is a client's own connection to a broker, which ties a group's members to their connections.
type upstream struct {
	*link
	side *sides.Side
	// out is nil at home.
	out *outbox
	// address is nil until the broker has been reached.
	address atomic.Pointer[string]
	// host stands for the broker in what it sends.
	host host
}

// expectation says what becomes of a response. The zero value relays it.
type expectation struct {
	// edit prepares the response for the client. A refusal takes its place.
	edit   func(c *conn, expect expectation, response *wire.Command) error
	permit *permit
	// write marks a send, and silent a response that the client does not wait for.
	write, silent bool
	// via is set when the request is forwarded.
	via    *upstream
	flight *flight
	// own takes a response that the gateway wants for itself.
	own chan *wire.Command
}

// dial returns the connection to a backend's broker, and makes it at the first request that is allowed.
func (c *conn) dial(side *sides.Side) (*upstream, error) {
	if side != c.server.sides.Home {
		return c.dialAway(), nil
	}
	if broker := c.broker.Load(); broker != nil {
		return broker, nil
	}
	c.dialing.Lock()
	defer c.dialing.Unlock()
	if broker := c.broker.Load(); broker != nil {
		return broker, nil
	}
	s := c.server
	ctx, cancel := context.WithTimeout(c.ctx, s.limits.dial)
	defer cancel()
	target, masterSlot, known := s.brokers.at(c.slot)
	if !known || target.Address == "" {
		s.brokers.survey(ctx)
		if target, masterSlot, known = s.brokers.at(c.slot); !known {
			return nil, guard.Unavailable(errors.New("no broker has this port"))
		}
	}
	if target.Address == "" {
		return nil, errOnlyAway
	}
	conn, err := side.Dial(ctx, target.Address)
	if err != nil {
		s.options.Logger.Debug("cannot connect to a broker", "broker", target.ID, "error", err)
		return nil, guard.Unavailable(err)
	}
	context.AfterFunc(c.ctx, func() { conn.Close() })
	// Messages are sent back to the master, also when a slave delivered them.
	broker := &upstream{link: newLink(conn, wire.NewSigner(side.Account)), side: side, host: c.endpoint.storeHost(masterSlot, c.socket)}
	broker.address.Store(&target.Address)
	c.broker.Store(broker)
	c.crew.Go(func() error { return c.readResponses(broker, conn) })
	return broker, nil
}

var errOnlyAway = guard.Unavailable(errors.New("only the target has a broker for this port"))

// forward queues a request that is about no topic. The caller flushes.
func (c *conn) forward(request *wire.Command, expect expectation) error {
	err := c.forwardTo(c.server.sides.Home, request, expect)
	if away := c.server.sides.Away; away != nil && errors.Is(err, errOnlyAway) {
		return c.forwardTo(away, request, expect)
	}
	return err
}

// forwardTo queues a request for a backend's broker. The caller flushes.
func (c *conn) forwardTo(side *sides.Side, request *wire.Command, expect expectation) error {
	broker, err := c.dial(side)
	if err != nil {
		return err
	}
	if expect.via = broker; !request.IsOneway() {
		if err := c.expect(request.Opaque, expect); err != nil {
			return err
		}
	}
	return ending.OfBroker(broker.queue(request))
}

func (c *conn) expect(opaque int32, expect expectation) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// One request's response would pass as the other's.
	if _, taken := c.awaited[opaque]; taken {
		return ending.Malformed.Errorf("two requests in flight have the number %d", opaque)
	}
	if limit := c.server.limits.inFlight; len(c.awaited) >= limit {
		return &denial{wire.SystemBusy, fmt.Sprintf("the connection has %d requests in flight, which is the limit", limit)}
	}
	if out := expect.via.out; out != nil && out.ctx.Err() != nil {
		return errAwayLost
	}
	if c.awaited == nil {
		c.awaited = map[int32]expectation{}
	}
	if c.awaited[opaque] = expect; expect.write {
		c.unanswered.Add(1)
	}
	return nil
}

func (c *conn) flushRequests() error {
	if away := c.away.Load(); away != nil {
		_ = away.flush() // an outbox takes anything
	}
	if broker := c.broker.Load(); broker != nil {
		return ending.OfBroker(broker.flush())
	}
	return nil
}

// ask returns the broker's response. The request borrows the number of the client's, which is free until that is forwarded.
func (c *conn) ask(ctx context.Context, side *sides.Side, request *wire.Command, opaque int32) (*wire.Command, error) {
	own := make(chan *wire.Command, 1)
	request.Opaque = opaque
	if err := c.forwardTo(side, request, expectation{own: own}); err != nil {
		return nil, err
	}
	if err := c.flushRequests(); err != nil {
		return nil, err
	}
	select {
	case response := <-own:
		if response.Code != wire.Success {
			return nil, &denial{response.Code, string(response.Remark)}
		}
		return response, nil
	case <-ctx.Done():
		return nil, guard.Unavailable(ctx.Err())
	}
}
