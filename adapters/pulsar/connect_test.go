package pulsar

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
)

func TestConnectIsBuiltAnewBothWays(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	connected := r.dial().call(wire.Connect, greeting("alice", 7, "claimed", 8, "claimed", 9, "claimed", wire.ConnectFeatures, everyFeature(), 11, "claimed"), wire.Connected)
	equal(t, "features offered", string(connected.Bytes(wire.ConnectedFeatures)), string(fields(4, 1, 5, 1)))
	equal(t, "protocol", connected.Uint(wire.ConnectedProtocol), protocolVersion)
	equal(t, "message size", connected.Uint(wire.ConnectedMaxMessage), 1<<20-framePadding)
	var told wire.Message
	for _, h := range r.broker.heard(wire.Connect) {
		if h.Body.Text(wire.ConnectClientVersion) == "test" {
			told = h.Body
		}
	}
	equal(t, "the broker is told", string(told.Without(wire.ConnectFeatures)), string(fields(1, "test", 4, protocolVersion, 5, "token", 3, "the gateway's token")))
	for feature := range wire.Field(10) {
		equal(t, "a feature is passed on", told.Bytes(wire.ConnectFeatures).Uint(feature) == 1, feature >= 1 && feature <= 5)
	}
}

func TestLogins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.dial().call(wire.Connect, fields(1, "test", 3, "alice:open:sesame", 5, "basic"), wire.Connected)
	for _, connect := range []wire.Message{
		greeting("forged"), greeting("alice@2020-01-01T00:00:00Z"), fields(1, "stranger"), fields(1, "stranger", 5, "tls"), fields(1, "stranger", 3, "alice:guess", 5, "basic"),
	} {
		c := r.dial()
		c.endsWith(ending.Login, func() { c.refused(wire.Connect, connect.Without(1).AddText(1, "stranger"), wire.AuthenticationError) })
	}
	for _, h := range r.broker.heard(wire.Connect) {
		equal(t, "a stranger reached the broker", h.Body.Text(wire.ConnectClientVersion) == "stranger", false)
	}
	newRig(t, func(r *rig) { r.server.options.Logins = gateway.LoginsNone }).connect("forged").produce(secret, 1)
}

// expire has the latest connection's login run out now.
func (r *rig) expire() {
	eventually(r, "one connection is swept", func() bool { return len(r.conns()) == 1 })
	for c := r.conns()[0]; ; {
		before := c.session.Load()
		next := *before
		if next.login.Expires = time.Now(); c.session.CompareAndSwap(before, &next) {
			return
		}
	}
}

func TestExpiryAndRefresh(t *testing.T) {
	t.Parallel()
	renewal := func(token string) wire.Message { return fields(wire.AuthBody, fields(1, "token", 2, token)) }
	r := newRig(t)
	c := r.connect("alice")
	for range 2 {
		r.expire()
		equal(t, "challenge", c.expect(wire.AuthChallenge).Bytes(wire.AuthBody).Text(wire.AuthData), "PulsarAuthRefresh")
		c.send(wire.AuthResponse, renewal("alice"))
		c.roundTrip()
	}
	equal(t, "renewals at the broker", len(r.broker.heard(wire.AuthResponse)), 0)
	c.endsWith(ending.Login, func() { c.refused(wire.AuthResponse, renewal("root"), wire.AuthenticationError) })

	c = r.dial()
	c.call(wire.Connect, greeting("alice"), wire.Connected) // it cannot renew
	c.endsWith(ending.Login, r.expire)

	c = r.connect("alice")
	c.endsWith(ending.Login, func() { r.users.deleted.Store("alice", true); r.grant("bob", useTransactions) })

	c = r.connect("bob")
	c.endsWith(ending.Login, func() {
		r.expire()
		c.expect(wire.AuthChallenge)
		for conn := range r.server.conns.All() {
			conn.checkExpiry(time.Now().Add(2 * r.server.limits.refresh))
		}
	})
}

func TestTheGatewayAnswersTheBrokersChallengesAndPings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	c := r.connect("alice")
	broker := c.subscribe(1)
	broker.send(wire.AuthChallenge, nil)
	broker.send(wire.Ping, nil)
	equal(t, "renewal", r.broker.await(t, wire.AuthResponse, 1).Body.Bytes(wire.AuthBody).Text(wire.AuthData), "the gateway's token")
	r.broker.await(t, wire.Pong, 1)
	c.call(wire.Ping, nil, wire.Pong)
	c.roundTrip()
	equal(t, "pings at the broker", len(r.broker.heard(wire.Ping)), 0)
}

func TestClientsCannotChooseAnAddress(t *testing.T) {
	t.Parallel()
	r, other := newRig(t), newDouble(t)
	for _, address := range []string{other.address, r.broker.address, "broker-0.topicgate.invalid:6650", "broker-" + other.address + logicalSuffix} {
		c := r.dial()
		c.endsWith(ending.Denied, func() { c.refused(wire.Connect, greeting("root", wire.ConnectBroker, address), wire.ServiceNotReady) })
	}
	equal(t, "connections to the other server", len(other.heard(wire.Connect)), 0)
}

// Not parallel, since it counts the process's goroutines.
func TestASilentBackendLeavesNothingBehind(t *testing.T) {
	const clients = 200
	r, hasty := newRig(t), newRig(t, func(r *rig) { r.server.limits.handshake = 2 * time.Second })
	baseline := []goleak.Option{goleak.IgnoreCurrent()}
	// The governor's calls to the admin API come and go.
	for _, name := range []string{"(*persistConn).readLoop", "(*persistConn).writeLoop", "(*conn).serve"} {
		baseline = append(baseline, goleak.IgnoreAnyFunction("net/http."+name))
	}
	r.broker.on(wire.PartitionedMetadata, silent)
	var waiting []client
	for range clients {
		c := r.connect("alice")
		c.send(wire.Producer, producerOn(orders, 1))
		waiting = append(waiting, c)
	}
	r.broker.await(t, wire.PartitionedMetadata, clients)
	for _, c := range waiting {
		c.Close()
	}
	hasty.broker.on(wire.Connect, silent)
	for i := range waiting {
		waiting[i] = hasty.dial()
		waiting[i].send(wire.Connect, greeting("alice"))
	}
	var said []byte
	for _, c := range waiting {
		answer, _ := io.ReadAll(c)
		said = append(said, answer...)
	}
	equal(t, "the reason is given", bytes.Contains(said, []byte("cannot reach the broker")), true)
	equal(t, "the broker is named", bytes.Contains(said, []byte(hasty.broker.address)), false)
	eventually(t, "the goroutines are gone", func() bool { return goleak.Find(baseline...) == nil })
	equal(t, "connections swept", len(r.conns()), 0)
}

func TestASilentClientIsDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.server.limits.silence, r.server.limits.ping = 3*time.Second, 20*time.Millisecond })
	c := r.connect("alice")
	for _, err := c.read(); err == nil; _, err = c.read() {
		continue
	}
	equal(t, "idle connections", r.closed(ending.Idle), 1)
}

func TestStartReportsAPortInUse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server, err := New(Options{Instance: "second", Listeners: []gateway.Listener{{Listen: r.address}}, Backend: r.server.options.Backend})
	must(t, err)
	defer server.Close()
	_, failed := errors.AsType[*net.OpError](server.Start(t.Context(), r.rules))
	equal(t, "failed to bind", failed, true)
}
