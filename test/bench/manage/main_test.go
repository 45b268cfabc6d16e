// Package manage_test measures importing, listing and searching topics, through the built binary with a real Redis.
package manage_test

import (
	"fmt"
	"strings"
	"testing"

	"topicgate/gateway"
	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	instance = "bench"
	config   = `state: {redis: %q, dir: state}
instances:
  - {name: bench, backend: {addresses: [%q]}, listen: %q, brokerPorts: 1, logins: gateway, reconcileEvery: 1h}
`
)

func TestMain(m *testing.M) { harness.Main(m) }

var check = harness.Check

// startGateway returns a gateway with a new state, once its instance is Running.
func startGateway(b *testing.B, broker string) (*harness.Gateway, *client.Client) {
	b.Helper()
	g := harness.StartGateway(b, fmt.Sprintf(config, redistest.New(b).URL(), broker, harness.Address(harness.Ports(b, 2))))
	api, err := client.New(client.Options{Server: g.URL})
	check(b, err)
	b.Cleanup(api.Close)
	harness.Eventually(b, func() error {
		state, err := api.DescribeInstance(b.Context(), instance)
		if err == nil && state.Status != gateway.StatusRunning {
			err = fmt.Errorf("the instance is %s: %s", state.Status, state.Reason)
		}
		return err
	})
	return g, api
}

func topicNames(count int) []string {
	prefix, names := harness.Unique("topic"), make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d", prefix, i)
	}
	return names
}

// topicFile gives every tenth topic the same owner and team.
func topicFile(names []string) string {
	var file strings.Builder
	file.WriteString("name,partitions,replicas,retention,description,tags\n")
	for i, name := range names {
		fmt.Fprintf(&file, "%s,1,1,3d,Events of owner%d,team=team%[2]d; tier=1\n", name, i%10)
	}
	return file.String()
}
