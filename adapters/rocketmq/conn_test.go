package rocketmq

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

func TestBadInputEndsOnlyItsConnection(t *testing.T) {
	r := newRig(t, func(l *limits) { l.stall, l.headerBytes = 200*time.Millisecond, 1000 })
	bystander := r.dial(0)
	bystander.pass(sending("orders", "note", strings.Repeat("x", 700)))
	for input, cause := range map[string]ending.Cause{
		sized(4, sized(4, `{"code":10,"extFields":{"topic":"orders","topic":"secret"}}`)): ending.Malformed,
		sized(4, "\x00\x00\x10\x00{}"): ending.Malformed,
		sized(4, ""):                   ending.Malformed,
		"\x01\x00\x00\x01":             ending.Oversized,
		"GET / HTTP/1.1\r\n\r\n":       ending.Oversized,
		"\x00\x00\x10\x00begun":        ending.Stalled,
		string(sending("orders", "note", strings.Repeat("x", 1000)).Append(nil)): ending.Oversized,
	} {
		for _, loggedIn := range []bool{false, true} {
			c, before := r.dial(0), r.closed(cause)
			if loggedIn {
				c.pass(sending("orders"))
			}
			c.write([]byte(input))
			c.wantClosed(cause, before)
		}
	}
	bystander.pass(sending("orders"))
}

func TestAPanicEndsOneConnection(t *testing.T) {
	r := newRig(t)
	bystander, c := r.dial(0), r.dial(0)
	bystander.pass(sending("orders"))
	r.panics = 1
	r.quotas.Panics.Store(true)
	c.ask(sending("orders")).wantClosed(ending.Panic, 0)
	bystander.pass(sending("orders"))
}

func TestFramesMayComeInAnyPieces(t *testing.T) {
	c := newRig(t).dial(0)
	binary := sending("orders")
	binary.Binary = true
	both := append(c.frame(sending("orders")), c.frame(binary)...)
	for i := range both {
		c.write(both[i : i+1])
	}
	first, second := c.broker.next(wire.SendV2), c.broker.next(wire.SendV2)
	second.answer(wire.Success, "")
	first.answer(wire.FlushTimeout, "")
	equal(t, "the second response is binary", c.want(wire.Success, "").Binary, true)
	equal(t, "the first response's number", c.want(wire.FlushTimeout, "").Opaque, 1)
}

func TestOneResponseCannotPassAsAnother(t *testing.T) {
	c := newRig(t).dial(0)
	parked := c.ask(consuming(wire.Pull, "orders", "billing")).broker.next(wire.Pull)
	unasked := wire.Request(wire.Success, []byte(stored(1, "secret"))).Reply(wire.Success, "")
	unasked.Opaque = 99
	parked.write(unasked)
	c.write(unasked.Append(nil))
	c.pass(sending("orders"))

	c.opaque = parked.Opaque - 1
	c.ask(consuming(wire.MaxOffset, "orders", "")).wantClosed(ending.Malformed, 0)
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	c := newRig(t, func(l *limits) { l.inFlight = 1 }).dial(0)
	first := c.ask(sending("orders")).broker.next(wire.SendV2)
	c.ask(sending("orders")).want(wire.SystemBusy, "in flight")
	first.answer(wire.Success, "")
	c.want(wire.Success, "")
	c.pass(sending("orders"))
}

func TestEveryRequestIsVerifiedAndSignedAnew(t *testing.T) {
	r := newRig(t)
	bob := wire.Account{Key: "bob", Secret: "another long password"}
	_, err := r.users.CreateUser(t.Context(), operator, bob.Key, gateway.UserChange{Password: &bob.Secret, AllPermitted: new(true)})
	must(t, err)
	c := r.dial(0)
	got := c.pass(sending("orders"))
	expected := got.Clone()
	wire.NewSigner(ownAccount).Sign(expected)
	equal(t, "the login", got.Text(wire.AccessKey)+got.Text(wire.Signature), ownAccount.Key+expected.Text(wire.Signature))
	equal(t, "the template", got.Text("c"), "!!!!!!")

	c.write(bytes.Replace(c.frame(sending("orders")), []byte("the body"), []byte("new body"), 1))
	c.want(wire.NoPermission, "authentication failed")
	c.signer = wire.NewSigner(wire.Account{})
	c.ask(sending("orders")).want(wire.NoPermission, "needs an access key")
	c.signer = wire.NewSigner(bob)
	c.ask(sending("secret")).want(wire.NoPermission, "one access key")
	c.signer = wire.NewSigner(alice)
	c.pass(consuming(wire.MaxOffset, "orders", ""))

	_, err = r.users.UpdateUser(t.Context(), operator, alice.Key, gateway.UserChange{Password: &bob.Secret})
	must(t, err)
	c.wantClosed(ending.Login, 0)
}

// Only a certificate's login expires, and this rig has no TLS.
func TestAnExpiredLoginEndsItsConnection(t *testing.T) {
	r := newRig(t)
	c := r.dial(0)
	c.pass(sending("orders"))
	for conn := range r.server.conns.All() {
		conn.renewing.Lock()
		expired := *conn.session.Load()
		expired.login.Expires = time.Now()
		conn.session.Store(&expired)
		conn.renewing.Unlock()
	}
	r.quotas.Touch()
	c.wantClosed(ending.Login, 0)
}

func TestSilenceEndsAConnection(t *testing.T) {
	newRig(t, func(l *limits) { l.silence = 50 * time.Millisecond }).dial(0).wantClosed(ending.Idle, 0)
}

func TestShutdownWaitsForTheAnswersToSends(t *testing.T) {
	c := newRig(t).dial(0)
	sent := c.ask(sending("orders")).broker.next(wire.SendV2)
	go c.shutDown()
	eventually(t, "the gateway is stopping", func() bool { return c.closed(ending.Shutdown) == 1 })
	sent.answer(wire.Success, "")
	c.want(wire.Success, "")
	c.wantClosed(ending.Shutdown, 0)
}

func TestAClientGoesWithItsBroker(t *testing.T) {
	r := newRig(t)
	c := r.dial(0)
	c.pass(sending("orders")).conn.Close()
	c.wantClosed(ending.Broker, 0)

	c = r.dial(0)
	c.ask(consuming(wire.Pull, "orders", "billing")).broker.next(wire.Pull).answer(wire.Success, "not a message")
	c.wantClosed(ending.Backend, 0)

	// A new master takes over the port.
	c = r.dial(0)
	c.pass(sending("orders"))
	successor := r.broker.listen()
	r.broker.master.Store(&successor)
	r.dial(nameServerSlot).ask(consuming(wire.GetRoute, "orders", "")).want(wire.Success, "")
	c.wantClosed(ending.Broker, 1)
	equal(t, "the master", r.dial(0).pass(sending("orders")).conn.LocalAddr().String(), successor)
}
