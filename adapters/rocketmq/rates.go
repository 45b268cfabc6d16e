package rocketmq

import (
	"context"
	"time"

	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

// awaitRate stops reading until a rate allows the send. A wait that the
// client would not sit out is refused instead, before the message is stored.
func (c *conn) awaitRate(request *wire.Command, p *permit) error {
	pause := p.flow.Owed()
	switch {
	case pause < traffic.MinPause:
		return nil
	case pause > c.server.limits.sendPause && !request.IsOneway():
		return guard.OverRate(pause)
	}
	if err := c.flushRequests(); err != nil {
		return err
	}
	return c.server.metrics.Pause(c.server.ctx, c.ctx, pause, func() (time.Duration, error) {
		return c.server.governor.Flow(c.ctx, &p.session.caller, gateway.RoleProducer, p.topic).Owed(), nil
	})
}

// charge spends a rate on one message that is not part of a stream, or refuses it while the debt is long.
func (c *conn) charge(ctx context.Context, s *session, role gateway.Role, topic string, size int) error {
	flow := c.server.governor.Flow(ctx, &s.caller, role, topic)
	if pause := flow.Owed(); pause > c.server.limits.sendPause {
		return guard.OverRate(pause)
	}
	flow.Spend(int64(size), 1)
	return nil
}
