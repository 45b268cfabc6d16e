package pulsar_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	issuer   = "https://login.example.com"
	audience = "topicgate"
)

// rig is a set of gateway replicas in front of the shared cluster.
type rig struct {
	cluster  *harness.Pulsar
	broker   harness.PulsarAdmin
	replicas []*replica
	// ca signs the certificates of the gateways and their clients, and secret their clients' tokens. The brokers accept neither.
	ca     *harness.CA
	secret string
}

type replica struct {
	*harness.Gateway
	api *client.Client
	// ports has each instance's plaintext port. The next one has TLS.
	ports map[string]int
}

func (r *replica) url(instance string) string {
	return "pulsar://" + harness.Address(r.ports[instance])
}

func (r *replica) tlsURL(instance string) string {
	return "pulsar+ssl://" + harness.Address(r.ports[instance]+1)
}

const rigConfig = `state: {redis: %q, dir: state}
identity: {tokens: [{issuer: %q, audience: %q, secret: %q}]}
instances:
`

// startRig takes, for each instance, the keys that set it apart. The gateways are told of the first broker only.
func startRig(t *testing.T, replicas int, instances map[string]string, edits ...func(replica int, config string) string) *rig {
	t.Helper()
	r := &rig{cluster: sharedCluster(t), ca: harness.NewCA(t), secret: rand.Text() + rand.Text()}
	r.broker = r.cluster.Admin()
	redis, server := redistest.New(t), r.ca.Server(t)
	for i := range replicas {
		config := fmt.Sprintf(rigConfig, redis.URL(), issuer, audience, r.secret)
		ports, port := map[string]int{}, harness.Ports(t, 2*len(instances))
		for name, keys := range instances {
			if !strings.Contains(keys, "backend:") {
				keys += fmt.Sprintf(", backend: {addresses: [%q], adminURL: %q, login: {token: %q}}", r.cluster.Brokers[0].Address, r.broker.URL, r.broker.Token)
			}
			if !strings.Contains(keys, "reconcileEvery:") {
				keys += ", reconcileEvery: 5m"
			}
			config += fmt.Sprintf("  - {name: %s, protocol: pulsar, listen: %q, %s,\n", name, harness.Address(port), keys)
			config += fmt.Sprintf("     listeners: [{name: tls, listen: %q, tls: {cert: %q, key: %q, clientCA: %q, clientCerts: optional}}]}\n",
				harness.Address(port+1), server.CertFile, server.KeyFile, r.ca.CertFile)
			ports[name], port = port, port+2
		}
		for _, edit := range edits {
			config = edit(i, config)
		}
		r.replicas = append(r.replicas, launch(t, config, ports))
	}
	for _, replica := range r.replicas {
		for name := range instances {
			replica.awaitStatus(t, name, "Running")
		}
	}
	return r
}

func launch(t *testing.T, config string, ports map[string]int, env ...string) *replica {
	t.Helper()
	g := harness.NewGateway(t, config)
	g.Env = env
	g.Launch()
	api, err := client.New(client.Options{Server: g.URL})
	check(t, err)
	return &replica{Gateway: g, api: api, ports: ports}
}

func (r *replica) awaitStatus(t *testing.T, instance, status string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !r.Running() {
			t.Fatal("the gateway ended")
		}
		state, err := r.api.DescribeInstance(t.Context(), instance)
		if err == nil && string(state.Status) != status {
			err = fmt.Errorf("instance %s is %s, want %s: %s", instance, state.Status, status, state.Reason)
		}
		return err
	})
}

func (r *replica) awaitLog(t *testing.T, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error { return harness.Unless(len(r.Logs(parts...)) > 0, "no log line holds %q", parts) })
}

func (r *rig) token(subject string, lasting time.Duration) string {
	return harness.HMACToken(r.secret, harness.TokenClaims{Subject: subject, Expires: time.Now().Add(lasting).Unix(), Issuer: issuer, Audience: audience})
}

var check = harness.Check

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
