package rocketmq_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"topicgate/gateway"
	"topicgate/test/harness"
)

// forwarder relays a listener's ports as a load balancer would, and keeps all that clients are sent.
type forwarder struct {
	harness.Relay

	mu   sync.Mutex
	seen bytes.Buffer
}

func newForwarder(t *testing.T, front, behind int) *forwarder {
	f := &forwarder{}
	f.Response = func(l *harness.Link, data []byte) error {
		f.mu.Lock()
		f.seen.Write(data)
		f.mu.Unlock()
		return harness.Write(l.Client, data)
	}
	for i := range listenerPorts {
		f.Serve(t, harness.Address(front+i), harness.Address(behind+i))
	}
	return f
}

func (f *forwarder) saw(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return bytes.Contains(f.seen.Bytes(), []byte(text))
}

// TestClientsSeeOnlyTheirListener has one listener behind a forwarder, and another under a host name.
func TestClientsSeeOnlyTheirListener(t *testing.T) {
	t.Parallel()
	r := &rig{cluster: sharedCluster(t)}
	behind := harness.Ports(t, 3*listenerPorts)
	front, inside := behind+listenerPorts, behind+2*listenerPorts
	f := newForwarder(t, front, behind)
	gate := launch(t, fmt.Sprintf(`state: {dir: state}
instances:
  - {name: main, protocol: rocketmq, listen: %q, advertise: %q, brokerPorts: 4, logins: gateway, %s,
     listeners: [{name: inside, listen: %q, advertise: "localhost:%d", brokerPorts: 4}]}
`, harness.Address(behind), harness.Address(front), r.backend(false), harness.Address(inside), inside), map[string]int{"main": front})
	gate.awaitStatus(t, "main", "Running")
	r.replicas = []*replica{gate}
	u := r.newUser(t, "main")
	topic, group, p := u.create("seen", gateway.MessageNormal, 2), u.introduce(u.named("g")), u.producer()
	u.send(p, text(topic, "one"))
	u.send(p, text(topic, "two"), text(topic, "three"))
	_, err := u.startConsumer(topic, group, consumer.ConsumeRetryLater, consumer.WithMaxReconsumeTimes(1))
	check(t, err)
	u.awaitMessages("%DLQ%"+group, 3)
	u.wantCode(u.call(u.nameServer(), 106, nil, ""), codeSuccess, "")
	u.wantCode(u.call(u.master(0), codeSend, sendFields(topic, "queueId", "9"), "any"), codeInvalid, "Producer: (a broker)")

	// The VIP port leads to the same broker, under the same policy.
	vip := harness.Address(front + 1)
	if id := u.wantCode(u.call(vip, codeSend, sendFields(topic), "vip"), codeSuccess, "").Fields["msgId"]; !strings.HasPrefix(id, idPrefix(u.master(0))) {
		t.Errorf("the id %s is not the first master's", id)
	}
	u.wantCode(u.call(vip, codeSend, sendFields("not-"+topic), "vip"), codeNoPermission, "(rule acl)")

	forms := func(port int) []string {
		digits := idPrefix(harness.Address(port))
		raw, _ := hex.DecodeString(digits)
		return []string{harness.Address(port), digits, string(raw)}
	}
	for _, form := range forms(front + 3) {
		if !f.saw(form) {
			t.Errorf("the clients never saw the first master as %q", form)
		}
	}
	for _, port := range append([]int{behind + 3, behind + 4, inside + 3, inside + 4}, r.cluster.Ports...) {
		for _, form := range forms(port) {
			if f.saw(form) {
				t.Errorf("the clients saw port %d as %q", port, form)
			}
		}
	}

	route := u.call(harness.Address(inside), codeRoute, fields{"topic": topic}, "")
	if want := fmt.Sprintf(`"0":"localhost:%d"`, inside+4); !strings.Contains(string(route.Body), want) {
		t.Errorf("the other listener's route lacks %s: %s", want, route.Body)
	}
	if id := u.call(harness.Address(inside+3), codeSend, sendFields(topic), "any").Fields["msgId"]; !strings.HasPrefix(id, idPrefix(harness.Address(inside+3))) {
		t.Errorf("the other listener gave the id %s", id)
	}

	// The ports are the same after a restart, before anybody has asked for a route.
	gate.Restart()
	u.send(p, text(topic, "again"))
}
