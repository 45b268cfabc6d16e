package grpcfront

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/gateway"
)

// receive relays a long poll. What it holds back, the broker delivers again.
func (c *call) receive(request message) error {
	topic, group := c.topic, c.group
	mayRead := func(caller *gateway.Caller) error { return orNil(c.options.Guard.Read(c.ctx, caller, topic, group)) }
	if err := mayRead(&c.caller); err != nil {
		return err
	}
	consumer, flow, err := c.admitConsumer(topic, group)
	if err != nil {
		return err
	}
	request, place, err := c.placeReceive(request, consumer)
	if err != nil {
		return err
	}
	ctx, cancel := c.watch(mayRead)
	defer cancel(nil)
	upstream, err := c.open(ctx, c.entry.name)
	if err != nil {
		return err
	}
	upstream.Send(request, true)
	upstream.Await() // a failure is told by Recv
	for epoch := c.epoch; ; {
		var response message
		if response, err = upstream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if response.has(receivedMessage) {
			if now := c.options.Governor.Epoch(); now != epoch {
				if epoch, err = now, c.recheck(mayRead); err != nil {
					for end := error(nil); end == nil; response, end = upstream.Recv() {
						if response.has(receivedMessage) {
							c.giveBack(topic, group, response.get(receivedMessage))
						}
					}
					return err
				}
			}
			if m := response.get(receivedMessage); c.overtaken(place) || c.checkOrigin(topic, group, m) != nil {
				c.giveBack(topic, group, m)
				continue
			}
			flow.Spend(int64(len(response)), 1)
			c.options.Metrics.Fetched.Add(float64(len(response)))
			response = response.edit(receivedMessage, func(m message) message {
				return c.hideMessage(m).edit(messageSystem, func(system message) message { return system.edit(systemHandle, c.markHandle) })
			})
		}
		if err := c.forward(response); err != nil {
			return err
		}
	}
}

func (c *call) admitConsumer(topic, group string) (*member, gateway.Flow, error) {
	if err := c.exists(topic); err != nil {
		return nil, nil, err
	}
	consumer, flow, refusal := c.join(gateway.RoleConsumer, topic, group)
	if refusal != nil {
		return nil, nil, refusal
	}
	if err := consumer.vet(vetting{epoch: c.epoch}, func() error { return c.checkRetryTopic(topic, group) }); err != nil {
		return nil, nil, err
	}
	// It waits before a refusal too, after which a push consumer asks again at once.
	owed := flow.Owed()
	if err := c.hold(min(owed, longestHold)); err != nil {
		return nil, nil, err
	}
	if owed > longestHold {
		return nil, nil, guard.OverRate(owed - longestHold)
	}
	return consumer, flow, nil
}

// checkRetryTopic refuses a consumer that would be handed another topic's messages. A broker
// keeps retries under "GROUP_TOPIC", which group a with topic b_c shares with group a_b with topic c.
func (c *call) checkRetryTopic(topic, group string) error {
	governor, joined := c.options.Governor, group+"_"+topic
	for i, b := range []byte(joined) {
		if b != '_' || i == len(group) {
			continue
		}
		otherGroup, otherTopic := joined[:i], joined[i+1:]
		if _, known := governor.Topic(otherTopic); !known || governor.Permits(c.ctx, &c.caller, guard.Access(gateway.OpRead, otherTopic)) {
			continue
		}
		side, err := c.options.Sides.Of(otherTopic)
		if err != nil {
			return err
		}
		groups, err := c.conn.front.poolOf(side).cluster.Groups(c.ctx, otherTopic)
		if err != nil && !errors.Is(err, gateway.ErrNotFound) {
			return guard.Unavailable(err)
		}
		if slices.ContainsFunc(groups, func(g gateway.ConsumerGroup) bool { return g.Name == otherGroup }) {
			return c.options.Guard.Refuse(&c.caller, gateway.OpRead.On(gateway.ResourceGroup, group), gateway.Refuse(gateway.CauseNotAuthorized,
				"retry-topic", "the retry topic of group %q on topic %q is another group's too: give the group another name", group, topic))
		}
	}
	return nil
}

// consumer checks a request about a message that was received, and returns its topic and group.
func (c *call) consumer(request message) (topic, group string, err error) {
	topic, group = request.name(consumerTopic), request.name(consumerGroup)
	return topic, group, orNil(c.options.Guard.Read(c.ctx, &c.caller, topic, group))
}

// acknowledge need not check the handles: the proxy takes the topic and the group from the request.
func (c *call) acknowledge(request message) error {
	if _, _, err := c.consumer(request); err != nil {
		return err
	}
	marked := isMarked(request.get(ackEntries).get(ackHandle))
	for entry := range request.all(ackEntries) {
		if isMarked(entry.get(ackHandle)) != marked {
			return gateway.Refuse(gateway.CauseInvalidRequest, ruleHandle, "the messages come from two backends: acknowledge them apart")
		}
	}
	request = request.edit(ackEntries, func(entry message) message { return entry.edit(ackHandle, c.followHandle) })
	l, err := c.upstream(c.ctx)
	if err != nil {
		return err
	}
	if c.pool == c.conn.front.home {
		c.keepPermit("", &permit{link: l})
	}
	var aliases map[string]message
	request = request.edit(ackEntries, func(entry message) message {
		return entry.edit(ackID, func(id message) message {
			restored := c.restoreID(id)
			if !slices.Equal(restored, id) {
				if aliases == nil {
					aliases = map[string]message{}
				}
				aliases[string(restored)] = id
			}
			return restored
		})
	})
	return c.relay(request, func(response message) message {
		return response.edit(ackResults, func(result message) message {
			if alias, hidden := aliases[result.text(ackID)]; hidden {
				result = result.set(ackID, alias)
			}
			return result.edit(ackResultStatus, c.hideStatus).edit(ackHandle, c.markHandle)
		})
	})
}

func (c *call) changeInvisibility(request message) error {
	if _, _, err := c.consumer(request); err != nil {
		return err
	}
	request = request.edit(invisibilityID, c.restoreID).edit(invisibilityHandle, c.followHandle)
	return c.relay(request, func(response message) message { return response.edit(changedHandle, c.markHandle) })
}

// deadLetter checks the handle, since the broker copies whatever message is at the offset in it.
func (c *call) deadLetter(request message) error {
	topic, group, err := c.consumer(request)
	if err != nil {
		return err
	}
	request = request.edit(forwardHandle, c.followHandle)
	if _, err := c.lookUp(topic, group, request.text(forwardHandle)); err != nil {
		return err
	}
	return c.relay(request.edit(forwardID, c.restoreID))
}
