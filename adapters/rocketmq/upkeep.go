package rocketmq

import (
	"errors"
	"slices"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/gateway"
)

// tick starts a check of a connection for which the epoch or the routes have moved. It never blocks.
func (c *conn) tick(epoch uint64, routes *gateway.Routes) {
	if broker := c.broker.Load(); broker != nil {
		if now, _, known := c.server.brokers.at(c.slot); known && now.Address != *broker.address.Load() {
			c.fail(ending.Broker.Errorf("another broker has taken over the port"))
		}
	}
	if away := c.away.Load(); away != nil {
		if address := away.address.Load(); address != nil && *address != c.server.brokers.awayAt(c.slot) {
			away.out.end(errors.New("another broker has taken over the name"))
		}
	}
	if !routes.Plain && c.followed.Load() != routes && c.following.CompareAndSwap(false, true) {
		c.crew.Go(func() error {
			defer c.following.Store(false)
			done, err := c.follow(routes)
			if done {
				c.followed.Store(routes)
			}
			return err
		})
	}
	m := &c.membership
	if c.session.Load() != nil && m.checked.Load() != epoch && m.checking.CompareAndSwap(false, true) {
		c.crew.Go(func() error {
			defer m.checking.Store(false)
			m.checked.Store(epoch)
			return c.recheck()
		})
	}
}

// recheck ends a login that is gone, and takes a consumer that has lost a right
// out of its group, so that its queues go to the others at once.
func (c *conn) recheck() error {
	s, err := c.standing()
	if err != nil {
		return err
	}
	lost := func(access gateway.Access) bool {
		refusal := c.server.governor.Consult(c.ctx, &s.caller, access)
		return refusal != nil && !refusal.Retriable()
	}
	unreadable := func(topic string) bool { return lost(guard.Access(gateway.OpRead, topic)) }
	c.leave(func(key memberKey) bool {
		if key.role == gateway.RoleProducer {
			return lost(guard.Access(gateway.OpWrite, key.topic))
		}
		return unreadable(key.topic) || lost(gateway.OpRead.On(gateway.ResourceGroup, key.group))
	})
	m := &c.membership
	m.mu.Lock()
	defer m.mu.Unlock()
	for group, joined := range m.groups {
		if lost(gateway.OpRead.On(gateway.ResourceGroup, group)) || slices.ContainsFunc(joined.topics, unreadable) {
			if err := c.expel(group); err != nil {
				return err
			}
		}
	}
	return nil
}
