package pulsar

import (
	"math"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/pulsar/internal/wire"
)

const (
	// A window doubles when it is used up within quickWindow, and halves when that takes more than slowWindow.
	quickWindow, slowWindow = 50 * time.Millisecond, 250 * time.Millisecond
	// maxWindow is the receiver queue of most clients.
	maxWindow = 1000
	// maxUnpaced bounds the permits from before a rate that a consumer may use up. With more, it is reopened.
	maxUnpaced = 10 * maxWindow
)

// permits stand between a consumer and its broker, which sends as many messages as it has been
// allowed. Under a rate they are passed on a window at a time, so that messages wait at the broker.
// Delaying the messages themselves would hold up all else on the connection, receipts included.
type permits struct {
	// limited is set while a rate applies.
	limited bool
	// lossy is set on a non-persistent topic, where a message that finds no permit is dropped. Its window stays wide.
	lossy bool
	// stopped withholds all, while the replica cannot know where the topic is.
	stopped bool
	// credit is what the client has allowed and the broker not heard of, and granted what the broker has yet to use.
	credit, granted int64
	window          int64
	grantedAt       time.Time
	// filled is set if the last permits passed on filled the window, so that the next show messages consumed.
	filled bool
	// resume is the end of the pause that the rate asks for.
	resume time.Time
	waker  *time.Timer
}

// flow takes a client's permits. Like a broker, it ignores those for a consumer that is not open.
func (c *conn) flow(command wire.Command, frame []byte) error {
	var direct *upstream
	c.withConsumer(command, func(m *member) {
		count := int64(uint32(command.Body.Uint(wire.FlowPermits)))
		switch {
		case !m.open:
		case !m.limited && !m.stopped && m.cooldown.IsZero():
			m.granted, direct = m.granted+count, m.up
		default:
			m.credit = min(m.credit+count, math.MaxInt32)
			// Permits that are due go with this write, where a timer would cost a goroutine and a write of their own.
			if due := c.due(m); due > 0 {
				if direct = m.up; due != count {
					frame = flowFrame(m, due)
				}
			}
		}
	})
	if direct == nil {
		return nil
	}
	return c.queueFor(direct, frame)
}

// consumed notes a delivery, and the pause that it has earned. The caller holds mu.
func (c *conn) consumed(m *member, messages int64, pause time.Duration) {
	m.granted -= messages
	if pause >= traffic.MinPause {
		m.resume = time.Now().Add(pause)
	}
	c.wake(m)
}

// wants reports whether there are permits to pass on, but for a pause.
func (m *member) wants() bool {
	return m.credit > 0 && m.open && m.sent && !m.stopped && m.cooldown.IsZero() && (!m.limited || m.granted <= m.window/2)
}

// wake has permits passed on when they are due. It leaves that to a timer, since the
// response goroutine must not wait on a write to the broker. The caller holds mu.
func (c *conn) wake(m *member) {
	if !m.wants() {
		return
	}
	if wait := time.Until(m.resume); m.waker != nil {
		m.waker.Reset(wait)
	} else {
		m.waker = time.AfterFunc(wait, func() { ending.Guard(func() { c.grant(m) }, c.fail) })
	}
}

// grant passes permits on. Under the broker link's lock, they cannot reach a later consumer of the same id.
func (c *conn) grant(m *member) {
	c.mu.Lock()
	up := c.upstreamOf(m)
	c.mu.Unlock()
	err := up.sendMade(func() []byte {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.members[m.key] == m {
			if due := c.due(m); due > 0 {
				return flowFrame(m, due)
			}
		}
		return nil
	})
	if err = up.failure(err); err != nil {
		c.fail(err)
	}
}

// due returns the permits to pass on now, which count as granted. The caller holds mu.
func (c *conn) due(m *member) int64 {
	if !m.wants() {
		return 0
	}
	now := time.Now()
	if now.Before(m.resume) {
		c.wake(m)
		return 0
	}
	if m.resume.After(m.grantedAt) && !m.grantedAt.IsZero() {
		c.server.metrics.Throttled.Add(m.resume.Sub(m.grantedAt).Seconds())
	}
	return m.take(now)
}

func flowFrame(m *member, permits int64) []byte {
	return wire.Frame(wire.Flow, wire.Message{}.AddUint(wire.MemberID, m.key.id).AddUint(wire.FlowPermits, uint64(permits)))
}

// take moves permits from credit to granted. The window follows the pace at which they are used,
// so a consumer overdraws its rate by no more than a moment's worth.
func (p *permits) take(now time.Time) int64 {
	count := p.credit
	if p.limited && p.lossy {
		p.window = maxUnpaced
	} else if p.limited {
		switch took := now.Sub(p.grantedAt); {
		case took < quickWindow && p.filled:
			p.window *= 2
		case took > slowWindow:
			p.window /= 2
		}
		p.window = min(max(p.window, p.granted+1, 1), maxWindow)
	}
	if p.limited {
		count = min(count, p.window-p.granted)
	}
	p.credit, p.granted, p.grantedAt = p.credit-count, p.granted+count, now
	p.filled = p.granted >= p.window
	return count
}

// void forgets the permits of a consumer that the broker has let go of.
func (p *permits) void() {
	if p.waker != nil {
		p.waker.Stop()
	}
	p.credit, p.granted = 0, 0
}
