package rocketmq

import (
	"io"
	"net"
	"strings"
	"testing"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/wire"
)

// FuzzRequests sends one signed request as a key that has no right on the topic secret. Its fields are lines of KEY=VALUE.
func FuzzRequests(f *testing.F) {
	shared := newRig(f)
	shared.broker.store(1, "secret")
	for code := range shared.server.commands {
		for _, topic := range []string{"orders", "secret"} {
			f.Add(int16(code), "topic="+topic+"\nb="+topic+"\nconsumerGroup=billing\ngroup=billing\nf=0\nsysFlag=0\noffset=1\nperm=6\ni="+identified(),
				naming(code, topic, "billing").Body)
		}
	}
	f.Add(int16(wire.Heartbeat), "", joining("billing", "orders").Body)
	f.Add(int16(wire.SendBatch), "b=orders\nf=0\nm=true", []byte(batched(uniqueKey, "AB12")))
	leaked, ended := make(chan string, 1), f.Context().Done()
	go func() {
		for {
			select {
			case r := <-shared.broker.heard:
				if field, guarded := topicFields[r.Code]; guarded && r.Text(field) == "secret" {
					select {
					case leaked <- string(r.Append(nil)):
					default:
					}
				}
				if !r.IsOneway() {
					r.answer(wire.Success, "")
				}
			case <-ended:
				return
			}
		}
	}()
	f.Fuzz(func(t *testing.T, code int16, fields string, body []byte) {
		request := wire.Request(wire.Code(code), body)
		for line := range strings.SplitSeq(fields, "\n") {
			if key, value, ok := strings.Cut(line, "="); ok {
				request.Set(key, value)
			}
		}
		slot := 0
		if entry := shared.server.commands[request.Code]; entry != nil && entry.ofNameServer {
			slot = nameServerSlot
		}
		c := (&rig{TB: t, ports: shared.ports}).dial(slot)
		_, _ = c.conn.Write(c.frame(request))
		_ = c.conn.(*net.TCPConn).CloseWrite()
		answers, _ := io.ReadAll(c.conn)
		_ = c.conn.(*net.TCPConn).SetLinger(0)
		for _, address := range []string{*shared.broker.master.Load(), shared.broker.nameServer, backendIP} {
			if strings.Contains(string(answers), address) && !strings.Contains(fields+string(body), address) {
				t.Fatalf("the client learned %s: %q", address, answers)
			}
		}
		equal(t, "panics", int(counted(t, shared.server.metrics.Closed.WithLabelValues(string(ending.Panic)))), 0)
		select {
		case request := <-leaked:
			t.Fatalf("the master got %q", request)
		default:
		}
	})
}

// topicFields says where the requests that write or read messages name their topic.
var topicFields = map[wire.Code]string{
	wire.Send: topicField, wire.SendV2: "b", wire.SendBatch: "b", wire.Pull: topicField, wire.LitePull: topicField, wire.Pop: topicField, wire.Peek: topicField,
}
