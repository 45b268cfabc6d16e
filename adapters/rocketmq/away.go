package rocketmq

import (
	"bytes"
	"context"
	"errors"
	"net"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/wire"
)

// A client's connection also has one to the target's broker of the same name, once it needs that. The target's troubles
// must not reach topics that are at home. So it is dialled and written to in the background, and fails only its own requests.

// outboxWrites is how many writes may wait for the target before the client has to.
const outboxWrites = 16

// outbox is the writing side of a connection that may not be there yet. What is written after its end is dropped.
type outbox struct {
	// Conn is nil: a link uses no more than what is here.
	net.Conn
	ctx    context.Context
	end    context.CancelCauseFunc
	writes chan []byte
}

func (o *outbox) Write(data []byte) (int, error) {
	if o.ctx.Err() == nil {
		select {
		case o.writes <- bytes.Clone(data):
		case <-o.ctx.Done():
		}
	}
	return len(data), nil
}

func (o *outbox) SetWriteDeadline(time.Time) error { return nil }

// finish returns once the broker has read all, and hung up.
func (o *outbox) finish() {
	_, _ = o.Write(nil)
	<-o.ctx.Done()
}

func (o *outbox) copyTo(conn net.Conn, stall time.Duration) (err error) {
	for err == nil {
		select {
		case data := <-o.writes:
			if data == nil {
				err = socket.CloseWrite(conn)
				continue
			}
			conn.SetWriteDeadline(time.Now().Add(stall))
			_, err = conn.Write(data)
		case <-o.ctx.Done():
			return nil
		}
	}
	return err
}

// dialAway returns the connection to the target's broker, which first hears of the client's groups.
func (c *conn) dialAway() *upstream {
	if broker := c.away.Load(); broker != nil {
		return broker
	}
	c.membership.mu.Lock()
	defer c.membership.mu.Unlock()
	if broker := c.away.Load(); broker != nil {
		return broker
	}
	s, out := c.server, &outbox{writes: make(chan []byte, outboxWrites)}
	out.ctx, out.end = context.WithCancelCause(c.ctx)
	_, masterSlot, _ := s.brokers.at(c.slot)
	broker := &upstream{link: newLink(out, wire.NewSigner(s.sides.Away.Account)), side: s.sides.Away, out: out, host: c.endpoint.storeHost(masterSlot, c.socket)}
	broker.host.mark = awayMark
	c.introduce(broker)
	c.away.Store(broker)
	c.crew.Go(func() error {
		out.end(c.serveAway(broker))
		s.options.Logger.Debug("a connection to the target ended", "error", context.Cause(out.ctx))
		return c.abandon(broker)
	})
	return broker
}

func (c *conn) serveAway(broker *upstream) error {
	s, out := c.server, broker.out
	ctx, cancel := context.WithTimeout(out.ctx, s.limits.dial)
	defer cancel()
	address := s.brokers.awayAt(c.slot)
	if address == "" {
		s.brokers.surveyAway(ctx)
		if address = s.brokers.awayAt(c.slot); address == "" {
			return errors.New("the target has no broker of this port's name")
		}
	}
	conn, err := broker.side.Dial(ctx, address)
	if err != nil {
		return err
	}
	context.AfterFunc(out.ctx, func() { conn.Close() })
	broker.address.Store(&address)
	c.crew.Go(func() error {
		out.end(out.copyTo(conn, s.limits.dial))
		return nil
	})
	return c.readResponses(broker, conn)
}

var errAwayLost = guard.Unavailable(errors.New("the connection to the target ended"))

// abandon refuses what a connection that has ended left unanswered.
func (c *conn) abandon(broker *upstream) (err error) {
	c.away.CompareAndSwap(broker, nil)
	left := map[int32]expectation{}
	c.mu.Lock()
	for opaque, expect := range c.awaited {
		if expect.via == broker {
			left[opaque] = expect
			delete(c.awaited, opaque)
		}
	}
	c.mu.Unlock()
	denied := denialOf(errAwayLost)
	for opaque, expect := range left {
		expect.flight.land()
		response := (&wire.Command{Opaque: opaque}).Reply(denied.code, denied.remark)
		if expect.own != nil {
			expect.own <- response
		} else if !expect.silent && err == nil {
			err = ending.Client.Wrap(c.client.send(response))
		}
		if expect.write {
			c.unanswered.Add(-1)
		}
	}
	return err
}
