package rocketmq

import (
	"bytes"
	"errors"
	"net"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/scrub"
	"topicgate/adapters/internal/stream"
	"topicgate/adapters/rocketmq/internal/wire"
)

// readResponses serves a broker's frames until the connection ends, and says why.
func (c *conn) readResponses(broker *upstream, conn net.Conn) error {
	in := stream.NewReader(conn, c.server.limits.responseBytes, c.server.limits.silence)
	in.Within(c.ctx, c.server.options.Gate.Memory())
	defer in.Release()
	// What is queued lies in the reader's buffer.
	defer func() { _ = c.client.flush() }()
	var response wire.Command
	var writes int64
	defer func() { c.unanswered.Add(-writes) }()
	for {
		frame, err := in.Next()
		if err == nil {
			err = response.Parse(frame)
		}
		if err != nil {
			return ending.OfBroker(err)
		}
		if !response.IsResponse() {
			err = c.askClient(broker, &response)
		} else if expect, awaited := c.take(broker, response.Opaque); awaited {
			err = c.relay(broker, expect, &response)
			if expect.flight.land(); expect.write {
				writes++
			}
		}
		if err != nil {
			return err
		}
		if in.Ready() {
			continue
		}
		if err := c.client.flush(); err != nil {
			return ending.Client.Wrap(err)
		}
		c.unanswered.Add(-writes)
		writes = 0
		response.Forget()
	}
}

func (c *conn) take(from *upstream, opaque int32) (expect expectation, awaited bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if expect = c.awaited[opaque]; expect.via != from {
		return expectation{}, false
	}
	delete(c.awaited, opaque)
	return expect, true
}

func (c *conn) relay(broker *upstream, expect expectation, response *wire.Command) error {
	if bytes.ContainsAny(response.Remark, ".:[") {
		name, _, _ := net.SplitHostPort(*broker.address.Load())
		response.Remark = bytes.ReplaceAll([]byte(scrub.Addresses(string(response.Remark))), []byte("["+name+"]"), []byte("[(a broker)]"))
		response.Changed()
	}
	if expect.own != nil {
		expect.own <- response.Clone()
		return nil
	}
	if expect.edit != nil {
		if err := expect.edit(c, expect, response); err != nil {
			if errors.Is(err, errAnswered) {
				return nil
			}
			denied := denialOf(err)
			if denied == nil {
				return err
			}
			response = response.Reply(denied.code, denied.remark)
		}
	}
	if expect.silent {
		return nil
	}
	return ending.Client.Wrap(c.client.queue(response))
}
