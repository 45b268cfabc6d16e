package pulsar

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/quotatest"
	"topicgate/gateway"
	"topicgate/gateway/audit"
	"topicgate/gateway/catalog"
	"topicgate/gateway/governor"
	"topicgate/policies"
	"topicgate/quota"
)

const (
	testPatience = time.Minute
	// Every rig has these two topics. The user "alice" may use orders, and "root" is an admin.
	orders, secret = "persistent://public/default/orders", "persistent://public/default/secret"
)

var (
	operator   = &gateway.Caller{Principal: gateway.Principal{Name: "root", Method: gateway.LoginLocal, Admin: true}, Origin: gateway.OriginAPI}
	testPolicy = sync.OnceValues(func() (*policies.Engine, error) {
		return policies.New(context.Background(), policies.Options{Instances: []policies.Instance{{Name: "events", Protocol: "pulsar", Profile: "pulsar"}}})
	})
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
		tb.Fatalf("%s: got %v, want %v", what, got, want)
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

// tokens takes a user's name for a token, with an optional "@" and expiry.
type tokens struct {
	gateway.Authenticator
	deleted sync.Map
}

func (*tokens) Token(_ context.Context, _ gateway.Client, token string) (gateway.Login, error) {
	name, expiry, _ := strings.Cut(token, "@")
	if name == "forged" {
		return gateway.Login{}, gateway.ErrLoginFailed
	}
	expires, _ := time.Parse(time.RFC3339Nano, expiry)
	return gateway.Login{Principal: gateway.Principal{Name: name, Method: gateway.LoginToken, Admin: name == "root"}, Expires: expires}, nil
}

func (a *tokens) Password(ctx context.Context, client gateway.Client, user, password string) (gateway.Login, error) {
	if password != "open:sesame" {
		return gateway.Login{}, gateway.ErrLoginFailed
	}
	return a.Token(ctx, client, user)
}

func (a *tokens) Refresh(login gateway.Login) (gateway.Principal, error) {
	if _, gone := a.deleted.Load(login.Principal.Name); gone {
		return gateway.Principal{}, gateway.ErrLoginFailed
	}
	return login.Principal, nil
}

// rig is an adapter with the real governor and policy, in front of a double.
type rig struct {
	testing.TB
	server   *Server
	broker   *double
	rules    *governor.Governor
	roster   *quota.LocalRoster
	quotas   quotatest.Governor
	users    tokens
	settings gateway.Settings
	registry *prometheus.Registry
	address  string
	shutDown func()
	// panics is how many the test plans.
	panics int
}

func newRig(tb testing.TB, setups ...func(*rig)) *rig {
	tb.Helper()
	logger := slog.New(slog.DiscardHandler)
	r, auditor := &rig{TB: tb, broker: newDouble(tb), roster: quota.NewLocalRoster(), registry: prometheus.NewRegistry()}, audit.New(logger, nil)
	policy, err := testPolicy()
	must(tb, err)
	state, err := catalog.Open(tb.Context(), catalog.NewMemoryStore(), catalog.Options{Logger: logger})
	must(tb, err)
	r.server, err = New(Options{
		Instance: "events", Logins: gateway.LoginsGateway, MaxRequestBytes: 1 << 20, Authenticator: &r.users, Auditor: auditor, Logger: logger, Metrics: r.registry,
		Backend: Backend{Addresses: []string{r.broker.address}, AdminURL: r.broker.adminURL, Token: func(context.Context) (string, error) { return "the gateway's token", nil }},
	})
	must(tb, err)
	limits := &r.server.limits
	limits.sweep, limits.handshake, limits.refresh, limits.request, limits.ping = 5*time.Millisecond, testPatience, testPatience, testPatience, time.Hour
	r.settings.AutoCreate.Enabled = true
	for _, setup := range setups {
		setup(r)
	}
	r.rules = governor.New(governor.Options{
		Spec: governor.Spec{
			Name: "events", Protocol: "pulsar", Profile: "pulsar", Logins: r.server.options.Logins, Settings: r.settings, ReconcileEvery: time.Hour, MaxStale: time.Hour,
		},
		Backend: r.server.Backend(), Policy: policy, Catalog: state, Rates: quota.NewLocal(), Roster: r.roster, Auditor: auditor, Logger: logger,
	})
	r.quotas.Governor = r.rules
	must(tb, r.server.Start(tb.Context(), &r.quotas))
	// The socket is opened here, so that the system picks its port.
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(tb, err)
	r.address = port.Addr().String()
	r.server.accept(port, gateway.Listener{Name: "test"})
	var running sync.WaitGroup
	running.Go(func() { r.rules.Run(tb.Context()) })
	r.shutDown = sync.OnceFunc(func() { port.Close(); r.server.Close() })
	tb.Cleanup(func() {
		running.Wait()
		r.shutDown()
		if producers, consumers := r.counted(); producers+consumers != 0 || r.closed(ending.Panic) != r.panics {
			tb.Errorf("%d producers and %d consumers are still counted, after %d panics", producers, consumers, r.closed(ending.Panic))
		}
	})
	eventually(tb, "the instance runs", func() bool { return r.rules.State().Status == gateway.StatusRunning })
	r.create(orders, gateway.Shape{Partitioned: new(false), Isolation: new(true)})
	r.create(secret, gateway.Shape{Partitioned: new(false)})
	r.grant("alice", gateway.OpRead.On(gateway.ResourceTopic, orders), gateway.OpWrite.On(gateway.ResourceTopic, orders), onSubscription("billing"))
	return r
}

func (r *rig) create(name string, shape gateway.Shape) {
	r.Helper()
	_, err := r.rules.CreateTopic(r.Context(), operator, gateway.CreateRequest{Name: name, Shape: shape, Private: r.server.options.Logins == gateway.LoginsGateway})
	must(r, err)
}

func (r *rig) grant(user string, rights ...gateway.Access) {
	r.Helper()
	var entries []gateway.ACL
	for _, right := range rights {
		entries = append(entries, gateway.ACL{
			Principal: gateway.UserPrefix + user, Effect: gateway.Allow, Operation: right.Operation, Resource: right.Resource.Type, Name: right.Resource.Name,
		})
	}
	_, err := r.rules.AddACLs(r.Context(), operator, entries)
	must(r, err)
}

// revoke takes a right from alice.
func (r *rig) revoke(right gateway.Access) {
	r.Helper()
	removed, err := r.rules.RemoveACLs(r.Context(), operator, func(entry gateway.ACL) bool {
		return entry.Principal == "User:alice" && entry.Operation.On(entry.Resource, entry.Name) == right
	})
	must(r, err)
	equal(r, "entries removed", len(removed), 1)
}

func (r *rig) counted() (producers, consumers int) {
	return int(r.roster.Count(gateway.RoleProducer).Instance), int(r.roster.Count(gateway.RoleConsumer).Instance)
}

func (r *rig) expectCounted(producers, consumers int) {
	r.Helper()
	p, c := r.counted()
	equal(r, "producers and consumers", [2]int{p, c}, [2]int{producers, consumers})
}

// closed counts the connections that have ended for a cause.
func (r *rig) closed(cause ending.Cause) (count int) {
	families, _ := r.registry.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "cause" && label.GetValue() == string(cause) {
					count += int(metric.GetCounter().GetValue())
				}
			}
		}
	}
	return count
}

func (r *rig) conns() []*conn {
	return slices.Collect(r.server.conns.All())
}
