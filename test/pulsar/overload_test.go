package pulsar_test

import (
	"net"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"topicgate/test/harness"
)

func TestOverloadStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	const cmdSubscribe, cmdFlow, cmdSuccess = 4, 11, 13
	large := strings.Repeat("x", 3<<20)
	start := func(t *testing.T, memory string) (u *user, topic string, healthy func()) {
		r := startRig(t, 1, map[string]string{"main": "logins: gateway"}, func(_ int, config string) string { return config + "process: {memory: " + memory + "}\n" })
		u = r.newUser(t, "main")
		topic = u.create(u.topic("large"), plain)
		client := u.client(0)
		producer := u.producer(client, pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
		consumer := u.consumer(client, pulsar.ConsumerOptions{Topic: topic})
		return u, topic, func() {
			u.send(producer, large)
			if size := len(u.next(consumer).Payload()); size != len(large) {
				t.Fatalf("a message came with %d bytes", size)
			}
		}
	}
	t.Run("writers that stall", func(t *testing.T) {
		u, _, healthy := start(t, "512MB")
		u.replicas[0].Overload(t, harness.Crowd{Size: 1000, Join: func() net.Conn {
			c := u.raw("")
			_, err := c.Write(harness.BegunFrame(5 << 20))
			check(t, err)
			return c
		}}, healthy)
	})
	// The least budget spares the shared brokers a crowd that would fill the usual one.
	t.Run("consumers that never read", func(t *testing.T) {
		u, topic, healthy := start(t, "256MB")
		u.consumer(u.client(0), pulsar.ConsumerOptions{Topic: topic, SubscriptionName: u.name + "-keeper"}).Close() // or the broker would keep nothing for the crowd
		healthy()
		healthy()
		owner := u.ownerOf(topic)
		u.replicas[0].Overload(t, harness.Crowd{Size: 36, Join: func() net.Conn {
			const earliest = 1
			c := u.raw(owner)
			c.call(cmdSubscribe, proto{}.text(1, topic).text(2, harness.Unique(u.name)).number(3, 0).number(4, 1).number(5, 2).number(13, earliest), cmdSuccess)
			c.write(cmdFlow, proto{}.number(1, 1).number(2, 3))
			return c
		}}, healthy)
	})
}
