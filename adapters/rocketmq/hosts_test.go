package rocketmq

import (
	"net/netip"
	"strings"
	"testing"

	"topicgate/adapters/rocketmq/internal/wire"
)

const offsetInHex = "00000000000000AB"

func TestRoutesNameTheListener(t *testing.T) {
	c := newRig(t).dial(nameServerSlot)
	old, asking := consuming(wire.GetRoute, "orders", ""), consuming(wire.GetRoute, "orders", "")
	old.Version, asking.Version = firstStandardJSON-1, firstStandardJSON-1
	asking.Set("acceptStandardJsonOnly", "true")
	for request, id := range map[*wire.Command]string{
		old: `0`, asking: `"0"`, consuming(wire.GetRoute, "orders", ""): `"0"`, consuming(wire.GetRoute, "TBW102", ""): `"0"`, wire.Request(wire.GetCluster, nil): `0`,
	} {
		if body := string(c.ask(request).want(wire.Success, "").Body); !strings.Contains(body, `{`+id+`:"192.0.2.1:9879"}`) {
			t.Errorf("request %d of version %d: got %s", request.Code, request.Version, body)
		}
	}
}

func TestBrokersTakeTwoPortsEach(t *testing.T) {
	taken := map[int]bool{0: true}
	for slot := range 9 {
		port := portOffset(slot)
		if taken[port] || taken[port-vipGap] || slotsIn(port) != slot+1 || slotsIn(port-1) != slot {
			t.Fatalf("slot %d gets port %d, after %v", slot, port, taken)
		}
		taken[port], taken[port-vipGap] = true, true
	}
}

func TestIDsAndRemarksNameNoBroker(t *testing.T) {
	c := newRig(t).dial(0)
	id, wide, want := backendDigits+offsetInHex, strings.Repeat("F", 24)+backendDigits+offsetInHex, gatewayDigits+offsetInHex
	for given, want := range map[string]string{id: want, wide: want, id + "," + id: want + "," + want, "0": "0"} {
		c.ask(sending("orders")).broker.next(wire.SendV2).answer(wire.Success, "", "msgId", given)
		equal(t, "the id", c.want(wire.Success, "").Text("msgId"), want)
	}
	sent := c.ask(sending("orders")).broker.next(wire.SendV2)
	sent.write(sent.Reply(wire.NoPermission, "the broker["+backendIP+"] sending message is forbidden"))
	c.want(wire.NoPermission, "the broker[(a broker)] sending")
}

func TestMessagesNameNoBroker(t *testing.T) {
	c := newRig(t).dial(0)
	// A sender's own property must not draw attention from the broker's.
	retried := func(digits string) string {
		return stored(2, "%RETRY%billing", "MY_ORIGIN_MESSAGE_ID", offsetInHex+offsetInHex, "ORIGIN_MESSAGE_ID", digits+offsetInHex, retryTopic, "orders")
	}
	c.ask(consuming(wire.Pull, "%RETRY%billing", "billing")).broker.next(wire.Pull).answer(wire.Success, stored(1, "orders")+retried(backendDigits))
	equal(t, "the messages", string(c.want(wire.Success, "").Body), strings.ReplaceAll(stored(1, "orders")+retried(gatewayDigits), backendHost, gatewayHost))
}

// FuzzMessages runs behind listeners of both families, and leaves out every message of the topic secret.
func FuzzMessages(f *testing.F) {
	f.Add([]byte(stored(1, "orders") + stored(2, "secret") + stored(3, "orders", "ORIGIN_MESSAGE_ID", backendDigits+offsetInHex)))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, address := range []string{"192.0.2.1:9879", "[2001:db8::1]:9879"} {
			h, response := newHost(netip.MustParseAddrPort(address)), &wire.Command{Body: append([]byte(nil), body...)}
			ids := wire.Request(wire.Success, nil, "msgId", string(body))
			if h.inIDs(ids, "msgId"); len(body) >= 2*narrowHost+offsetDigits && !strings.HasPrefix(ids.Text("msgId"), string(h.digits)) {
				t.Fatalf("behind %s, the ids %q became %q", address, body, ids.Text("msgId"))
			}
			count, err := h.inMessages(response, func(m wire.Stored) (bool, error) { return string(m.Topic) != "secret", nil })
			for rest := response.Body; err == nil && len(rest) > 0; count-- {
				var m wire.Stored
				m, rest, err = wire.NextStored(rest)
				if host := string(m.StoreHost); err != nil || string(m.Topic) == "secret" || host != string(h.narrow) && host != string(h.wide) {
					t.Fatalf("behind %s, got %+v (error: %v)", address, m, err)
				}
			}
			equal(t, "messages counted but not there", count, 0)
		}
	})
}
