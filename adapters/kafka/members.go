package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"topicgate/adapters/internal/ending"
	"topicgate/gateway"
)

// askAgainAfter paces the attempts of a connection that a limit on producers or consumers keeps out.
const askAgainAfter = time.Second

// The states of a member. Each sweep moves it one further, and each use back to the first.
const (
	memberUsed int32 = iota
	memberIdle
	memberGone
)

// member is a connection's place among the producers or consumers of a topic.
type member struct {
	state atomic.Int32
	// session is the fetch session that reads the topic without naming it, or 0.
	session atomic.Uint64
	detach  func()
	// refusal is set in place of detach, and stands until askAt.
	refusal *denial
	askAt   time.Time
}

// use reports whether the member still has its place, and keeps it.
func (m *member) use() bool {
	if m == nil || m.refusal != nil {
		return false
	}
	return m.state.Load() == memberUsed || m.state.CompareAndSwap(memberIdle, memberUsed)
}

type memberKey struct {
	role  gateway.Role
	topic string
}

// membership is what a connection counts for. Kafka neither opens nor closes producers and
// consumers, so a connection is one from its first use of a topic until it leaves the topic idle.
type membership struct {
	// disconnect is set while the connection counts against the quotas.
	disconnect func()
	// fetchSession numbers the connection's fetch sessions, and continued is set when the latest has been used since the last sweep.
	fetchSession atomic.Uint64
	continued    atomic.Bool

	mu      sync.Mutex
	members map[memberKey]*member
	sweeper *time.Timer // nil until there is a member
}

// count charges a connection that has a principal to the quotas, once.
func (c *conn) count() error {
	if c.disconnect != nil || !c.login.done {
		return nil
	}
	if err := c.verdicts.sync(c.ctx, c.server, c.session); err != nil {
		return err
	}
	disconnect, refusal := c.server.governor.Connect(c.ctx, c.caller())
	if refusal != nil {
		return ending.Quota.Wrap(refusal)
	}
	c.disconnect = disconnect
	return nil
}

// uncount gives up the connection's own place, and those of its members.
func (m *membership) uncount() {
	if m.disconnect != nil {
		m.disconnect()
		m.disconnect = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, held := range m.members {
		m.drop(key, held)
	}
	if m.sweeper != nil {
		m.sweeper.Stop()
		m.sweeper = nil
	}
}

func (m *membership) drop(key memberKey, held *member) {
	held.state.Store(memberGone)
	if delete(m.members, key); held.detach != nil {
		held.detach()
	}
}

// join makes the connection a member of a granted topic, unless a limit keeps it out. A name that is no topic has no members.
func (c *conn) join(g *grant) *denial {
	if !g.recorded {
		return nil
	}
	if !g.member.use() {
		if g.member = c.attach(memberKey{g.role, g.name}); g.member.refusal != nil {
			return g.member.refusal
		}
	}
	if g.role == gateway.RoleConsumer {
		g.member.session.Store(c.fetchSession.Load())
	}
	return nil
}

// joinAll reports whether the connection is a member of every topic of its tally.
func (c *conn) joinAll() bool {
	for _, e := range c.tally {
		if c.join(e.grant) != nil {
			return false
		}
	}
	return true
}

func (c *conn) attach(key memberKey) *member {
	c.mu.Lock()
	held := c.members[key]
	c.mu.Unlock()
	if held.use() || held != nil && time.Now().Before(held.askAt) {
		return held
	}
	held = &member{}
	var refusal *gateway.Refusal
	held.detach, refusal = c.server.governor.Attach(c.ctx, c.caller(), gateway.Member{
		Role: key.role, Topic: key.topic, Partition: int32(c.server.brokers.slotOf(c.node)), Name: c.session.client.ID,
	})
	if refusal != nil {
		held.refusal, held.askAt = &denial{code: kerr.ThrottlingQuotaExceeded.Code, message: refusal.Error()}, time.Now().Add(askAgainAfter)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members == nil {
		c.members = map[memberKey]*member{}
	}
	if c.members[key] = held; c.sweeper == nil {
		c.sweeper = time.AfterFunc(c.server.limits.memberIdle, func() { ending.Guard(c.sweep, c.fail) })
	}
	return held
}

// sweep drops the members that have not been used since the sweep before.
func (c *conn) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	session, continued := c.fetchSession.Load(), c.continued.Swap(false)
	for key, held := range c.members {
		if continued && held.session.Load() == session {
			held.use()
		}
		if !held.state.CompareAndSwap(memberUsed, memberIdle) && held.state.CompareAndSwap(memberIdle, memberGone) {
			c.drop(key, held)
		}
	}
	if c.sweeper != nil {
		c.sweeper.Reset(c.server.limits.memberIdle)
	}
}

// noteFetch tells a fetch that goes on with the topics of a session from one that names all that it reads.
func (m *membership) noteFetch(sessionEpoch int32) {
	if sessionEpoch > 0 {
		m.fetchSession.CompareAndSwap(0, 1) // a session can outlive its connection
		m.continued.Store(true)
	} else {
		m.fetchSession.Add(1)
	}
}

// forget notes that a session drops partitions of a topic. If others stay, its next records name it again.
func (c *conn) forget(byID bool, topic []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held *member
	if !byID {
		held = c.members[memberKey{gateway.RoleConsumer, string(topic)}]
	} else if name, known := c.server.topics.get([16]byte(topic)); known {
		held = c.members[memberKey{gateway.RoleConsumer, name}]
	}
	if held != nil {
		held.session.Store(0)
	}
}
