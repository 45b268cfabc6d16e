package contract_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"topicgate/gateway"
	admin "topicgate/gateway/admin/client"
	"topicgate/internal/wait"
	"topicgate/test/harness"
)

// otherBackendsDown puts the real cluster beside backends of each kind that refuse connections,
// beside some that never answer, and beside one that goes away while the gateway runs.
func otherBackendsDown(u *user) {
	t := u.t
	described, err := u.api.DescribeInstance(u.ctx, governed)
	check(t, err)
	doomed, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	end := sync.OnceFunc(doomed.Close)
	defer end()
	silent, err := net.Listen("tcp", harness.Address(harness.Ports(t, 1))) // the kernel accepts for it
	check(t, err)
	defer silent.Close()

	s, config := &site{cluster: u.cluster, addresses: map[string]string{}}, "instances:\n"
	add := func(name, protocol, keys string) {
		if s.addresses[name] = harness.Address(harness.Ports(t, portsEach)); protocol != "pulsar" {
			keys += ", brokerPorts: 4"
		}
		config += fmt.Sprintf("  - {name: %s, protocol: %s, listen: %q, reconcileEvery: 1s, %s}\n", name, protocol, s.addresses[name], keys)
	}
	for how, address := range map[string]string{"refusing": harness.Address(harness.Ports(t, 1)), "silent": silent.Addr().String()} {
		add(how+"-kafka", "kafka", fmt.Sprintf("backend: {addresses: [%q]}", address))
		add(how+"-pulsar", "pulsar", fmt.Sprintf("backend: {addresses: [%q], adminURL: 'http://%[1]s'}", address))
		add(how+"-rocketmq", "rocketmq", fmt.Sprintf("backend: {addresses: [%q]}", address))
	}
	add("doomed", "kafka", fmt.Sprintf("backend: {addresses: [%q]}", doomed.ListenAddrs()[0]))
	add(governed, described.Protocol, "logins: gateway, backend: "+u.cluster.backend())
	s.Gateway = harness.StartGateway(t, config) // which waits for /readyz
	s.api, err = admin.New(admin.Options{Server: s.URL})
	check(t, err)
	defer s.api.Close()
	s.awaitStatus(t, governed, gateway.StatusRunning)
	s.awaitStatus(t, "doomed", gateway.StatusRunning)

	end()
	ctx, cancel := context.WithCancel(u.ctx)
	var knocking sync.WaitGroup
	defer knocking.Wait()
	defer cancel()
	for name, address := range s.addresses {
		if name == governed {
			continue
		}
		s.awaitStatus(t, name, gateway.StatusUnavailable)
		if name == "refusing-"+described.Protocol || name == "silent-"+described.Protocol {
			c := u.cluster.dial(t, address, "", briefly)
			knocking.Go(func() {
				defer c.close()
				for ok := true; ok; ok = wait.Sleep(ctx, 200*time.Millisecond) {
					if c.send(ctx, "nowhere", "lost") == nil {
						t.Errorf("instance %s acknowledged a message", name)
					}
				}
			})
		}
	}
	served := s.newUser(t)
	served.roundTrip(served.client(), served.newTopic(2))
	ready, err := http.Get(s.URL + "/readyz")
	check(t, err)
	if ready.Body.Close(); ready.StatusCode != http.StatusOK {
		t.Errorf("/readyz answers %d", ready.StatusCode)
	}
}
