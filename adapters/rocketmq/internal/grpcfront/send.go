package grpcfront

import (
	"bytes"
	"errors"
	"time"

	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/names"
	"topicgate/gateway"
)

// lastSecond is that of the year 9999, past which protobuf has no time.
const lastSecond = 253402300799

func (c *call) send(request message) error {
	topic, kind, count, err := c.judge(request)
	if err != nil {
		return err
	}
	producer, flow, refusal := c.join(gateway.RoleProducer, topic, "")
	if refusal != nil {
		return refusal
	}
	var pinned *pin
	if !c.settled() {
		if pinned, err = c.pinWrite(); err != nil {
			return err
		}
	}
	if err := c.admitSend(request, kind, count, producer, flow, pinned == nil); err != nil {
		if pinned != nil {
			pinned.end()
		}
		return err
	}
	var response message
	if pinned == nil {
		response, err = c.ask(c.entry.name, request)
	} else {
		response, err = c.sendPinned(request, kind, pinned)
	}
	if err != nil {
		return err
	}
	return c.reply(response.edit(sendResults, func(result message) message { return result.edit(sendResultStatus, c.hideStatus) }))
}

// admitSend checks the proxy's route and the rate. With direct, the next such sends may take the direct path.
func (c *call) admitSend(request message, kind string, count int64, producer *member, flow gateway.Flow, direct bool) error {
	topic := c.topic
	l, err := c.upstream(c.ctx)
	if err != nil {
		return err
	}
	record, known := c.options.Governor.Topic(topic)
	if err := producer.vet(vetting{created: record.CreatedAt.UnixMilli(), proxy: l.proxy}, func() error { return c.checkProxyRoute(topic) }); err != nil {
		return err
	}
	// The epoch tells nothing of a topic that the catalog lacks, or of a creation that is given up.
	if direct && known && !names.IsSystem(topic) && !c.options.Governor.Creating(topic) {
		c.keepPermit(kind, &permit{link: l, producer: producer, flow: flow})
	}
	owed := flow.Owed()
	if owed > longestHold {
		return guard.OverRate(owed)
	}
	// Charged before the wait, so that the calls behind it wait for this one too.
	flow.Spend(int64(len(request)), count)
	if err := c.hold(owed); err != nil {
		return err
	}
	c.options.Metrics.Produced.Add(float64(len(request)))
	return nil
}

// judge checks every message, where the proxy looks at the first alone. Only then is a missing topic created.
func (c *call) judge(request message) (topic, kind string, count int64, err error) {
	var first, last guard.Message
	for m := range request.all(sendMessages) {
		name := m.name(messageTopic)
		if count++; count > 1 && name != topic {
			return "", "", 0, c.malformed(errors.New("its messages are for different topics"))
		}
		topic = name
		facts, refusal := factsOf(m)
		if refusal != nil {
			return "", "", 0, c.options.Guard.Refuse(&c.caller, gateway.OpWrite.On(gateway.ResourceTopic, clipped(topic)), refusal)
		}
		if count == 1 {
			first = facts
		} else if facts != last {
			if facts.Type() != first.Type() {
				return "", "", 0, gateway.Refuse(gateway.CauseInvalidRequest, "message-type", "one send has messages of the types %s and %s", first.Type(), facts.Type())
			}
			if refusal := c.options.Guard.Judge(c.ctx, &c.caller, topic, &facts); refusal != nil {
				return "", "", 0, refusal
			}
		}
		last = facts
	}
	if count == 0 {
		return "", "", 0, c.malformed(errors.New("it has no messages"))
	}
	_, refusal := c.options.Guard.Send(c.ctx, &c.caller, topic, &first)
	if refusal == nil && first.Type() == gateway.MessageNormal {
		refusal = c.judgeUnordered(topic)
	}
	return topic, first.Type(), count, orNil(refusal)
}

// judgeUnordered asks about a message with no group, if its topic is ordered. Only
// a remoting client keeps an order without saying so: here the proxy picks the queue.
func (c *call) judgeUnordered(topic string) *gateway.Refusal {
	record, _ := c.options.Governor.Topic(topic)
	if kind := gateway.Value(record.MessageType); kind != gateway.MessagePartitionOrder && kind != gateway.MessageGlobalOrder {
		return nil
	}
	access := gateway.OpWrite.On(gateway.ResourceTopic, topic)
	access.MessageType = gateway.MessageUnordered
	return c.options.Governor.Authorize(c.ctx, &c.caller, access)
}

// factsOf reads a message as the proxy will hand it to the broker: by what it has, more than by the type that it claims.
func factsOf(m message) (facts guard.Message, refusal *gateway.Refusal) {
	// The proxy joins the properties with these bytes, and checks only some of them. One could smuggle in any other.
	var smuggles bool
	for entry := range m.all(messageUser) {
		key, value := entry.get(entryKey), entry.get(entryValue)
		facts.Note(key, value)
		smuggles = smuggles || bytes.ContainsAny(key, "\x01\x02") || bytes.ContainsAny(value, "\x01\x02")
	}
	for f := range m.get(messageSystem).fields() {
		smuggles = smuggles || systemProperties[f.number].text && bytes.ContainsAny(f.value, "\x01\x02")
		switch f.number {
		case systemType:
			facts.Transaction = facts.Transaction || int32(f.varint) == typeTransaction
		case systemGroup:
			facts.Ordered = facts.Ordered || len(f.value) > 0
		case systemDeliverAt:
			seconds := min(max(int64(f.value.find(timeSeconds).varint), -lastSecond), lastSecond)
			facts.DeliverAt(time.Unix(seconds, int64(f.value.int32(timeNanos))))
		}
	}
	if smuggles {
		return facts, gateway.Refuse(gateway.CauseInvalidRequest, ruleProperty, "a property holds a byte 1 or 2, which brokers take for separators")
	}
	return facts, nil
}

func clipped(name string) string { return name[:min(len(name), 255)] }

// endTransaction need not check the id: the proxy keeps a transaction under its topic.
func (c *call) endTransaction(request message) error {
	topic := request.name(producerTopic)
	if refusal := c.options.Guard.Topic(c.ctx, &c.caller, gateway.OpWrite, topic); refusal != nil {
		return refusal
	}
	if err := c.exists(topic); err != nil {
		return err
	}
	if !c.settled() {
		return c.endMoving(request)
	}
	return c.relay(request)
}

// recall relies on the broker to compare the topic in the handle with the request's.
func (c *call) recall(request message) error {
	topic := request.name(producerTopic)
	if refusal := c.options.Guard.Recall(c.ctx, &c.caller, topic, request.text(recallHandle), ""); refusal != nil {
		return refusal
	}
	if err := c.exists(topic); err != nil {
		return err
	}
	flow := c.options.Governor.Flow(c.ctx, &c.caller, gateway.RoleProducer, topic)
	if owed := flow.Owed(); owed > longestHold {
		return guard.OverRate(owed)
	}
	flow.Spend(int64(len(request)), 1)
	return c.relay(request)
}
