package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/kafka/internal/cluster"
	"topicgate/gateway"
)

// changesAtOnce bounds the topics of one request that are worked on together.
const changesAtOnce = 16

// sideOf returns where a topic lives.
func (s *Server) sideOf(topic string) *side {
	if p := s.placement(); p != nil {
		return cmp.Or(p.sideOf(topic), s.home)
	}
	return s.home
}

// admin returns the way for this client's changes to a topic. Under pass-through
// logins that is its own connection, so that the broker's ACLs judge them.
func (c *conn) admin(topic string) *cluster.Admin {
	if c.server.options.Logins == gateway.LoginsPassthrough {
		return c.side.cluster.Via(c)
	}
	return &c.server.sideOf(topic).cluster.Admin
}

// via returns the given way to change a topic, or nil to leave that to the governor's
// backend, which knows how to reach what lies behind a bridge, and refuses what is in a migration.
func (c *conn) via(topic string, direct gateway.TopicAdmin) gateway.TopicAdmin {
	if p := c.server.placement(); c.server.sideOf(topic).Bridge != nil || c.migrating(topic) || p != nil && p.sideOf(topic) == nil {
		return nil
	}
	return direct
}

func (c *conn) migrating(topic string) bool {
	p := c.server.placement()
	return p != nil && p.routes.Topics[topic].Open
}

// concurrently runs the job that prepare returns for each of n entries. Those
// not finished when ctx ends get the late result and go on alone, so a job must
// hold no reference to the request. A job that uses the client's own connection
// is always waited for.
func concurrently[Result any](ctx context.Context, c *conn, n int, late Result, prepare func(i int) func() Result) []Result {
	type outcome struct {
		index  int
		result Result
	}
	results, finished := slices.Repeat([]Result{late}, n), make(chan outcome, n)
	deadline := ctx.Done()
	for next, running := 0, 0; next < n || running > 0; {
		slot := c.server.creations
		if next == n || running == changesAtOnce {
			slot = nil
		}
		select {
		case slot <- struct{}{}:
			done, job := outcome{index: next, result: late}, prepare(next)
			next, running = next+1, running+1
			c.server.running.Go(func() {
				ending.Guard(func() { done.result = job() }, c.fail)
				<-c.server.creations
				finished <- done
			})
		case done := <-finished:
			results[done.index] = done.result
			running--
		case <-deadline:
			if c.server.options.Logins != gateway.LoginsPassthrough {
				return results
			}
			deadline, next = nil, n
		}
	}
	return results
}

// change has the governor judge a new shape, and calls apply if it is allowed.
// With validateOnly nothing is reserved or recorded, and apply must change nothing.
func (c *conn) change(name string, validateOnly bool, edit func(gateway.Shape) (gateway.Shape, error), apply func(context.Context) error) *denial {
	if c.migrating(name) {
		return &denial{code: kerr.PolicyViolation.Code, message: "The topic is in a migration, so finish that first."}
	}
	via := c.via(name, updateVia{Admin: c.admin(name), apply: apply})
	_, err := c.server.governor.UpdateTopic(c.ctx, c.caller(), gateway.UpdateRequest{Name: name, Edit: edit, DryRun: validateOnly, Via: via})
	if err == nil && validateOnly && via != nil {
		err = apply(c.ctx)
	}
	return changeDenial(err)
}

// updateVia carries out an update with the client's own request, of which a shape says too little.
type updateVia struct {
	*cluster.Admin
	apply func(context.Context) error
}

func (u updateVia) UpdateTopic(ctx context.Context, _ string, _, _ gateway.Shape) error {
	return u.apply(ctx)
}

// duplicates returns the keys that more than one entry has.
func duplicates[Entry any, Key comparable](entries []Entry, keyOf func(*Entry) Key) map[Key]bool {
	seen, repeated := make(map[Key]bool, len(entries)), map[Key]bool{}
	for i := range entries {
		key := keyOf(&entries[i])
		if seen[key] {
			repeated[key] = true
		}
		seen[key] = true
	}
	return repeated
}

var errNoAnswer = errors.New("the broker's response is empty")
