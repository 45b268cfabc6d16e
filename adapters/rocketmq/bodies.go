package rocketmq

import (
	"topicgate/adapters/rocketmq/internal/wire"
)

// The requests here have their names in the body, where a broker's own ACLs mostly do not look.

// lock takes or gives up a group's locks on queues.
func (c *conn) lock(s *session, request *wire.Command) error {
	var body struct {
		Group    string       `json:"consumerGroup"`
		ClientID scalar       `json:"clientId,omitempty"`
		OnlyHere scalar       `json:"onlyThisBroker,omitempty"`
		Queues   []wire.Queue `json:"mqSet,omitempty"`
	}
	if err := c.decode(request, &body); err != nil {
		return err
	}
	var topics []string
	for _, queue := range body.Queues {
		topics = append(topics, queue.Topic)
		if refusal := c.server.guard.Read(c.ctx, &s.caller, queue.Topic, body.Group); refusal != nil {
			return refusal
		}
	}
	keeper, other := c.keeperOf(body.Group, topics...)
	c.tell(other, withBodyOf(request, body))
	return c.forwardTo(keeper, request, expectation{})
}

// checkFilter has the broker compile a subscription's expression.
func (c *conn) checkFilter(s *session, request *wire.Command) error {
	var body struct {
		Group        string       `json:"group"`
		ClientID     scalar       `json:"clientId,omitempty"`
		Subscription subscription `json:"subscriptionData"`
	}
	if err := c.decode(request, &body); err != nil {
		return err
	}
	if refusal := c.server.guard.Read(c.ctx, &s.caller, body.Subscription.Topic, body.Group); refusal != nil {
		return refusal
	}
	place, err := c.placeOf(body.Subscription.Topic, "")
	if err != nil {
		return err
	}
	return c.forwardTo(place.Side, withBodyOf(request, body), expectation{})
}

// assignment asks the broker for a consumer's queues, or sets whether its group pulls or pops.
func (c *conn) assignment(s *session, request *wire.Command) error {
	var body struct {
		Topic    string `json:"topic"`
		Group    string `json:"consumerGroup"`
		ClientID scalar `json:"clientId,omitempty"`
		Strategy scalar `json:"strategyName,omitempty"`
		Model    scalar `json:"messageModel,omitempty"`
		Mode     scalar `json:"mode,omitempty"`
		Shared   scalar `json:"popShareQueueNum,omitempty"`
	}
	if err := c.decode(request, &body); err != nil {
		return err
	}
	if refusal := c.server.guard.Read(c.ctx, &s.caller, body.Topic, body.Group); refusal != nil {
		return refusal
	}
	keeper, other := c.keeperOf(body.Group, body.Topic)
	if withBodyOf(request, body); request.Code == wire.SetRequestMode {
		c.tell(other, request)
	}
	return c.forwardTo(keeper, request, expectation{})
}

// batchAck acknowledges popped messages.
func (c *conn) batchAck(s *session, request *wire.Command) error {
	var body struct {
		Broker scalar `json:"brokerName,omitempty"`
		Acks   []struct {
			Group       string `json:"c"`
			Topic       string `json:"t"`
			Retry       scalar `json:"r,omitempty"`
			Start       scalar `json:"so,omitempty"`
			Queue       scalar `json:"q,omitempty"`
			ReviveQueue scalar `json:"rq,omitempty"`
			PopTime     scalar `json:"pt,omitempty"`
			Invisible   scalar `json:"it,omitempty"`
			Offsets     scalar `json:"b,omitempty"`
		} `json:"acks"`
	}
	if err := c.decode(request, &body); err != nil {
		return err
	}
	for _, ack := range body.Acks {
		if refusal := c.server.guard.Read(c.ctx, &s.caller, ack.Topic, ack.Group); refusal != nil {
			return refusal
		}
	}
	if len(body.Acks) == 0 {
		return c.forward(withBodyOf(request, body), expectation{})
	}
	first := body.Acks[0]
	return c.acknowledge(receipt{first.Topic, first.Group, string(first.PopTime)}, withBodyOf(request, body))
}
