package catalog

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	refusalInterval = 100 * time.Millisecond
	// refusalPage is the most that one call reads from the store, or writes to it.
	refusalPage = 1000
	// Clients choose these texts, so they are cut.
	maxRefusalName    = 512
	maxRefusalMessage = 2048
)

// NoteRefusal records a refused creation, for lookup by name on any replica. It never waits for the store.
func (c *Catalog) NoteRefusal(instance string, r gateway.RefusedCreation) {
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	r.Topic, r.Principal = clip(r.Topic, maxRefusalName), clip(r.Principal, maxRefusalName)
	r.Client.ID, r.Rule = clip(r.Client.ID, maxRefusalName), clip(r.Rule, maxRefusalName)
	r.Message = clip(r.Message, maxRefusalMessage)
	c.refusals.add(instance, r)
}

// Refusals returns the latest refusal of one name, or of the latest 1,000 names
// when it is empty, newest first. When the store is down it returns those that
// this replica has not yet shared, and ErrUnavailable unless they include the name asked for.
func (c *Catalog) Refusals(ctx context.Context, instance, name string) ([]gateway.RefusedCreation, error) {
	name = clip(name, maxRefusalName)
	// In this order, one that is shared meanwhile is seen twice rather than never.
	local := c.refusals.find(instance, name)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	shared, err := c.store.Refusals(ctx, instance, name, refusalPage)
	if err != nil && (name == "" || len(local) == 0) {
		return latestRefusals(local, refusalPage), unavailable(fmt.Errorf("read refusals: %w", err))
	}
	return latestRefusals(append(shared, local...), refusalPage), nil
}

func (c *Catalog) shareRefusals(ctx context.Context) {
	for wait.Sleep(ctx, refusalInterval) {
		c.flushRefusals(ctx, callTimeout)
	}
	c.flushRefusals(context.WithoutCancel(ctx), time.Second)
}

func (c *Catalog) flushRefusals(ctx context.Context, timeout time.Duration) {
	if errors.Is(c.Health(), ErrUnavailable) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, instance := range c.refusals.instances() {
		for page := range slices.Chunk(c.refusals.find(instance, ""), refusalPage) {
			if err := c.store.PutRefusals(ctx, instance, page); err != nil {
				c.log.Debug("cannot share refused creations yet", "error", err)
				return
			}
			c.refusals.forget(instance, page)
		}
	}
}

// clip returns valid UTF-8 that shares no memory with a client's frame.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], "\uFFFD"))
}

// latestRefusals keeps the latest of each name, newest first.
func latestRefusals(all []gateway.RefusedCreation, limit int) []gateway.RefusedCreation {
	slices.SortStableFunc(all, func(a, b gateway.RefusedCreation) int { return b.Time.Compare(a.Time) })
	latest, seen := []gateway.RefusedCreation{}, map[string]bool{}
	for _, r := range all {
		if !seen[r.Topic] && len(latest) < limit {
			latest, seen[r.Topic] = append(latest, r), true
		}
	}
	return latest
}

// refusalBuffer holds the latest refusal of up to MaxRefusals names for each instance.
type refusalBuffer struct {
	mu     sync.Mutex
	queues map[string]*refusalQueue
}

type refusalQueue struct {
	byName map[string]*list.Element
	// order holds the refusals as they arrived.
	order list.List
}

func refusalIn(element *list.Element) gateway.RefusedCreation {
	r, _ := element.Value.(gateway.RefusedCreation)
	return r
}

func (q *refusalQueue) remove(element *list.Element) {
	delete(q.byName, refusalIn(element).Topic)
	q.order.Remove(element)
}

func (b *refusalBuffer) add(instance string, r gateway.RefusedCreation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[string]*refusalQueue{}
	}
	q := b.queues[instance]
	if q == nil {
		q = &refusalQueue{byName: map[string]*list.Element{}}
		b.queues[instance] = q
	}
	if old := q.byName[r.Topic]; old != nil {
		if refusalIn(old).Time.After(r.Time) {
			return
		}
		q.remove(old)
	}
	if q.byName[r.Topic] = q.order.PushBack(r); len(q.byName) > MaxRefusals {
		q.remove(q.order.Front())
	}
}

func (b *refusalBuffer) find(instance, name string) (found []gateway.RefusedCreation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch q := b.queues[instance]; {
	case q == nil:
	case name == "":
		for element := q.order.Front(); element != nil; element = element.Next() {
			found = append(found, refusalIn(element))
		}
	case q.byName[name] != nil:
		found = append(found, refusalIn(q.byName[name]))
	}
	return found
}

// forget drops the refusals, unless later ones have taken their place.
func (b *refusalBuffer) forget(instance string, refusals []gateway.RefusedCreation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[instance]
	for _, r := range refusals {
		if element := q.byName[r.Topic]; element != nil && refusalIn(element) == r {
			q.remove(element)
		}
	}
}

func (b *refusalBuffer) instances() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.queues))
}
