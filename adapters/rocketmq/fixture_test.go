package rocketmq

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"go.uber.org/goleak"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/quotatest"
	"topicgate/adapters/internal/stream"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/gateway/audit"
	"topicgate/gateway/auth"
	"topicgate/gateway/catalog"
	"topicgate/gateway/governor"
	"topicgate/policies"
	"topicgate/quota"
)

const (
	testPatience = time.Minute
	// The listener is advertised at an address that nothing dials. The master's port is three after it.
	advertised    = "192.0.2.1:9876"
	gatewayHost   = "\xc0\x00\x02\x01\x00\x00\x26\x97"
	gatewayDigits = "C000020100002697"
)

var (
	operator   = &gateway.Caller{Principal: gateway.Principal{Name: "root", Method: gateway.LoginLocal, Admin: true}, Origin: gateway.OriginAPI}
	alice      = wire.Account{Key: "alice", Secret: "a long enough password"}
	ownAccount = wire.Account{Key: "gateway", Secret: "the gateway's secret"}
	testPolicy = sync.OnceValues(func() (*policies.Engine, error) {
		return policies.New(context.Background(), policies.Options{Instances: []policies.Instance{{Name: "events", Protocol: "rocketmq", Profile: "rocketmq"}}})
	})

	readOrders  = gateway.OpRead.On(gateway.ResourceTopic, "orders")
	writeOrders = gateway.OpWrite.On(gateway.ResourceTopic, "orders")
	inBilling   = gateway.OpRead.On(gateway.ResourceGroup, "billing")
)

func TestMain(m *testing.M) {
	// The fuzzing engine watches for signals.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for giveUp := time.Now().Add(testPatience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			tb.Fatal("timed out waiting until " + what)
		}
	}
}

// rig is a server with the real governor, policy and users, before a double. The key alice may use the topic orders and the group billing.
type rig struct {
	testing.TB
	server *Server
	broker *double
	rules  *governor.Governor
	users  *auth.Service
	quotas quotatest.Governor
	// ports has the addresses of the name server's port and the master's.
	ports    map[int]string
	shutDown func()
	// panics is how many the test plans.
	panics int
}

func newRig(t testing.TB, setups ...func(*limits)) *rig {
	t.Helper()
	return newRigWith(t, nil, nil, setups...)
}

func newRigWith(t testing.TB, target *Backend, router gateway.Router, setups ...func(*limits)) *rig {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	logger := slog.New(slog.DiscardHandler)
	r, auditor := &rig{TB: t, broker: newDouble(t), ports: map[int]string{}}, audit.New(logger, nil)
	policy, err := testPolicy()
	must(t, err)
	state, err := catalog.Open(t.Context(), catalog.NewMemoryStore(), catalog.Options{Logger: logger})
	must(t, err)
	r.users, err = auth.New(auth.Options{Catalog: state, Policy: policy, Auditor: auditor, Logger: logger, Signatures: true})
	must(t, err)
	r.server, err = New(Options{
		Instance: "events", Logins: gateway.LoginsGateway, Authenticator: r.users, Signatures: r.users, Auditor: auditor, Logger: logger,
		Listeners: []gateway.Listener{{Name: "test", Listen: "127.0.0.1:0", Advertise: advertised, BrokerPorts: portOffset(0)}},
		Target:    target, Router: router,
		Backend: Backend{Name: "source", NameServers: []string{r.broker.nameServer}, AccessKey: ownAccount.Key, Secret: ownAccount.Secret},
	})
	must(t, err)
	bounds := &r.server.limits
	bounds.sweep, bounds.request, bounds.dial, bounds.farewell = 5*time.Millisecond, testPatience, testPatience, testPatience
	for _, setup := range setups {
		setup(bounds)
	}
	r.rules = governor.New(governor.Options{
		Spec: governor.Spec{
			Name: "events", Protocol: "rocketmq", Profile: "rocketmq", Logins: gateway.LoginsGateway, Settings: gateway.Settings{ClientCreate: true},
			ReconcileEvery: time.Hour, MaxStale: time.Hour,
		},
		Backend: r.server.Backend(), Policy: policy, Catalog: state, Rates: quota.NewLocal(), Roster: quota.NewLocalRoster(), Auditor: auditor, Logger: logger,
	})
	r.quotas.Governor = r.rules
	r.open(0, nameServerSlot)
	r.open(portOffset(0)-vipGap, 0)
	r.open(portOffset(0), 0)
	must(t, r.server.Start(t.Context(), &r.quotas))
	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() { r.rules.Run(ctx) })
	r.shutDown = sync.OnceFunc(r.server.Close)
	t.Cleanup(func() {
		running.Wait()
		r.shutDown()
		equal(t, "members, connections and panics at the end", [3]int{len(r.quotas.Members()), int(r.quotas.Connections.Load()), r.closed(ending.Panic)}, [3]int{2: r.panics})
	})
	eventually(t, "the topics are adopted", func() bool {
		_, orders := r.rules.Topic("orders")
		_, secret := r.rules.Topic("secret")
		return orders && secret && r.rules.State().Status == gateway.StatusRunning
	})
	_, err = r.users.CreateUser(t.Context(), operator, alice.Key, gateway.UserChange{Password: &alice.Secret})
	must(t, err)
	r.grant(readOrders, writeOrders, inBilling)
	return r
}

// open stands in for the server's own binding, so that the system picks the port.
func (r *rig) open(offset, slot int) {
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(r, err)
	s, e := r.server, r.server.brokers.endpoints[0]
	e.Open[offset], r.ports[slot] = port, port.Addr().String()
	s.accept(port, e, slot)
}

func (r *rig) grant(rights ...gateway.Access) {
	r.Helper()
	var entries []gateway.ACL
	for _, right := range rights {
		entries = append(entries, gateway.ACL{
			Principal: "User:alice", Effect: gateway.Allow, Operation: right.Operation, Resource: right.Resource.Type, Name: right.Resource.Name,
		})
	}
	_, err := r.rules.AddACLs(r.Context(), operator, entries)
	must(r, err)
}

func (r *rig) revoke(right gateway.Access) {
	r.Helper()
	removed, err := r.rules.RemoveACLs(r.Context(), operator, func(entry gateway.ACL) bool { return entry.Operation.On(entry.Resource, entry.Name) == right })
	must(r, err)
	equal(r, "entries removed", len(removed), 1)
}

// closed counts the connections that have ended for a cause.
func (r *rig) closed(cause ending.Cause) int {
	return int(counted(r, r.server.metrics.Closed.WithLabelValues(string(cause))))
}

func counted(tb testing.TB, counter prometheus.Counter) float64 {
	var metric dto.Metric
	must(tb, counter.Write(&metric))
	return metric.GetCounter().GetValue()
}

// client is a connection that signs as alice, unless it is told otherwise.
type client struct {
	*rig
	conn   net.Conn
	in     *stream.Reader
	signer *wire.Signer
	opaque int32
}

func (r *rig) dial(slot int) *client {
	conn, err := net.Dial("tcp", r.ports[slot])
	must(r, err)
	r.Cleanup(func() { conn.Close() })
	return &client{rig: r, conn: conn, in: stream.NewReader(conn, wire.MaxFrame, testPatience), signer: wire.NewSigner(alice)}
}

func (c *client) write(data []byte) {
	c.Helper()
	_, err := c.conn.Write(data)
	must(c, err)
}

func (c *client) frame(request *wire.Command) []byte {
	c.opaque++
	request.Opaque = c.opaque
	c.signer.Sign(request)
	return request.Append(nil)
}

func (c *client) ask(request *wire.Command) *client {
	c.Helper()
	c.write(c.frame(request))
	return c
}

// want fails unless the next command has the code, the part in its remark, and no address of the backend.
func (c *client) want(code wire.Code, part string) *wire.Command {
	c.Helper()
	c.in.Deadline = time.Now().Add(testPatience)
	frame, err := c.in.Next()
	must(c, err)
	var command wire.Command
	must(c, command.Parse(frame))
	if command.Code != code || !strings.Contains(string(command.Remark), part) {
		c.Fatalf("got code %d with %q, want %d with %q", command.Code, command.Remark, code, part)
	}
	for _, form := range []string{backendIP, backendHost, backendDigits, "127.0.0.1", ownAccount.Key + `"`} {
		if strings.Contains(string(frame), form) {
			c.Fatalf("the client was sent %q in %q", form, frame)
		}
	}
	return command.Clone()
}

// pass makes a request that must be the next to reach the master, which agrees.
func (c *client) pass(request *wire.Command) relayed {
	c.Helper()
	got := c.ask(request).broker.next(request.Code)
	got.answer(wire.Success, "")
	c.want(wire.Success, "")
	return got
}

func (c *client) wantClosed(cause ending.Cause, before int) {
	c.Helper()
	eventually(c, "the connection has ended as "+string(cause), func() bool { return c.closed(cause) > before })
	c.in.Deadline = time.Now().Add(testPatience)
	if frame, err := c.in.Next(); err == nil || errors.Is(err, stream.ErrIdle) {
		c.Fatalf("the connection is still open: got %q (error: %v)", frame, err)
	}
}

func sending(topic string, pairs ...string) *wire.Command {
	return wire.Request(wire.SendV2, []byte("the body"), "a", "shop", "b", topic, "c", "TBW102", "f", "0", "i", identified(pairs...))
}

// identified returns properties with the id that every client gives a message.
func identified(pairs ...string) string { return properties(pairs...) + properties(uniqueKey, "AB12") }

func batch(topic string, messages ...string) *wire.Command {
	request := sending(topic)
	request.Code, request.Body = wire.SendBatch, []byte(strings.Join(messages, ""))
	request.Set("m", "true")
	return request
}

func consuming(code wire.Code, topic, group string) *wire.Command {
	return wire.Request(code, nil, topicField, topic, groupField, group)
}

func withBody(code wire.Code, body string) *wire.Command { return wire.Request(code, []byte(body)) }

func joining(group, topic string) *wire.Command {
	return withBody(wire.Heartbeat, `{"clientID":"c","consumerDataSet":[{"groupName":"`+group+`","subscriptionDataSet":[{"topic":"`+topic+`"}]}]}`)
}
