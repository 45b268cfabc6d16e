package contract_test

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"topicgate/gateway"
	admin "topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const apartConfig = `state: {redis: "redis://%s/0", dir: state}
instances:
  - {name: governed, protocol: %s, backend: %s, listen: %q, %s logins: gateway, reconcileEvery: 1h}
`

// apart returns a user of another gateway to the same cluster, whose failures and prunings reach no other test.
func (u *user) apart(redis string) *user {
	u.t.Helper()
	instance, err := u.api.DescribeInstance(u.ctx, governed)
	check(u.t, err)
	address, ports := harness.Address(harness.Ports(u.t, portsEach)), "brokerPorts: 4,"
	if instance.Protocol == "pulsar" {
		ports = ""
	}
	s := &site{cluster: u.cluster, addresses: map[string]string{governed: address}}
	s.Gateway = harness.StartGateway(u.t, fmt.Sprintf(apartConfig, redis, instance.Protocol, u.cluster.backend(), address, ports))
	s.api, err = admin.New(admin.Options{Server: s.URL})
	check(u.t, err)
	u.t.Cleanup(s.api.Close)
	s.awaitStatus(u.t, governed, gateway.StatusRunning)
	return s.newUser(u.t)
}

// startCutter starts a proxy to Redis that, until it is mended, closes any connection that sends the text.
func startCutter(t *testing.T, redis, text string) (address string, mend func()) {
	t.Helper()
	var mended atomic.Bool
	relay := &harness.Relay{Request: func(l *harness.Link, data []byte) error {
		if !mended.Load() && l.Sent(text) {
			return net.ErrClosed
		}
		return harness.Write(l.Server, data)
	}}
	address = harness.Address(harness.Ports(t, 1))
	relay.Serve(t, address, redis)
	return address, func() { mended.Store(true) }
}

// importAgain loses Redis after an import's creations and before its update, and then repeats the command.
func importAgain(u *user) {
	redis, mend := startCutter(u.t, redistest.New(u.t).Addr(), `"kind":"update"`)
	u = u.apart(redis)
	u.command(0, "topic create ~-old --partitions 2 --private")
	u.WriteFile("topics.csv", u.spelled("name,partitions\n~-a,2\n~-old,4\n~-b,2\n"))
	u.command(1, "topic import topics.csv --update", "2 topics created", "line 3:", "store-unavailable")
	u.wantPartitions(u.spelled("~-a"), 2)
	u.wantPartitions(u.spelled("~-old"), 2)

	mend()
	// A busy Pulsar can outlast the gateway's patience with the update, which is one more failure to repeat after.
	harness.Eventually(u.t, func() error {
		output := harness.Run(u.t, u.Command("topic", "import", "topics.csv", "--update", "--instance", governed))
		if output.ExitCode != 0 && !strings.Contains(output.Stderr, "cause timeout") || strings.Contains(output.Stdout, "created") {
			u.t.Fatalf("the rerun gave:\n%s%s", output.Stdout, output.Stderr)
		}
		return harness.Unless(output.ExitCode == 0, "%s", output.Stderr)
	})
	u.wantPartitions(u.spelled("~-old"), 4)
	u.command(0, "topic import topics.csv", "No changes on governed: 3 topics unchanged")
	u.send(u.client(), u.spelled("~-b"), "to a topic of the first run")
	u.wantStored(u.spelled("~-b"), 1)
}

// planAccess keeps an ACL entry and a quota in a file, which gives their topic its short name.
func planAccess(u *user) {
	u = u.apart(redistest.New(u.t).Addr())
	topic, guest := u.newTopic(1), u.newUser(u.t)
	u.WriteFile("access.yaml", fmt.Sprintf(`acls:
  - {user: %s, allow: write, topic: %s}
quotas:
  - {scope: topic, name: %[2]s, limits: {partitions: 2}}
`, guest.name, topic))
	u.command(2, "plan access.yaml", "1 ACL to add, 1 quota to change")
	u.command(0, "apply access.yaml", "1 ACL added, 1 quota changed")
	u.command(0, "plan access.yaml", "No changes")
	guest.send(guest.client(), topic, "allowed")
	u.command(1, "topic update "+topic+" --partitions 4 --dry-run", "partition-quota")

	// Of all entries, only the one in the file is left.
	u.command(0, "apply access.yaml --prune", "6 ACLs removed")
	u.command(0, "plan access.yaml --prune", "No changes")
	u.WriteFile("access.yaml", "acls: []\nquotas: []\n")
	u.command(0, "apply access.yaml --prune", "1 ACL removed, 1 quota changed")
	guest.wantRefused(sending(topic), topic, "not-authorized")
	u.command(0, "topic update "+topic+" --partitions 4 --dry-run")
}
