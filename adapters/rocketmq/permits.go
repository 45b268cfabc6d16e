package rocketmq

import (
	"topicgate/gateway"
)

// permitKey has a group for a consumer, and a message type for a producer.
type permitKey struct{ topic, group, messageType string }

// permit is a right to send or consume that has been checked, and holds for its session.
type permit struct {
	permitKey
	session      *session
	flow         gateway.Flow
	leftToBroker bool
}

// permits is a connection's cache. It lasts until the session is renewed, or a member leaves.
type permits struct {
	known      map[permitKey]*permit
	session    *session
	departures uint64
}

func (c *conn) permitsOf(s *session) map[permitKey]*permit {
	departures := c.membership.departures.Load()
	if p := &c.permits; p.session != s || p.departures != departures || len(p.known) >= c.server.limits.permits {
		*p = permits{known: map[permitKey]*permit{}, session: s, departures: departures}
	}
	return c.permits.known
}

// admit counts a member whose rights have been checked, and gives it a permit.
func (c *conn) admit(s *session, key permitKey, member memberKey) (*permit, error) {
	if err := c.attach(s, member); err != nil {
		return nil, err
	}
	p := &permit{permitKey: key, session: s, flow: c.server.governor.Flow(c.ctx, &s.caller, member.role, key.topic)}
	c.permits.known[key] = p
	return p, nil
}
