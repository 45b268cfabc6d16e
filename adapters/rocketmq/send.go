package rocketmq

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"unicode/utf8"

	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/names"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

// uniqueKey is the property that holds the id which a producer gives its message.
const uniqueKey = "UNIQ_KEY"

// sendFields are the keys of a send's header, which has a long and a short spelling.
type sendFields struct{ topic, group, template, flags, properties, batch, queue, born string }

var (
	longFields  = &sendFields{topicField, "producerGroup", "defaultTopic", "sysFlag", "properties", "batch", "queueId", "bornTimestamp"}
	shortFields = &sendFields{"b", "a", "c", "f", "i", "m", "e", "g"}
)

// send relays a message or a batch. A missing topic is created first, on the request goroutine, which keeps the order.
func (f *sendFields) send(c *conn, s *session, request *wire.Command) error {
	flags, ok := request.Int(f.flags)
	if !ok || flags&wire.WideHostBits != 0 { // a broker would store a message that nobody can read
		return &denial{wire.IllegalMessage, "the message's system flag is invalid"}
	}
	if claimsOrigin(request.Get(f.properties), request.Get(f.topic)) {
		wire.Properties(request.Edit(f.properties)).Rename(retryTopic, formerTopic)
	}
	if err := c.mayClaimOrigin(s, request.Get(f.topic), request.Get(f.properties)); err != nil {
		return err
	}
	var outer guard.Message
	outer.NoteAll(request.Get(f.properties))
	outer.Transaction = outer.Transaction || flags&wire.TransactionBits == wire.TransactionPrepared

	// A batch's messages have their own properties, and the header's on top.
	var p *permit
	var err error
	var count int64
	for rest := request.Body; len(rest) > 0 && request.Bool(f.batch); count++ {
		var properties wire.Properties
		if properties, rest, err = wire.NextBatched(rest); err != nil {
			return &denial{wire.IllegalMessage, err.Error()}
		}
		if !fitTogether(properties, request.Get(f.properties)) {
			return &denial{wire.IllegalMessage, fmt.Sprintf("the properties of a message and of its batch exceed %d bytes together", maxBatchedProperties)}
		}
		if claimsOrigin(properties, request.Get(f.topic)) {
			properties.Rename(retryTopic, formerTopic)
		}
		if err := c.mayClaimOrigin(s, request.Get(f.topic), properties); err != nil {
			return err
		}
		var inner guard.Message
		inner.NoteAll(properties)
		inner.NoteAll(request.Get(f.properties))
		if p, err = c.mayWrite(s, request, f, &inner); err != nil {
			return err
		}
	}
	if count == 0 || outer != (guard.Message{}) {
		if p, err = c.mayWrite(s, request, f, &outer); err != nil {
			return err
		}
	}
	if err := c.awaitRate(request, p); err != nil {
		return err
	}
	if !p.leftToBroker {
		// No topic can have this name, so the broker has nothing to model a new one on.
		for template, i := request.Edit(f.template), 0; i < len(template); i++ {
			template[i] = '!'
		}
	}
	size := int64(len(request.Body) + len(request.Get(f.properties)))
	if count == 0 && len(wire.Properties(request.Get(f.properties)).Get(uniqueKey)) == 0 {
		// A broker would make one up from its own address.
		var id [16]byte
		_, _ = rand.Read(id[:])
		request.Set(f.properties, fmt.Sprintf("%s\x01%X\x02%s", uniqueKey, id, request.Get(f.properties)))
	}
	if c.server.sides.Routes().Plain {
		err = c.forward(request, expectation{edit: (*conn).sent, write: true})
	} else {
		err = c.write(p.topic, heldWrite{request: request, fields: f, message: sendFacts{count, outer.Transaction, outer.Transaction || outer.Delayed()}})
	}
	if err != nil {
		return err
	}
	c.server.metrics.Produced.Add(float64(size))
	p.flow.Spend(size, max(1, count))
	return nil
}

// maxBatchedProperties leaves room for a broker's own within the 32,767 bytes that it can store.
const maxBatchedProperties = 32_000

// fitTogether checks what a broker does not: past its limit it writes a commit log that it cannot read back.
func fitTogether(own, shared []byte) bool {
	size := len(shared)
	if !utf8.Valid(shared) {
		size *= len(string(utf8.RuneError))
	}
	return len(own)+size <= maxBatchedProperties
}

// claimsOrigin reports whether a message for an ordinary topic says that it came from another, as one does that was
// retried and then passed on. A broker would keep that at the next retry, and its readers' rights would be judged by it.
func claimsOrigin(properties wire.Properties, topic []byte) bool {
	if !bytes.Contains(properties, []byte(retryTopic)) {
		return false
	}
	_, ofGroup := names.Group(string(topic))
	return !ofGroup && !bytes.Equal(properties.Get(retryTopic), topic)
}

// mayClaimOrigin lets a consumer send to its group's topics only what it may have read. The
// group's other consumers would take anything else for a message of that topic.
func (c *conn) mayClaimOrigin(s *session, topic []byte, properties wire.Properties) error {
	if !bytes.HasPrefix(topic, []byte(names.RetryPrefix)) && !bytes.HasPrefix(topic, []byte(names.DeadLetterPrefix)) {
		return nil
	}
	return refused(c.mayReadOrigin(c.ctx, s, wire.Stored{Topic: topic, Properties: properties}))
}

// recall relays the cancelling of a delayed message, which a broker stores as a message of its own.
func (c *conn) recall(s *session, request *wire.Command) error {
	topic, handle := request.Text(topicField), request.Text("recallHandle")
	if refusal := c.server.guard.Recall(c.ctx, &s.caller, topic, handle, request.Text(longFields.group)); refusal != nil {
		return refusal
	}
	if err := c.charge(c.ctx, s, gateway.RoleProducer, topic, len(handle)); err != nil {
		return err
	}
	place, err := c.placeOf(topic, "")
	if err != nil {
		return err
	}
	c.tell(place.Left, request) // the handle does not say where the message waits
	return c.forwardTo(place.Side, request, expectation{})
}

// mayWrite judges a message, from the connection's cache where it can.
func (c *conn) mayWrite(s *session, request *wire.Command, f *sendFields, message *guard.Message) (*permit, error) {
	name := request.Get(f.topic)
	if p := c.permitsOf(s)[permitKey{topic: string(name), messageType: message.Type()}]; p != nil {
		if message.Plain() {
			return p, nil
		}
		return p, refused(c.server.guard.Judge(c.ctx, &s.caller, p.topic, new(*message)))
	}
	if err := c.flushRequests(); err != nil {
		return nil, err
	}
	topic := string(name)
	ctx, cancel := c.bounded()
	defer cancel()
	leftToBroker, refusal := c.server.guard.Send(ctx, &s.caller, topic, new(*message))
	if refusal != nil {
		return nil, refusal
	}
	p, err := c.admit(s, permitKey{topic: topic, messageType: message.Type()}, memberKey{gateway.RoleProducer, topic, request.Text(f.group)})
	if err == nil {
		p.leftToBroker = leftToBroker
	}
	return p, err
}

func (c *conn) sent(expect expectation, response *wire.Command) error {
	expect.via.host.inIDs(response, "msgId")
	if f := expect.flight; f != nil && isStored(response.Code) {
		if f.show(response, "queueOffset"); f.shadow != nil {
			c.server.sides.Router.Shadow(*f.shadow)
		}
	}
	return nil
}
