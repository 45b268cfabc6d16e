package rocketmq

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/names"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

// memberKey names a producer or consumer of one topic, by its group.
type memberKey struct {
	role         gateway.Role
	topic, group string
}

// membership is what a connection has joined.
type membership struct {
	departures atomic.Uint64
	// checked is the epoch as of which the rights were last checked, and checking is set meanwhile.
	checked  atomic.Uint64
	checking atomic.Bool

	mu sync.Mutex
	// members holds what gives up each member's place in the quotas.
	members map[memberKey]func()
	// groups holds the consumer groups that the broker counts this client in.
	groups map[string]joined
	// last is the latest heartbeat without its consumers, for the target, and the rest its sender's.
	last     heartbeatBody
	version  int32
	language wire.Language
}

type joined struct {
	clientID string
	topics   []string
	data     consumerData
}

func (c *conn) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, c.server.limits.request)
}

// attach takes each broker as a partition, since a client has a connection to each. The brokers' own topics are free.
func (c *conn) attach(s *session, key memberKey) error {
	m := &c.membership
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.members[key] != nil || names.IsSystem(key.topic) {
		return nil
	}
	if limit := c.server.limits.members; len(m.members) >= limit {
		return &denial{wire.FlowControl, fmt.Sprintf("the connection has %d producers and consumers, which is the limit", limit)}
	}
	if len(key.group) > names.MaxGroup {
		return invalid("a group's name is at most %d characters", names.MaxGroup)
	}
	member := gateway.Member{Role: key.role, Topic: key.topic, Partition: int32(c.slot), Name: key.group}
	if key.role == gateway.RoleConsumer {
		member.Name, member.Subscription = "", key.group
	}
	ctx, cancel := c.bounded()
	defer cancel()
	detach, refusal := c.server.governor.Attach(ctx, &s.caller, member)
	if refusal != nil {
		return refusal
	}
	if m.members == nil {
		m.members = map[memberKey]func(){}
	}
	m.members[key] = detach
	return nil
}

// leave gives up the places of the members that match.
func (c *conn) leave(match func(memberKey) bool) {
	m := &c.membership
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, detach := range m.members {
		if match(key) {
			detach()
			delete(m.members, key)
			m.departures.Add(1)
		}
	}
}

// expel tells the broker that the client has left a group, if it had joined. The membership must be locked.
func (c *conn) expel(group string) error {
	joined, was := c.membership.groups[group]
	delete(c.membership.groups, group)
	for _, broker := range []*upstream{c.away.Load(), c.broker.Load()} {
		if !was || broker == nil {
			continue
		}
		request := wire.Request(wire.Unregister, nil, "clientID", joined.clientID, groupField, group)
		request.Flag = wire.FlagOneway
		if err := broker.send(request); err != nil {
			return ending.OfBroker(err)
		}
	}
	return nil
}
