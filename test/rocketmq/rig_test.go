package rocketmq_test

import (
	"fmt"
	"strings"
	"testing"

	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

// listenerPorts is what a listener takes for two masters: its own, two VIP ports, and theirs.
const listenerPorts = 5

// rig is a set of gateway replicas in front of the shared cluster.
type rig struct {
	cluster  *harness.RocketMQ
	replicas []*replica
	// ca signs the certificates of the gateways and their clients. The brokers have another.
	ca *harness.CA
}

type replica struct {
	*harness.Gateway
	api *client.Client
	// ports has the port of each instance's plaintext listener. The one with TLS comes after its ports.
	ports map[string]int
}

func (r *replica) address(instance string) string { return harness.Address(r.ports[instance]) }

func (r *replica) tlsAddress(instance string) string {
	return harness.Address(r.ports[instance] + listenerPorts)
}

// master returns the plaintext address of the first or the second master.
func (r *replica) master(instance string, i int) string {
	return harness.Address(r.ports[instance] + 3 + i)
}

// backend returns an instance's keys for the shared cluster.
func (r *rig) backend(withTLS bool) string {
	keys := fmt.Sprintf("addresses: [%q], proxies: [%q], login: {user: %q, password: %q}", r.cluster.NameServer, r.cluster.Proxy, r.cluster.AccessKey, r.cluster.SecretKey)
	if withTLS {
		keys += fmt.Sprintf(", tls: {ca: %q}", r.cluster.CA.CertFile)
	}
	return "backend: {" + keys + "}"
}

// startRig takes, for each instance, the keys that set it apart. One whose name starts with "tls" reaches the
// cluster over TLS. Each gateway has a folder "policies", which starts empty. The sections add to the config.
func startRig(t *testing.T, replicas int, instances map[string]string, sections ...string) *rig {
	t.Helper()
	r := &rig{cluster: sharedCluster(t), ca: harness.NewCA(t)}
	redis, server := redistest.New(t), r.ca.Server(t)
	for range replicas {
		config := fmt.Sprintf("state: {redis: %q, dir: state}\npolicies: {dir: policies}\ninstances:\n", redis.URL())
		ports, port := map[string]int{}, harness.Ports(t, 2*listenerPorts*len(instances))
		for name, keys := range instances {
			if !strings.Contains(keys, "backend:") {
				keys += ", " + r.backend(strings.HasPrefix(name, "tls"))
			}
			if !strings.Contains(keys, "reconcileEvery:") {
				keys += ", reconcileEvery: 5m"
			}
			config += fmt.Sprintf("  - {name: %s, protocol: rocketmq, listen: %q, brokerPorts: 4, %s,\n", name, harness.Address(port), keys)
			config += fmt.Sprintf("     listeners: [{name: tls, listen: %q, brokerPorts: 4, tls: {cert: %q, key: %q, clientCA: %q, clientCerts: optional}}]}\n",
				harness.Address(port+listenerPorts), server.CertFile, server.KeyFile, r.ca.CertFile)
			ports[name], port = port, port+2*listenerPorts
		}
		r.replicas = append(r.replicas, launch(t, config+strings.Join(sections, "\n"), ports))
	}
	for _, replica := range r.replicas {
		for name := range instances {
			replica.awaitStatus(t, name, "Running")
		}
	}
	return r
}

func launch(t *testing.T, config string, ports map[string]int) *replica {
	t.Helper()
	g := harness.NewGateway(t, config)
	g.WriteFile("policies/custom.rego", "package topicgate.custom\n")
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

var check = harness.Check

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
