package pulsar_test

import (
	"topicgate/test/harness"
)

// balanced returns the URL of a load balancer that takes turns among the replicas that are up. Given
// two addresses instead, Go's client can come to pick the dead one for every attempt to reconnect.
func (u *user) balanced() string {
	var replicas []string
	for _, r := range u.replicas {
		replicas = append(replicas, harness.Address(r.ports[u.instance]))
	}
	address := harness.Address(harness.Ports(u.t, 1))
	new(harness.Relay).Serve(u.t, address, replicas...)
	return "pulsar://" + address
}
