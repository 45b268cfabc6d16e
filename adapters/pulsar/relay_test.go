package pulsar

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
)

func TestMessagesKeepTheirBytesAndOrder(t *testing.T) {
	t.Parallel()
	const count = 400
	r := newRig(t)
	c := r.connect("alice")
	c.produce(orders, 1)
	c.subscribe(1)
	r.broker.on(wire.Send, func(h heard) {
		h.send(wire.Delivery, delivery(1, int(h.Body.Uint(2))), h.Payload...)
		r.broker.answer(h)
	})
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1<<(i%19)) }
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for i := range count {
			c.send(wire.Send, fields(1, 1, 2, i), payload(i)...)
			c.send(wire.Ping, nil) // so that the gateway's own frames come between
		}
	})
	for delivered, receipts := 0, 0; receipts < count; {
		command, err := c.read()
		must(t, err)
		switch command.Type {
		case wire.Delivery:
			equal(t, "the message is intact", bytes.Equal(command.Payload, payload(delivered)), true)
			delivered++
		case wire.SendReceipt:
			equal(t, "receipt", [2]int{int(command.Body.Uint(2)), delivered}, [2]int{receipts, receipts + 1})
			receipts++
		default:
			equal(t, "command", command.Type, wire.Pong)
		}
	}
}

func TestBrokersAreNeverNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := r.connect("alice")
	c.produce(orders, 1)
	broker, url := c.subscribe(1), "pulsar://"+r.broker.address
	broker.send(wire.TopicMigrated, fields(1, 1, 2, 0, 3, url))
	broker.send(wire.LookupResponse, fields(1, url, 3, wire.Found, 4, 9))
	for _, kind := range []wire.Type{wire.CloseProducer, wire.CloseConsumer} {
		broker.send(kind, fields(1, 1, 2, noRequest, 3, url, 4, url))
		equal(t, kind.String(), string(c.expect(kind)), string(fields(1, 1, 2, noRequest)))
	}
	r.expectCounted(0, 0)
	for kind, text := range map[wire.Type]wire.Field{
		wire.Error: 3, wire.SendError: 4, wire.AckResponse: 5, wire.ConsumerStatsResponse: 3, wire.GetSchemaResponse: 3, wire.GetOrCreateSchemaResponse: 3,
		wire.TCClientConnectResponse: 3, wire.AddPartitionToTxnResponse: 5, wire.AddSubscriptionToTxnResponse: 5, wire.EndTxnResponse: 5,
	} {
		broker.send(kind, fields(1, 9, text, "lost "+r.broker.address))
		equal(t, kind.String(), string(c.expect(kind)), string(fields(1, 9, text, "lost (a broker)")))
	}
	c.endsWith(ending.Backend, func() { broker.send(71, fields(1, url)) })
	c = r.connect("alice")
	broker = c.subscribe(1)
	c.endsWith(ending.Broker, func() { broker.Close() })
}

func TestAThrottledConnectionIsStillPinged(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.settings.Limits.ProduceBytesPerSecond = 1000 })
	c := r.connect("alice")
	c.produce(orders, 1)
	broker := c.subscribe(1)
	for i := range 2 {
		c.send(wire.Send, fields(1, 1, 2, i), make([]byte, 200_000>>(i*10))...)
	}
	c.expect(wire.SendReceipt)
	conn := r.conns()[0]
	eventually(t, "the pause begins", func() bool { return conn.throttledUntil.Load() > 0 })
	for conn := range r.server.conns.All() {
		conn.tick(time.Now(), r.rules.Epoch())
		conn.tick(time.Now().Add(r.server.limits.ping), r.rules.Epoch())
	}
	c.expect(wire.Ping)
	r.broker.await(t, wire.Ping, 1)
	broker.send(wire.Ping, nil)
	r.broker.await(t, wire.Pong, 1)
	broker.send(wire.Delivery, delivery(1, 1))
	c.expect(wire.Delivery)
	equal(t, "sends at the broker", len(r.broker.heard(wire.Send)), 1)
}

func TestShutdownWaitsForReceipts(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.server.limits.farewell = testPatience })
	c := r.connect("alice")
	c.produce(orders, 1)
	r.broker.on(wire.Send, silent)
	c.send(wire.Send, fields(1, 1, 2, 0), 'x')
	sent := r.broker.await(t, wire.Send, 1)
	c.endsWith(ending.Shutdown, func() {
		go r.shutDown()
		eventually(t, "the connection is ending", func() bool { return r.closed(ending.Shutdown) == 1 })
		r.broker.answer(sent)
		c.expect(wire.SendReceipt)
	})
}

// sink counts what is written to it.
type sink struct {
	net.Conn
	bytes int
}

func (s *sink) Write(p []byte) (int, error)    { s.bytes += len(p); return len(p), nil }
func (*sink) SetWriteDeadline(time.Time) error { return nil }

// Not parallel, since allocations are counted over the process.
func TestRelayingAllocatesNothing(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.Limits.ProduceBytesPerSecond = 1 << 40 })
	toClient, toBroker := &sink{}, &sink{}
	up := &upstream{link: newLink(toBroker, 0, 0)}
	c := &conn{server: r.server, ctx: t.Context(), client: newLink(toClient, 0, 0), broker: up, queued: up, members: map[memberKey]*member{
		{gateway.RoleProducer, 1}: {sent: true, seat: seat{up: up}, flow: r.rules.Flow(t.Context(), operator, gateway.RoleProducer, orders)},
		{gateway.RoleConsumer, 1}: {sent: true, seat: seat{up: up}, flow: r.rules.Flow(t.Context(), operator, gateway.RoleConsumer, orders)},
	}}
	send, ack := wire.Frame(wire.Send, fields(1, 1, 2, 1), batchOf(3)...), wire.Frame(wire.Ack, fields(1, 1, 2, 0, 3, fields(1, 7, 2, 1)))
	receipt, message := wire.Frame(wire.SendReceipt, fields(1, 1, 2, 1)), wire.Frame(wire.Delivery, delivery(1, 1), batchOf(3)...)
	const runs = 2000
	allocations := testing.AllocsPerRun(runs-1, func() {
		must(t, c.handle(send))
		must(t, c.handle(ack))
		for _, frame := range [][]byte{receipt, message} {
			command, _ := wire.Read(frame)
			must(t, c.receive(up, command, frame))
		}
		must(t, c.broker.flush())
		must(t, c.client.flush())
	})
	equal(t, "allocations", allocations, 0)
	equal(t, "bytes relayed", toBroker.bytes+toClient.bytes, runs*(len(send)+len(ack)+len(receipt)+len(message)))
}

func TestAPanicEndsOneConnection(t *testing.T) {
	r := newRig(t)
	bystander, c := r.connect("alice"), r.connect("alice")
	r.panics = 1
	r.quotas.Panics.Store(true)
	c.endsWith(ending.Panic, func() { c.send(wire.Producer, producerOn(orders, 1)) })
	bystander.produce(orders, 1)
}
