package kafka

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/quotatest"
	"topicgate/adapters/kafka/internal/kafkatest"
	"topicgate/adapters/kafka/internal/wire"
	"topicgate/gateway"
	"topicgate/gateway/audit"
	"topicgate/gateway/catalog"
	"topicgate/gateway/governor"
	"topicgate/policies"
	"topicgate/quota"
)

const (
	testPatience    = time.Minute
	testBrokerPorts = 3
)

func TestMain(m *testing.M) {
	// The fuzzing engine watches for signals.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

var (
	testPolicy = sync.OnceValues(func() (*policies.Engine, error) {
		return policies.New(context.Background(), policies.Options{Dir: "testdata", Instances: []policies.Instance{{Name: "orders", Protocol: "kafka"}}})
	})
	portBlocks atomic.Int32
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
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

// freePorts returns the first of a run of free ports, below those that the system and the other suites hand out.
func freePorts() int32 {
	const first, blocks, size = 6100, 700, 1 + testBrokerPorts
	for {
		base, free := first+(int32(os.Getpid())*97+portBlocks.Add(1))%blocks*size, true
		for port := base; port < base+size && free; port++ {
			listener, err := net.Listen("tcp", hostPort("127.0.0.1", port))
			free = err == nil && listener.Close() == nil
		}
		if free {
			return base
		}
	}
}

// anyPassword admits everybody, with no rights.
type anyPassword struct{ gateway.Authenticator }

func (anyPassword) Password(_ context.Context, _ gateway.Client, user, _ string) (gateway.Login, error) {
	return gateway.Login{Principal: gateway.Principal{Name: user, Method: gateway.LoginPassword}}, nil
}

func (anyPassword) Refresh(login gateway.Login) (gateway.Principal, error) {
	return login.Principal, nil
}

// mined is the real governor, except that it panics over one topic, and runs out of time over another.
type mined struct {
	gateway.Governor
	revoked *atomic.Bool
}

func (m mined) Permits(ctx context.Context, caller *gateway.Caller, access gateway.Access) bool {
	if access.Resource.Name == "a topic that panics" {
		panic("as planned")
	}
	return !m.revoked.Load() && m.Governor.Permits(ctx, caller, access)
}

func (m mined) Consult(ctx context.Context, caller *gateway.Caller, access gateway.Access) *gateway.Refusal {
	if access.Resource.Name == "a topic that is late" {
		return gateway.Refuse(gateway.CauseTimeout, "timeout", "as planned")
	}
	return m.Governor.Consult(ctx, caller, access)
}

// rig is an adapter with the real governor and policy.
type rig struct {
	*Server
	quotas   quotatest.Governor
	port     int32
	registry *prometheus.Registry
	shutDown func()
	// revoked takes every right from the relayed requests.
	revoked atomic.Bool
}

func withGatewayLogins(r *rig) { r.options.Logins = gateway.LoginsGateway }

func newRig(tb testing.TB, backend string, setups ...func(*rig)) *rig {
	tb.Helper()
	logger := slog.New(slog.DiscardHandler)
	r, auditor := &rig{port: freePorts(), registry: prometheus.NewRegistry()}, audit.New(logger, nil)
	address := hostPort("127.0.0.1", r.port)
	policy, err := testPolicy()
	must(tb, err)
	state, err := catalog.Open(tb.Context(), catalog.NewMemoryStore(), catalog.Options{Logger: logger})
	must(tb, err)
	r.Server, err = New(Options{
		Instance: "orders", Logins: gateway.LoginsNone, Mechanisms: []string{gateway.MechanismPlain}, MaxRequestBytes: 1 << 20,
		Listeners: []gateway.Listener{{Name: "test", Listen: address, Advertise: address, BrokerPorts: testBrokerPorts}},
		Backend:   Backend{Addresses: []string{backend}}, Authenticator: anyPassword{}, Auditor: auditor, Logger: logger, Metrics: r.registry,
	})
	must(tb, err)
	for _, setup := range setups {
		setup(r)
	}
	rules := governor.New(governor.Options{
		Spec: governor.Spec{
			Name: "orders", Protocol: "kafka", Logins: r.options.Logins, ReconcileEvery: time.Hour, MaxStale: time.Hour,
			Settings: gateway.Settings{ClientCreate: true},
		},
		Backend: r.Backend(), Policy: policy, Catalog: state, Rates: quota.NewLocal(), Auditor: auditor, Logger: logger,
	})
	r.quotas.Governor = mined{rules, &r.revoked}
	must(tb, r.Start(tb.Context(), &r.quotas))
	var running sync.WaitGroup
	running.Go(func() { rules.Run(tb.Context()) })
	r.shutDown = sync.OnceFunc(r.Close)
	tb.Cleanup(func() { running.Wait(); r.shutDown() })
	eventually(tb, "the instance runs", func() bool { return rules.State().Status == gateway.StatusRunning })
	return r
}

func stubbedRig(tb testing.TB, answer script, setups ...func(*rig)) (*rig, *stub) {
	tb.Helper()
	broker := newStub(tb, answer)
	return newRig(tb, broker.address.String(), setups...), broker
}

// closed counts the connections that have ended for a cause.
func (r *rig) closed(cause ending.Cause) (count float64) {
	families, _ := r.registry.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "cause" && label.GetValue() == string(cause) {
					count += metric.GetCounter().GetValue()
				}
			}
		}
	}
	return count
}

// rawClient speaks the protocol frame by frame.
type rawClient struct {
	testing.TB
	conn *net.TCPConn
	id   string
}

func dialPort(tb testing.TB, port int32) *rawClient {
	tb.Helper()
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	must(tb, err)
	tb.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testPatience))
	return &rawClient{TB: tb, conn: conn, id: "test"}
}

// send writes requests in one piece, numbered from 0.
func (c *rawClient) send(requests ...kmsg.Request) {
	c.Helper()
	var frames []byte
	for i, request := range requests {
		frames = append(frames, wire.EncodeRequest(request, int32(i), c.id)...)
	}
	_, err := c.conn.Write(frames)
	must(c, err)
}

func (c *rawClient) receive(request kmsg.Request, correlation int) kmsg.Response {
	c.Helper()
	frame, err := readFrame(c.conn, nil)
	response := request.ResponseKind()
	if err == nil {
		err = wire.DecodeResponse(frame, response)
	}
	if got, _ := wire.Correlation(append(frame, 0, 0, 0, 0)); err != nil || int(got) != correlation {
		c.Fatalf("%T v%d: got response %d, want %d: %v", request, request.GetVersion(), got, correlation, err)
	}
	return response
}

func (c *rawClient) call(request kmsg.Request) kmsg.Response {
	c.Helper()
	c.send(request)
	return c.receive(request, 0)
}

func (c *rawClient) expectClose() {
	c.Helper()
	if frame, err := readFrame(c.conn, nil); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatalf("got %x and %v, want a closed connection", frame, err)
	}
}

func produceTo(topic string, acks int16, size int) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 9, Acks: acks, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}}},
	}}
}

func fetchFrom(topic string) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID = 11, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{}}}}
	return request
}

// oneOfEach fills messages with one entry in every array.
func oneOfEach() kafkatest.Filler {
	return kafkatest.Filler{Rand: rand.New(rand.NewPCG(1, 1)), MinEntries: 1, MaxEntries: 1}
}

// everyRequest returns a filled request for each row of the table at each of its versions.
func (r *rig) everyRequest() (requests []kmsg.Request) {
	filler := oneOfEach()
	for key := range int16(kmsg.MaxKey + 1) {
		for version := int16(0); r.apis[key] != nil && version <= r.apis[key].max; version++ {
			request := kmsg.RequestForKey(key)
			request.SetVersion(version)
			filler.Fill(request)
			if produce, ok := request.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			requests = append(requests, request)
		}
	}
	return requests
}
