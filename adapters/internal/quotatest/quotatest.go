// Package quotatest lets an adapter's tests see what it charges, and dictate the answers.
package quotatest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/gateway"
)

// Governor is the one within, until a test says otherwise.
type Governor struct {
	gateway.Governor
	// Full refuses further members, and Crowded further connections.
	Full, Crowded atomic.Bool
	// Panics makes the next member's arrival panic.
	Panics atomic.Bool
	// Connections counts those that are connected.
	Connections atomic.Int64

	changes atomic.Uint64
	mu      sync.Mutex
	flows   map[flowKey]*Flow
	topics  []string
	members []*gateway.Member
}

type flowKey struct {
	role  gateway.Role
	topic string
}

// Flow sums what is spent, and asks for the pause that it is told to.
type Flow struct {
	Bytes, Messages atomic.Int64
	pause           atomic.Int64
}

// Pause sets what is owed from now on.
func (f *Flow) Pause(pause time.Duration) { f.pause.Store(int64(pause)) }

// Spend implements gateway.Flow.
func (f *Flow) Spend(bytes, messages int64) time.Duration {
	f.Bytes.Add(bytes)
	f.Messages.Add(messages)
	return f.Owed()
}

// Owed implements gateway.Flow.
func (f *Flow) Owed() time.Duration { return time.Duration(f.pause.Load()) }

// Limited implements gateway.Flow.
func (*Flow) Limited() bool { return true }

// Limit puts a topic's traffic in one direction under a flow of the test's.
func (g *Governor) Limit(role gateway.Role, topic string) *Flow {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.flows == nil {
		g.flows = map[flowKey]*Flow{}
	}
	flow := &Flow{}
	g.flows[flowKey{role, topic}] = flow
	g.Touch()
	return flow
}

// Record makes a name that of a topic.
func (g *Governor) Record(topic string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.topics = append(g.topics, topic)
	g.Touch()
}

// Touch moves the epoch.
func (g *Governor) Touch() { g.changes.Add(1) }

// Members returns those that are attached, oldest first.
func (g *Governor) Members() (members []gateway.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, member := range g.members {
		members = append(members, *member)
	}
	return members
}

// Epoch implements gateway.Governor.
func (g *Governor) Epoch() uint64 { return g.Governor.Epoch() + g.changes.Load() }

// Topic implements gateway.Governor.
func (g *Governor) Topic(name string) (gateway.Topic, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.topics, name) {
		return gateway.Topic{Name: name}, true
	}
	return g.Governor.Topic(name)
}

// Flow implements gateway.Governor.
func (g *Governor) Flow(ctx context.Context, caller *gateway.Caller, role gateway.Role, topic string) gateway.Flow {
	g.mu.Lock()
	defer g.mu.Unlock()
	if flow := g.flows[flowKey{role, topic}]; flow != nil {
		return flow
	}
	return g.Governor.Flow(ctx, caller, role, topic)
}

// Connect implements gateway.Governor.
func (g *Governor) Connect(context.Context, *gateway.Caller) (disconnect func(), refusal *gateway.Refusal) {
	if g.Crowded.Load() {
		return nil, gateway.Refuse(gateway.CauseQuota, "connection-quota", "as planned")
	}
	g.Connections.Add(1)
	return sync.OnceFunc(func() { g.Connections.Add(-1) }), nil
}

// Attach implements gateway.Governor.
func (g *Governor) Attach(ctx context.Context, caller *gateway.Caller, member gateway.Member) (detach func(), refusal *gateway.Refusal) {
	if g.Panics.Swap(false) {
		panic("as planned")
	}
	if g.Full.Load() {
		return nil, gateway.Refuse(gateway.CauseQuota, "member-quota", "as planned")
	}
	leave, refusal := g.Governor.Attach(ctx, caller, member)
	if refusal != nil {
		return nil, refusal
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = append(g.members, &member)
	return func() {
		leave()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.members = slices.DeleteFunc(g.members, func(m *gateway.Member) bool { return m == &member })
	}, nil
}
