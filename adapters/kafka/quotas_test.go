package kafka

import (
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/kafka/internal/kafkatest"
	"topicgate/gateway"
)

func produceBatch(topic string, records int32, more ...string) *kmsg.ProduceRequest {
	request := produceTo(topic, 1, 0)
	request.Topics[0].Partitions[0].Records = kafkatest.Batch(records)
	for _, other := range more {
		request.Topics = append(request.Topics, produceBatch(other, records).Topics...)
	}
	return request
}

func fetched(topic string, records int32) *kmsg.FetchResponse {
	return &kmsg.FetchResponse{Version: 11, Topics: []kmsg.FetchResponseTopic{
		{Topic: topic, Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: kafkatest.Batch(records)}}},
	}}
}

// fetchWith reads payments, with a refused topic beside it if the request is to be decoded.
func fetchWith(decoded bool) *kmsg.FetchRequest {
	request := fetchFrom("payments")
	if decoded {
		request.Topics = append(request.Topics, fetchFrom("secret").Topics...)
	}
	return request
}

func fivePayments(request kmsg.Request) kmsg.Response {
	if request.Key() == kmsg.Fetch.Int16() {
		return fetched("payments", 5)
	}
	return nil
}

func TestEachTopicIsChargedWhatPassed(t *testing.T) {
	r, _ := stubbedRig(t, fivePayments)
	in, other, refused := r.quotas.Limit(gateway.RoleProducer, "payments"), r.quotas.Limit(gateway.RoleProducer, "other"), r.quotas.Limit(gateway.RoleProducer, "secret")
	out, c := r.quotas.Limit(gateway.RoleConsumer, "payments"), dialPort(t, r.port)
	for _, request := range []kmsg.Request{produceBatch("payments", 3, "other"), produceBatch("payments", 4, "secret"), fetchWith(false), fetchWith(true)} {
		c.call(request)
	}
	size := int64(len(kafkatest.Batch(1)))
	got := [...]int64{in.Messages.Load(), in.Bytes.Load(), other.Messages.Load(), refused.Bytes.Load(), out.Messages.Load(), out.Bytes.Load()}
	if want := [...]int64{7, 2 * size, 3, 0, 10, 2 * size}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAConsumerThatIgnoresItsThrottleIsHeld(t *testing.T) {
	for _, decoded := range []bool{false, true} {
		r, broker := stubbedRig(t, fivePayments, func(r *rig) { r.limits.throttleHold = 20 * time.Millisecond })
		flow, c := r.quotas.Limit(gateway.RoleConsumer, "payments"), dialPort(t, r.port)
		expect := func(c *rawClient, request *kmsg.FetchRequest, served, throttled bool) *kmsg.FetchResponse {
			t.Helper()
			before := broker.received[kmsg.Fetch].Load()
			response := c.call(request).(*kmsg.FetchResponse)
			if reached := broker.received[kmsg.Fetch].Load() > before; reached != served || len(response.Topics) > 0 != served || response.ThrottleMillis > 0 != throttled {
				t.Fatalf("decoded: %t: the broker was asked: %t; got %+v", decoded, reached, response)
			}
			return response
		}
		expect(c, fetchWith(decoded), true, false)
		flow.Pause(time.Hour)
		expect(c, fetchWith(decoded), true, true)
		expect(c, fetchWith(decoded), false, true)
		incremental := &kmsg.FetchRequest{Version: 11, ReplicaID: -1, SessionID: 1, SessionEpoch: 1}
		if response := expect(c, incremental, false, true); response.ErrorCode != kerr.FetchSessionIDNotFound.Code {
			t.Errorf("the session goes on after a request that the broker has not seen: %+v", response)
		}
		expect(dialPort(t, r.port), fetchWith(decoded), false, true)
		c.call(produceBatch("payments", 1))
		flow.Pause(0)
		expect(c, fetchWith(decoded), true, false)
	}
}

func TestAThrottledConsumerHasTimeForItsHeartbeats(t *testing.T) {
	const shortestSession, heartbeatEvery = 6 * time.Second, 3 * time.Second
	r, _ := stubbedRig(t, fivePayments, func(r *rig) { r.limits.throttleHold = time.Millisecond })
	r.quotas.Limit(gateway.RoleConsumer, "payments").Pause(time.Hour)
	response := dialPort(t, r.port).call(fetchWith(false)).(*kmsg.FetchResponse)
	told := time.Duration(response.ThrottleMillis) * time.Millisecond
	if gap := heartbeatEvery + defaultLimits.throttleHold + told; told == 0 || gap >= shortestSession {
		t.Errorf("after a pause of %s, heartbeats that queue behind the fetch are %s apart", told, gap)
	}
}

// throttled waits until a connection is in a pause.
func (r *rig) throttled(t *testing.T, do func()) {
	t.Helper()
	paused := func() float64 {
		families, _ := r.registry.Gather()
		for _, family := range families {
			if family.GetName() == "topicgate_throttled_seconds_total" {
				return family.GetMetric()[0].GetCounter().GetValue()
			}
		}
		return 0
	}
	before := paused()
	do()
	eventually(t, "a pause begins", func() bool { return paused() > before })
}

func TestAWritersPauseEndsWhenTheRateIsRaised(t *testing.T) {
	for _, write := range []*kmsg.ProduceRequest{produceBatch("payments", 1), produceBatch("payments", 1, "secret")} {
		r, broker := stubbedRig(t, nil)
		flow, c := r.quotas.Limit(gateway.RoleProducer, "payments"), dialPort(t, r.port)
		c.call(write)
		flow.Pause(time.Hour)
		// A new epoch does not make the connection wait for its debt a second time.
		r.quotas.Touch()
		r.throttled(t, func() { c.call(write) })
		c.send(write)
		if got := broker.received[kmsg.Produce].Load(); got != 2 {
			t.Fatalf("%d writes passed", got)
		}
		flow.Pause(0)
		c.receive(write, 0)
	}
}

func TestANewConnectionWaitsOutTheDebtOfEachTopic(t *testing.T) {
	r, broker := stubbedRig(t, nil, func(r *rig) { r.limits.throttleHold = 20 * time.Millisecond })
	in := r.quotas.Limit(gateway.RoleProducer, "payments")
	in.Pause(time.Hour)
	r.quotas.Limit(gateway.RoleConsumer, "payments").Pause(time.Hour)
	write, c := produceBatch("payments", 1), dialPort(t, r.port)
	c.call(produceBatch("other", 1))
	r.throttled(t, func() { c.send(write) })
	time.Sleep(5 * r.limits.throttleHold)
	if got := broker.received[kmsg.Produce].Load(); got != 1 {
		t.Fatalf("%d writes passed", got)
	}
	in.Pause(0)
	c.receive(write, 0)

	c.call(fetchFrom("other"))
	if response := c.call(fetchFrom("payments")).(*kmsg.FetchResponse); response.ThrottleMillis == 0 {
		t.Errorf("got %+v", response)
	}
}

func TestAShortDebtDoesNotReplaceALongOne(t *testing.T) {
	var c conn
	c.owe(pause{time.Hour, "payments"})
	c.owe(pause{time.Second, "other"})
	if due := c.debt.Load(); due.topic != "payments" {
		t.Errorf("got %+v", due)
	}
}

func TestAWriterThatLeavesDuringAPause(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of a close behind unread data")
	}
	r, broker := stubbedRig(t, nil)
	flow := r.quotas.Limit(gateway.RoleProducer, "payments")
	flow.Pause(time.Hour)
	for i, acks := range []int16{0, 1} {
		c := dialPort(t, r.port)
		r.throttled(t, func() { c.send(produceTo("payments", acks, 10)) })
		eventually(t, "it counts", func() bool { return r.quotas.Connections.Load() == int64(i+1) })
		c.conn.Close()
	}
	// The client that waited for an answer will write again. The other will not, so its write is kept.
	eventually(t, "one gives up its place", func() bool { return r.quotas.Connections.Load() == 1 })
	flow.Pause(0)
	eventually(t, "both have ended", func() bool { return r.quotas.Connections.Load() == 0 && broker.received[kmsg.Produce].Load() > 0 })
	if got := broker.received[kmsg.Produce].Load(); got != 1 {
		t.Errorf("%d writes passed", got)
	}
}

func TestAHeldWriteNeedsItsRightToTheEnd(t *testing.T) {
	r, broker := stubbedRig(t, nil)
	flow, c := r.quotas.Limit(gateway.RoleProducer, "payments"), dialPort(t, r.port)
	flow.Pause(time.Hour)
	r.throttled(t, func() { c.send(produceBatch("payments", 1)) })
	r.revoked.Store(true)
	r.quotas.Touch()
	flow.Pause(0)
	c.expectClose()
	if got := broker.received[kmsg.Produce].Load(); got != 0 {
		t.Errorf("%d writes passed", got)
	}
}

func TestAConnectionIsOneMemberOfEachTopicThatItUses(t *testing.T) {
	r, broker := stubbedRig(t, nil)
	r.quotas.Record("payments")
	c := dialPort(t, r.port+1)
	for range 2 {
		c.call(produceBatch("payments", 1, "made-up"))
		c.call(fetchFrom("payments"))
		r.quotas.Touch()
	}
	members := r.quotas.Members()
	if want := (gateway.Member{Role: gateway.RoleProducer, Topic: "payments", Name: "test"}); len(members) != 2 || members[0] != want || members[1].Role != gateway.RoleConsumer {
		t.Fatalf("got members %+v", members)
	}

	r.quotas.Full.Store(true)
	late, quota := dialPort(t, r.port+1), kerr.ThrottlingQuotaExceeded.Code
	write := late.call(produceBatch("payments", 1)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	read := late.call(fetchFrom("payments")).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	if write.ErrorCode != quota || write.ErrorMessage == nil || read.ErrorCode != quota || broker.received[kmsg.Produce].Load() != 2 || broker.received[kmsg.Fetch].Load() != 2 {
		t.Errorf("one too many got %+v and %+v", write, read)
	}
	r.quotas.Full.Store(false)
	c.conn.Close()
	eventually(t, "the places change hands", func() bool {
		return len(late.call(produceBatch("payments", 1)).(*kmsg.ProduceResponse).Topics) == 0 && len(r.quotas.Members()) == 1
	})
}

func TestAnIdleMemberLeavesUnlessItsSessionGoesOn(t *testing.T) {
	r, _ := stubbedRig(t, nil)
	c := &conn{server: r.Server, ctx: t.Context(), session: &session{}}
	defer c.uncount()
	must(t, c.verdicts.sync(c.ctx, r.Server, c.session))
	c.noteFetch(0)
	grants := map[string]*grant{}
	for name, use := range map[string]use{"written": writeTopic, "read": readTopic, "forgotten": readTopic} {
		r.quotas.Record(name)
		grants[name] = c.verdicts.onTopic(c.ctx, r.Server, use, name)
		c.join(grants[name])
	}
	c.forget(false, []byte("forgotten"))
	for i, step := range []struct {
		before func()
		left   int
	}{
		{func() {}, 3},
		{func() { c.noteFetch(1) }, 1},
		{func() { c.noteFetch(2); c.join(grants["written"]) }, 2},
		{func() { c.noteFetch(0); c.noteFetch(1); c.join(grants["written"]) }, 1},
		{func() {}, 0},
	} {
		step.before()
		if c.sweep(); len(r.quotas.Members()) != step.left {
			t.Fatalf("after sweep %d: got %+v, want %d members", i, r.quotas.Members(), step.left)
		}
	}
}

func TestAConnectionCountsFromItsLogin(t *testing.T) {
	r, _ := stubbedRig(t, nil, withGatewayLogins)
	login := &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00alice\x00password")}
	greet := func() *rawClient {
		c := dialPort(t, r.port)
		c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: gateway.MechanismPlain})
		return c
	}
	first, second := greet(), greet()
	if first.call(login); r.quotas.Connections.Load() != 1 {
		t.Fatalf("%d connections count", r.quotas.Connections.Load())
	}
	r.quotas.Crowded.Store(true)
	second.send(login)
	second.expectClose()
	first.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: gateway.MechanismPlain})
	first.call(login)
	first.conn.Close()
	eventually(t, "both have ended", func() bool { return r.closed(ending.Quota) == 1 && r.quotas.Connections.Load() == 0 })
}
