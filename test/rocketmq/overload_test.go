package rocketmq_test

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"topicgate/gateway"
	"topicgate/test/harness"
)

func TestOverloadStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 3<<20)
	start := func(t *testing.T, memory string) (u *user, pull fields, join func(...[]byte) net.Conn, healthy func()) {
		u = startRig(t, 1, map[string]string{"main": "logins: gateway"}, "process: {memory: "+memory+"}").newUser(t, "main")
		topic := u.create("large", gateway.MessageNormal, 2)
		pull = pullFields(topic, u.introduce(u.named("g")))
		join = func(sent ...[]byte) net.Conn {
			conn, err := net.Dial("tcp", u.master(0))
			check(t, err)
			t.Cleanup(func() { conn.Close() })
			_, err = conn.Write(bytes.Join(sent, nil))
			check(t, err)
			return conn
		}
		return u, pull, join, func() {
			u.store(topic, large)
			harness.Eventually(t, func() error { // a broker indexes a message after it has acknowledged it
				pulled := u.call(u.master(0), codePull, pull, "")
				if pulled.Code != codeSuccess && pulled.Code != codeNothingNew {
					t.Fatalf("a pull got code %d: %s", pulled.Code, pulled.Remark)
				}
				return harness.Unless(len(pulled.Body) > len(large), "a pull brought %d bytes", len(pulled.Body))
			})
		}
	}
	t.Run("writers that stall", func(t *testing.T) {
		u, _, join, healthy := start(t, "512MB")
		u.replicas[0].Overload(t, harness.Crowd{Size: 1000, Join: func() net.Conn { return join(harness.BegunFrame(16<<20 - 4)) }}, healthy)
	})
	// The least budget spares the shared brokers a crowd that would fill the usual one.
	t.Run("consumers that never read", func(t *testing.T) {
		u, pull, join, healthy := start(t, "256MB")
		var pulls [][]byte
		for number := range 3 {
			frame, err := harness.RocketMQCommand{Code: codePull, Opaque: number, Fields: pull}.Frame(u.name, u.secret)
			check(t, err)
			pulls = append(pulls, frame)
		}
		u.replicas[0].Overload(t, harness.Crowd{Size: 36, Join: func() net.Conn { return join(pulls...) }}, healthy)
	})
}
