package rocketmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/names"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	// retryTopic is the property that holds the first topic of a message that was sent back.
	retryTopic = "RETRY_TOPIC"
	// formerTopic takes its place in a message that a producer passes on. It has the same length.
	formerTopic = "FIRST_TOPIC"
	// popReceipt is the property that a broker adds to a message that it pops from a retry topic.
	popReceipt = "POP_CK"
)

// pull relays a request for messages, in pull or pop mode.
func (c *conn) pull(s *session, request *wire.Command) error {
	if request.IsOneway() {
		return nil // a broker may answer all the same, and nothing would say how to treat that
	}
	p, err := c.mayRead(s, request.Get(topicField), request.Get(groupField))
	if err != nil {
		return err
	}
	if p.flow.Owed() < traffic.MinPause {
		return c.read(p, request)
	}
	request.Body = nil
	held := request.Clone()
	if c.beside(func() error { return errors.Join(c.settle(held, c.hold(p, held)), c.flushRequests()) }) != nil {
		return guard.OverRate(p.flow.Owed())
	}
	return nil
}

// beside has a pull wait beside the relay, if there is room.
func (c *conn) beside(wait func() error) error {
	if limit := c.server.limits.held; c.held.Add(1) > limit {
		c.held.Add(-1)
		return &denial{wire.FlowControl, fmt.Sprintf("the connection has %d pulls that wait, which is the limit", limit)}
	}
	c.crew.Go(func() error {
		defer c.held.Add(-1)
		return wait()
	})
	return nil
}

// hold forwards a pull once a rate allows it. To the client, that is a long poll like any other.
func (c *conn) hold(p *permit, request *wire.Command) error {
	for left := c.server.limits.pullPause; ; {
		pause := p.flow.Owed()
		switch {
		case pause < traffic.MinPause:
			return c.read(p, request)
		case left <= 0:
			return guard.OverRate(pause)
		}
		pause = min(pause, left)
		if left -= pause; !wait.Sleep(c.reading, pause) {
			return nil
		}
		c.server.metrics.Throttled.Add(pause.Seconds())
	}
}

// mayRead checks a consumer, from the connection's cache where it can.
func (c *conn) mayRead(s *session, topic, group []byte) (*permit, error) {
	if p := c.permitsOf(s)[permitKey{topic: string(topic), group: string(group)}]; p != nil {
		return p, nil
	}
	key := permitKey{topic: string(topic), group: string(group)}
	if refusal := c.server.guard.Read(c.ctx, &s.caller, key.topic, key.group); refusal != nil {
		return nil, refusal
	}
	return c.admit(s, key, memberKey{gateway.RoleConsumer, key.topic, key.group})
}

// deliver relays messages if the right to them still stands, since a pull may have been parked for long.
// A refused message is not lost: the group's offset stays before it, or it becomes visible again.
func (c *conn) deliver(expect expectation, response *wire.Command) error {
	p := expect.permit
	if len(response.Body) == 0 {
		return nil
	}
	s, err := c.standing()
	if err != nil {
		return err
	}
	flow := p.flow
	if s != p.session {
		if refusal := c.server.guard.Read(c.ctx, &s.caller, p.topic, p.group); refusal != nil {
			return refusal
		}
		flow = c.server.governor.Flow(c.ctx, &s.caller, gateway.RoleConsumer, p.topic)
	}
	popped := len(response.Get("popTime")) > 0
	c.notePop(p.topic, p.group, expect.via, response)
	count, err := expect.via.host.inMessages(response, func(m wire.Stored) (bool, error) {
		if f := expect.flight; f != nil {
			m.AddToQueueOffset(f.place.Era.Shown(0))
		}
		// Popping topic b in group a also drains the retry topic of group a_b, whose messages are relabelled as b's.
		if popped && m.Properties.Get(popReceipt) != nil {
			if origin := m.Properties.Get(retryTopic); origin != nil {
				return true, refused(c.server.guard.Origin(c.ctx, &s.caller, string(origin)))
			}
		}
		if bytes.HasPrefix(m.Topic, []byte(names.RetryPrefix)) && m.Properties.Get(retryTopic) == nil {
			if origin, _ := names.PopRetry(string(m.Topic), p.group); origin == p.topic {
				return true, nil
			}
		}
		return true, refused(c.mayReadOrigin(c.ctx, s, m))
	})
	if err != nil {
		return err
	}
	c.server.metrics.Fetched.Add(float64(len(response.Body)))
	flow.Spend(int64(len(response.Body)), count)
	return nil
}

// mayReadOrigin checks the topic that a message in a retry or dead-letter topic came from.
func (c *conn) mayReadOrigin(ctx context.Context, s *session, m wire.Stored) *gateway.Refusal {
	if !bytes.HasPrefix(m.Topic, []byte(names.RetryPrefix)) && !bytes.HasPrefix(m.Topic, []byte(names.DeadLetterPrefix)) {
		return nil
	}
	origin := m.Properties.Get(retryTopic)
	if origin == nil {
		origin = m.Topic
	}
	return c.server.guard.Origin(ctx, &s.caller, string(origin))
}

// ack relays an acknowledgement or a change of invisibility, which may name the group's retry topic in pop mode.
func (c *conn) ack(s *session, request *wire.Command) error {
	topic, group := request.Text(topicField), request.Text(groupField)
	if origin, retried := names.PopRetry(topic, group); retried {
		topic = origin
	}
	if refusal := c.server.guard.Read(c.ctx, &s.caller, topic, group); refusal != nil {
		return refusal
	}
	// The receipt is the pop's first offset, its time, and more.
	_, rest, _ := strings.Cut(request.Text("extraInfo"), " ")
	popTime, _, _ := strings.Cut(rest, " ")
	return c.acknowledge(receipt{topic, group, popTime}, request)
}

// query relays a search by key.
func (c *conn) query(s *session, request *wire.Command) error {
	topic := request.Text(topicField)
	if refusal := c.server.guard.Topic(c.ctx, &s.caller, gateway.OpRead, topic); refusal != nil || request.IsOneway() {
		return refused(refusal)
	}
	flow := c.server.governor.Flow(c.ctx, &s.caller, gateway.RoleConsumer, topic)
	if pause := flow.Owed(); pause > c.server.limits.sendPause {
		return guard.OverRate(pause)
	}
	place, err := c.placeOf(topic, "")
	if err != nil {
		return err
	}
	return c.forwardTo(place.Side, request, expectation{edit: func(c *conn, expect expectation, response *wire.Command) error {
		// A broker's index goes by a hash of topic and key, and returns other topics' messages that share it.
		count, err := expect.via.host.inMessages(response, func(m wire.Stored) (bool, error) {
			return string(m.Topic) == topic && c.mayReadOrigin(c.ctx, s, m) == nil, nil
		})
		if err == nil && count == 0 && response.Code == wire.Success {
			return &denial{wire.QueryNotFound, "no message has that key"}
		}
		flow.Spend(int64(len(response.Body)), count)
		return err
	}})
}
