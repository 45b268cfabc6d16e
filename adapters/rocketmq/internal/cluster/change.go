package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"topicgate/adapters/rocketmq/internal/names"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	routePoll = 20 * time.Millisecond
	// announceEvery is how long a grown topic's route may lag before its masters are made to register again.
	announceEvery = time.Second
)

// CreateTopic spreads a topic's queues over the masters that answer, and returns once the name servers have its route.
func (c *Cluster) CreateTopic(ctx context.Context, name string, shape gateway.Shape) error {
	kind := cmp.Or(gateway.Value(shape.MessageType), gateway.MessageMixed)
	model := topicConfig{Perm: wire.PermRead | wire.PermWrite, Filter: "SINGLE_TAG", Order: kind == gateway.MessageGlobalOrder}
	switch attribute, typed := attributeOf[kind]; {
	case !names.Valid(name, names.MaxTopic):
		return fmt.Errorf("%w: a topic's name has 1 to %d characters from letters, digits and %%|_-", gateway.ErrRejected, names.MaxTopic)
	case typed:
		model.Attributes = map[string]string{typeAttribute: attribute}
	case kind != gateway.MessageMixed:
		return fmt.Errorf("%w: RocketMQ has no message type %q", gateway.ErrRejected, kind)
	}
	s, err := c.survey(ctx, name)
	if err != nil {
		return err
	}
	masters := s.answering()
	if found := s.topics[name]; found != nil {
		if found.promised() > 0 && s.doubt() == nil {
			if found, err = c.finish(ctx, name, masters, found); err != nil {
				return uncertain(err)
			}
		}
		maps.DeleteFunc(found, func(master string, _ topicConfig) bool { return s.silent[master] != nil })
		return cmp.Or(c.awaitRoute(ctx, name, found), gateway.ErrExists)
	}

	total := int64(2 * len(masters))
	if model.Order {
		total = 1
	}
	if shape.Partitions != nil {
		total = *shape.Partitions
	}
	if err := checkQueues(total, model); err != nil {
		return err
	}
	// A deletion that was cut short leaves a route, which would lead clients to masters that lack the topic.
	if _, err := c.Route(ctx, name); err == nil && s.doubt() == nil {
		if err := c.deleteRoute(ctx, name); err != nil {
			return err
		}
	}
	plan := layout{}.grown(masters, total, model)
	// Nothing spans the masters. So the first is marked with the total until all have their share, and anyone can finish the job.
	first := masters[0]
	started := plan[first.name]
	if len(plan) > 1 {
		started.SysFlag = total << markShift
	}
	if err := outcome(c.Call(ctx, first.address, started.request(name))); err != nil {
		return err
	}
	if err := c.write(ctx, name, masters, layout{first.name: started}, plan); err != nil {
		return uncertain(err)
	}
	return c.awaitRoute(ctx, name, plan)
}

func checkQueues(total int64, model topicConfig) error {
	if total < 1 || total > maxQueues {
		return fmt.Errorf("%w: a topic has 1 to %d queues, not %d", gateway.ErrRejected, maxQueues, total)
	}
	if model.Order && total > 1 {
		return fmt.Errorf("%w: a topic in global order has one queue, not %d", gateway.ErrRejected, total)
	}
	return nil
}

// uncertain hides one master's definite no, when another has already said yes.
func uncertain(err error) error { return errors.New(err.Error()) }

// finish gives the other masters their share of a half-made topic.
func (c *Cluster) finish(ctx context.Context, name string, masters []master, found layout) (layout, error) {
	plan := found.grown(masters, found.promised(), found.first())
	for master, config := range plan {
		config.SysFlag &= 1<<markShift - 1
		plan[master] = config
	}
	return plan, c.write(ctx, name, masters, found, plan)
}

// write changes the masters on which the plan differs, and those that bear the mark last.
func (c *Cluster) write(ctx context.Context, name string, masters []master, found, plan layout) error {
	for _, marked := range []bool{false, true} {
		err := each(masters, func(_ int, m master) error {
			before, has := found[m.name]
			after := plan[m.name]
			if before.SysFlag>>markShift > 0 != marked || before.Write == after.Write && before.SysFlag == after.SysFlag {
				return nil
			}
			if has {
				after.Attributes = nil // a broker refuses to hear some of them twice
			}
			if err := outcome(c.Call(ctx, m.address, after.request(name))); err != nil {
				return fmt.Errorf("write the topic to %s: %w", m.name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// UpdateTopic adds queues, to the masters that have the fewest.
func (c *Cluster) UpdateTopic(ctx context.Context, name string, from, to gateway.Shape) error {
	if !gateway.Same(from.MessageType, to.MessageType) {
		return fmt.Errorf("%w: a topic's message type is fixed", gateway.ErrRejected)
	}
	if gateway.Same(from.Partitions, to.Partitions) {
		return nil
	}
	s, found, err := c.whole(ctx, name)
	if err != nil {
		return err
	}
	total := gateway.Value(to.Partitions)
	if err := checkQueues(total, topicConfig{Order: gateway.Value(to.MessageType) == gateway.MessageGlobalOrder}); err != nil {
		return err
	}
	if total < found.queues() {
		return fmt.Errorf("%w: the topic has %d queues, and they only grow", gateway.ErrRejected, found.queues())
	}
	plan := found.grown(s.answering(), total, found.first())
	if err := c.write(ctx, name, s.answering(), found, plan); err != nil {
		return err
	}
	return c.announce(ctx, name, s.answering(), plan)
}

// announce waits for a grown topic's route. When a master changes several topics at once, a name server
// can take its news for old, and keep the stale route. Only a change makes it register anew: the mark serves as one.
func (c *Cluster) announce(ctx context.Context, name string, masters []master, plan layout) error {
	marked := layout{}
	for master, config := range plan {
		config.SysFlag = config.SysFlag&(1<<markShift-1) | plan.queues()<<markShift
		marked[master] = config
	}
	for {
		wait, cancel := context.WithTimeout(ctx, announceEvery)
		err := c.awaitRoute(wait, name, plan)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := errors.Join(c.write(ctx, name, masters, plan, marked), c.write(ctx, name, masters, marked, plan)); err != nil {
			return uncertain(err)
		}
	}
}

// whole finds a topic whose masters all answer.
func (c *Cluster) whole(ctx context.Context, name string) (survey, layout, error) {
	s, err := c.survey(ctx, name)
	if err != nil {
		return s, nil, err
	}
	found := s.topics[name]
	if found == nil {
		return s, nil, cmp.Or(s.doubt(), gateway.ErrNotFound)
	}
	for master := range found {
		if err := s.silent[master]; err != nil {
			return s, nil, err
		}
	}
	return s, found, nil
}

// DeleteTopic deletes a topic from the masters, and then its route, which name servers would keep.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	s, found, err := c.whole(ctx, name)
	if err != nil {
		return err
	}
	if c.System(name) {
		if _, ofGroup := names.Group(name); !ofGroup {
			return fmt.Errorf("%w: the topic is the broker's own", gateway.ErrRejected)
		}
	}
	err = each(s.masters, func(_ int, m master) error {
		if _, has := found[m.name]; !has {
			return nil
		}
		return outcome(c.Call(ctx, m.address, wire.Request(wire.DeleteTopic, nil, "topic", name)))
	})
	if err != nil {
		return err
	}
	return c.deleteRoute(ctx, name)
}

func (c *Cluster) deleteRoute(ctx context.Context, name string) error {
	return c.onNameServers(ctx, wire.Request(wire.DeleteRoute, nil, "topic", name), func(response *wire.Command) error {
		return outcome(response, nil)
	})
}

// awaitRoute polls until every name server that answers shows the layout.
func (c *Cluster) awaitRoute(ctx context.Context, name string, wanted layout) error {
	for {
		err := c.onNameServers(ctx, routeRequest(name), func(response *wire.Command) error {
			route, err := decode[wire.Route](response, nil)
			for master, config := range wanted {
				if err == nil && !slices.ContainsFunc(route.Queues, func(q wire.Queues) bool { return q.Broker == master && int64(q.Write) >= config.Write }) {
					err = fmt.Errorf("it lacks the queues of %s", master)
				}
			}
			return err
		})
		if err == nil {
			return nil
		}
		if !wait.Sleep(ctx, routePoll) {
			return fmt.Errorf("wait for the topic's route: %w: %w", ctx.Err(), err)
		}
	}
}

// onNameServers judges each name server's answer. One that is down is left out: it keeps no routes over a restart.
func (c *Cluster) onNameServers(ctx context.Context, request *wire.Command, judge func(*wire.Command) error) error {
	failures := make([]error, len(c.options.NameServers))
	err := each(c.options.NameServers, func(i int, address string) error {
		ctx, cancel := context.WithTimeout(ctx, nameServerTimeout)
		defer cancel()
		var response *wire.Command
		if response, failures[i] = c.Call(ctx, address, request); failures[i] != nil {
			return nil
		}
		return judge(response)
	})
	if !slices.Contains(failures, nil) {
		return errors.Join(failures...)
	}
	if err != nil {
		return uncertain(err)
	}
	return nil
}
