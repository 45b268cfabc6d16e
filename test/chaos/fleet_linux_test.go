package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"topicgate/gateway"
	admin "topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	instance = "main"
	// portsEach is a listener's own port, with those of the brokers after it.
	portsEach = 5
)

// With no users or ACL entries, replicas refill a Redis that has lost its data. With any, they would wait for an operator.
const config = `state: {redis: "redis://%s/0", dir: state}
policies: {dir: policies}
decisionLog: {file: decisions.log}
instances:
  - {name: main, protocol: %s, listen: %q, advertise: %q, reconcileEvery: 2s, %s,
     limits: {topics: 1000, producers: 1000, consumers: 1000, produceBytesPerSecond: 100MB}}
`

const policyFile = "policies/names.rego"

func policy(banned int) string {
	return fmt.Sprintf(`package topicgate.custom

deny contains {"rule": "banned", "message": "the name is banned"} if input.resource.name == "banned-%d"
`, banned)
}

// fleet is two replicas behind a load balancer, with a relay on each way out of them.
type fleet struct {
	t        *testing.T
	random   *rand.Rand
	cluster  cluster
	replicas []*replica
	// address is the balancer's.
	address string
	// front is between clients and replicas, back between replicas and brokers, and store between replicas and Redis.
	front, back, store *network
	redis              atomic.Pointer[redistest.Server]
	load               *load
	// prefix starts every topic's name, and created has those whose creation was acknowledged.
	prefix  string
	created []string
}

type replica struct {
	*harness.Gateway
	api  *admin.Client
	port int
}

func startFleet(t *testing.T, protocol string, start func(*testing.T, *network) cluster) *fleet {
	f := &fleet{t: t, random: newRandom(), prefix: harness.Unique("chaos"), front: newNetwork(), back: newNetwork(), store: newNetwork()}
	f.cluster = start(t, f.back)
	f.redis.Store(redistest.New(t))
	redis, balancer := harness.Address(harness.Ports(t, 1)), harness.Ports(t, portsEach)
	f.store.Dial = func(network, _ string) (net.Conn, error) { return net.Dial(network, f.redis.Load().Addr()) }
	f.store.Serve(t, redis, "the current master")
	f.address = harness.Address(balancer)
	for range 2 {
		r := &replica{port: harness.Ports(t, portsEach)}
		r.Gateway = harness.NewGateway(t, fmt.Sprintf(config, redis, protocol, harness.Address(r.port), f.address, f.cluster.settings()))
		r.WriteFile(policyFile, policy(0))
		r.Start()
		var err error
		r.api, err = admin.New(admin.Options{Server: r.URL})
		check(t, err)
		t.Cleanup(r.api.Close)
		f.replicas = append(f.replicas, r)
	}
	for offset := range portsEach {
		f.front.Serve(t, harness.Address(balancer+offset), harness.Address(f.replicas[0].port+offset), harness.Address(f.replicas[1].port+offset))
	}
	f.load = newLoad(t, f.create(f.replicas[0]))
	f.cluster.drive(t, f.address, f.load)
	f.load.flows(t)
	f.load.reads(t)
	return f
}

func (f *fleet) anyReplica() *replica { return f.replicas[f.random.IntN(len(f.replicas))] }

// aWhile is long enough for several writes to meet a fault.
func (f *fleet) aWhile() {
	time.Sleep(time.Duration(300+f.random.IntN(1200)) * time.Millisecond)
}

// create makes a new topic, and insists until the replica has recovered from the last fault.
func (f *fleet) create(r *replica) (topic string) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		topic = harness.Unique(f.prefix)
		return f.tryCreate(r, topic)
	})
	f.created = append(f.created, topic)
	return topic
}

func (f *fleet) tryCreate(r *replica, topic string) error {
	_, err := r.api.CreateTopic(f.t.Context(), instance, f.cluster.topicRequest(topic))
	return err
}

func (f *fleet) awaitRunning(r *replica) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		state, err := r.api.DescribeInstance(f.t.Context(), instance)
		return harness.Unless(state.Status == gateway.StatusRunning, "the instance is %s: %s (error: %v)", state.Status, state.Reason, err)
	})
}

// rollWithoutErrors restarts one replica after the other, which no writer may notice, nor a reader whose client reports errors.
func (f *fleet) rollWithoutErrors() {
	before := f.load.failures.Load()
	for _, r := range f.replicas {
		r.Restart()
		f.awaitRunning(r)
		f.load.flows(f.t)
	}
	f.load.reads(f.t)
	if failed := f.load.failures.Load() - before; failed > 0 {
		f.t.Errorf("a rolling restart failed %d calls, the last with: %v", failed, *f.load.lastFailure.Load())
	}
}
