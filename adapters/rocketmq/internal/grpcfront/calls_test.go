package grpcfront

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"topicgate/gateway"
)

func TestEveryMethodChecksItsNames(t *testing.T) {
	r := newRig(t)
	r.revoke(inGroup("*"))
	r.grant(inGroup("billing"))
	c := r.client("one")
	handle := r.brokers.store("orders", 0, 0, "")
	onTopic := func(_, topic string) message { return about(topic) }
	onGroup := func(group, _ string) message { return about(group) }
	cases := map[string]struct {
		request      func(group, topic string) message
		topic, group bool
	}{
		queryRoute: {onTopic, true, false}, "EndTransaction": {onTopic, true, false}, "RecallMessage": {onTopic, true, false},
		"Heartbeat": {onGroup, false, true}, "NotifyClientTermination": {onGroup, false, true},
		"ReceiveMessage": {receiving, true, true}, "AckMessage": {inGroupOn, true, true}, "ChangeInvisibleDuration": {inGroupOn, true, true},
		telemetry:                         {func(group, topic string) message { return subscribing(group, topic) }, false, true},
		"SendMessage":                     {func(_, topic string) message { return sending(topic, nil) }, true, false},
		"QueryAssignment":                 {func(group, topic string) message { return inGroupOn(topic, group) }, true, true},
		"ForwardMessageToDeadLetterQueue": {func(group, topic string) message { return inGroupOn(group, topic).addText(forwardHandle, handle) }, true, true},
	}
	equal(t, "methods with a case", len(cases), len(methods))
	for method, x := range cases {
		before := len(r.proxy.calls(method))
		if x.topic {
			c.open(method, x.request("billing", "secret")).want(codeForbidden, "rule acl")
			c.open(method, x.request("billing", "%DLQ%theirs")).want(codeForbidden, "rule acl")
			c.open(method, x.request("billing", "SCHEDULE_TOPIC_XXXX")).want(codeIllegalTopic, "rule system-topic")
		}
		if x.group {
			c.open(method, x.request("theirs", "orders")).want(codeForbidden, "rule acl")
		}
		equal(t, method+" calls at the proxy after refusals", len(r.proxy.calls(method)), before)
		c.open(method, x.request("billing", "orders")).want(codeOK, "")
		equal(t, method+" calls at the proxy", len(r.proxy.calls(method)), before+1)
	}
	for _, method := range []string{"PullMessage", "UpdateOffset", "SyncLiteSubscription", "../grpc.channelz.v1.Channelz/GetServers"} {
		equal(t, method, status.Code(c.open(method, nil).end()), codes.Unimplemented)
		equal(t, method+" calls at the proxy", len(r.proxy.calls(method)), 0)
	}
}

func TestAnswersNameOnlyTheGateway(t *testing.T) {
	r := newRig(t)
	c := r.client("one")
	want, err := endpointsOf(advertised)
	must(t, err)
	equal(t, "scheme", want.int32(endpointsScheme), schemeDomain)
	queues := []message{
		c.open(queryRoute, about("orders")).want(codeOK, "").get(routeQueues),
		c.open("QueryAssignment", inGroupOn("orders", "billing")).want(codeOK, "").get(assignments).get(assignmentQueue),
	}
	for _, queue := range queues {
		equal(t, "endpoints", queue.get(queueBroker).text(brokerEndpoints), string(want))
	}

	// Without an id from its sender, a message has its broker's address for one.
	const id = backendDigits + "00000000000000FF"
	r.proxy.outbox <- message{}.add(receivedMessage, storedIn("orders", id, r.brokers.store("orders", 0, 255, "")))
	poll := c.open("ReceiveMessage", receiving("billing", "orders"))
	delivered := poll.next()
	if !delivered.has(receivedMessage) {
		delivered = poll.next()
	}
	wantNoBackend(t, delivered)
	system := delivered.get(receivedMessage).get(messageSystem)
	equal(t, "store host", system.text(systemStoreHost), advertised)

	acked := c.open("AckMessage", inGroupOn("billing", "orders").add(ackEntries, message{}.add(ackID, system.get(systemID)))).want(codeOK, "")
	equal(t, "id at the proxy", r.proxy.calls("AckMessage")[0].request.get(ackEntries).text(ackID), id)
	equal(t, "id in the result", acked.get(ackResults).text(ackID), system.text(systemID))

	r.proxy.change(func() {
		r.proxy.answer = message{}.add(responseStatus, newStatus(codeInternal, "wait response on <"+backendHost+"> timeout"))
	})
	c.open("Heartbeat", nil).want(codeInternal, "timeout")
	r.proxy.server.Stop()
	if err := c.open("Heartbeat", nil).end(); status.Code(err) != codes.Unavailable || strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("without a proxy: %v", err)
	}
}

func TestMessageRules(t *testing.T) {
	r := newRig(t)
	c := r.client("one")
	delayed := func(by time.Duration) message {
		return message{}.add(systemDeliverAt, message{}.addInt(timeSeconds, time.Now().Add(by).Unix()))
	}
	shows := map[string]message{
		gateway.MessageNormal: nil, gateway.MessageDelay: delayed(time.Minute),
		gateway.MessagePartitionOrder: message{}.addText(systemGroup, "key"),
		// Java keeps the low half of an enum.
		gateway.MessageTransaction: message{}.addInt(systemType, 1<<32+typeTransaction),
	}
	for topic := range shows {
		r.create(topic, topic)
		r.grant(writing(topic))
		for kind, system := range shows {
			if kind == topic {
				c.open("SendMessage", sending(topic, system)).want(codeOK, "")
			} else {
				c.open("SendMessage", sending(topic, system)).want(codeWrongType, "rule message-type")
			}
		}
	}
	// The limit is three times the retention of an hour.
	inside, past := sending("delay", delayed(3*time.Hour-time.Second)), sending("delay", delayed(3*time.Hour+2*time.Minute))
	c.open("SendMessage", inside).want(codeOK, "")
	sent := len(r.proxy.calls("SendMessage"))

	withProperty := func(key, value string) message {
		return sending("orders", nil).edit(sendMessages, func(m message) message {
			return m.add(messageUser, message{}.addText(entryKey, key).addText(entryValue, value))
		})
	}
	for _, x := range []struct {
		request message
		code    int32
		part    string
	}{
		{past, codeIllegalDelay, "rule delay-limit"},
		{append(inside, past...), codeIllegalDelay, "rule delay-limit"},
		{append(sending("orders", nil), sending("orders", shows["delay"])...), codeWrongType, "types normal and delay"},
		{append(sending("orders", nil), sending("secret", nil)...), codeBadRequest, "different topics"},
		{withProperty("INNER_MULTI_DISPATCH", "%LMQ%theirs"), codeIllegalProperty, "reaches into other topics"},
		{withProperty("__SHARDINGKEY", "key"), codeWrongType, "rule message-type"},
		{sending("orders", message{}.addText(18, "trace\x02DELAY\x013")), codeIllegalProperty, "separators"},
		{sending("orders", nil).edit(sendMessages, func(m message) message { return m.add(messageTopic, named("secret")) }), codeBadRequest, "topic is a duplicate field"},
		{sending("orders", message{}.addText(21, "lite")), codeBadRequest, "lite_topic is not supported"},
		{message{0x0a, 0x7f}, codeBadRequest, "not protobuf"},
		{nil, codeBadRequest, "no messages"},
	} {
		c.open("SendMessage", x.request).want(x.code, x.part)
	}
	tooLarge := sending("orders", message{}.add(1, bytes.Repeat([]byte("x"), 1<<20)))
	equal(t, "a request above the limit", status.Code(c.open("SendMessage", tooLarge).end()), codes.ResourceExhausted)
	equal(t, "sends at the proxy", len(r.proxy.calls("SendMessage")), sent)

	c.open("SendMessage", sending("orders", nil)).want(codeOK, "")
	equal(t, "the request at the proxy", string(r.proxy.calls("SendMessage")[sent].request), string(sending("orders", nil)))
}

func TestAutoCreate(t *testing.T) {
	for name, x := range map[string]struct {
		setup   func(*rig)
		code    int32
		created bool
	}{
		"off":     {func(*rig) {}, codeNoTopic, false},
		"on":      {func(r *rig) { r.spec.Settings.AutoCreate.Enabled = true }, codeOK, true},
		"observe": {func(r *rig) { r.spec.Observe = true }, codeOK, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.spec.Logins = gateway.LoginsNone }, x.setup)
			c := r.client("one")
			c.open("ReceiveMessage", receiving("billing", "fresh")).want(codeNoTopic, "does not exist")
			c.open(queryRoute, about("%RETRY%made-up")).want(codeNoTopic, "rule name-reserved")
			c.open(queryRoute, about("fresh")).want(x.code, "")
			_, created := r.brokers.topics.Load("fresh")
			equal(t, "created", created, x.created)
			equal(t, "asked the proxy", len(r.proxy.calls(queryRoute)) == 1, x.code == codeOK)
		})
	}
}

func TestSendWaitsForTheProxysRoute(t *testing.T) {
	r := newRig(t)
	c := r.client("one")
	r.proxy.change(func() { r.proxy.routed = "broker-b" })
	c.open("SendMessage", sending("orders", nil)).want(codeInternal, "rule proxy-route")
	r.proxy.change(func() { r.proxy.routed = "broker-a" })
	for range 3 {
		c.open("SendMessage", sending("orders", nil)).want(codeOK, "")
	}
	equal(t, "route checks", len(r.proxy.calls(queryRoute)), 2)
}

func TestQuotas(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.spec.Settings.Limits = gateway.Limits{Producers: 1, Consumers: 1, ProduceBytesPerSecond: 100}
	})
	first, second := r.client("first"), r.client("second")
	first.open("ReceiveMessage", receiving("billing", "orders")).want(codeOK, "")
	first.open("ReceiveMessage", receiving("billing", "orders")).want(codeOK, "")
	second.open("ReceiveMessage", receiving("billing", "orders")).want(codeTooMany, "consumer")
	first.open("SendMessage", sending("orders", message{}.add(1, bytes.Repeat([]byte("x"), 100_000)))).want(codeOK, "")
	second.open("SendMessage", sending("orders", nil)).want(codeTooMany, "producer")

	first.open("NotifyClientTermination", nil).want(codeOK, "")
	second.open("ReceiveMessage", receiving("billing", "orders")).want(codeOK, "")
	second.open("SendMessage", sending("orders", nil)).want(codeTooMany, "rule rate-quota")
	equal(t, "sends at the proxy", len(r.proxy.calls("SendMessage")), 1)
	second.Close()
	eventually(t, "a closed connection's members are not counted", func() bool { return r.counted() == [2]int64{} })
}

func TestClientKeepsItsProxyUntilThatFails(t *testing.T) {
	other := newProxyDouble(t)
	r := newRig(t, func(r *rig) { r.options.Proxies = append(r.options.Proxies, other.address) })
	for range 4 {
		r.client("one").open("Heartbeat", nil).want(codeOK, "")
	}
	own, spare := r.proxy, other
	if len(own.calls("Heartbeat")) == 0 {
		own, spare = spare, own
	}
	equal(t, "calls at one proxy", len(own.calls("Heartbeat")), 4)
	own.server.Stop()
	c := r.client("one")
	eventually(t, "the other proxy is asked", func() bool {
		_ = c.open("Heartbeat", nil).end()
		return len(spare.calls("Heartbeat")) > 0
	})
}

func TestInstanceWithoutProxies(t *testing.T) {
	r := newRig(t, func(r *rig) { r.options.Proxies = nil })
	r.client("one").open(queryRoute, about("orders")).want(codeUnsupported, "backend.proxies")
}

func TestShutdownDoesNotWaitForStreams(t *testing.T) {
	r := newRig(t)
	c := r.client("one")
	streams := []exchange{c.open(telemetry, subscribing("billing", "orders")), c.open("ReceiveMessage", receiving("billing", "orders"))}
	for _, stream := range streams {
		stream.want(codeOK, "")
	}
	r.front.Shutdown(context.Background())
	for _, stream := range streams {
		if err := stream.end(); status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "stopping") {
			t.Errorf("a stream ended with %v", err)
		}
	}
}

func TestAPanicSparesOtherClients(t *testing.T) {
	r := newRig(t)
	bystander := r.client("bystander")
	bystander.open("SendMessage", sending("orders", nil)).want(codeOK, "")
	r.quotas.Panics.Store(true)
	var response message
	if err := r.client("victim").open("SendMessage", sending("orders", nil)).RecvMsg(&response); err == nil || r.quotas.Panics.Load() {
		t.Errorf("the call did not panic, and was answered %q", response)
	}
	bystander.open("SendMessage", sending("orders", nil)).want(codeOK, "")
}
