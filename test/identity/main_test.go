// Package identity_test checks logins, listeners and access through the built binary, against real Kafka and Redis.
package identity_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"topicgate/test/harness"
)

func TestMain(m *testing.M) {
	// Many of these tests wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// brokerSession is how long a login lasts on the broker's SASL-over-TLS listener.
const brokerSession = 5 * time.Second

// brokerRetention is 30 days, which is not Kafka's stock default.
const brokerRetention = "2592000000"

// cluster has Kafka's authorizer. Its superusers are "admin", clients of the open port, and the certificate "gateway".
var cluster = harness.SharedKafka(harness.KafkaOptions{
	Listeners:  []harness.Listener{harness.ListenerSASL, harness.ListenerTLS, harness.ListenerSASLTLS, harness.ListenerMutualTLS},
	Users:      passwords("admin", "alice", "bob", "carol", "dave", "least", "watcher"),
	Authorizer: true,
	Properties: map[string]string{
		"super.users": "User:admin;User:ANONYMOUS;User:CN=gateway",
		"listener.name.sasltls.connections.max.reauth.ms": fmt.Sprint(brokerSession.Milliseconds()),
		"log.retention.ms":                 brokerRetention,
		"group.initial.rebalance.delay.ms": "0",
	},
})

var (
	passwordMechanisms = []string{harness.Plain, harness.SCRAMSHA256, harness.SCRAMSHA512}
	mechanisms         = append(slices.Clone(passwordMechanisms), harness.OAuthBearer)
)

// secretMark is in every password and secret of the suite, so that a log can be searched for all of them.
const secretMark = "hush0hush"

func password(user string) string { return secretMark + "-" + user }

func passwords(users ...string) map[string]string {
	all := map[string]string{}
	for _, user := range users {
		all[user] = password(user)
	}
	return all
}

var check = harness.Check

// wantError fails unless err is want, which may be nil.
func wantError(t testing.TB, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// newTopic creates a topic of one partition, straight on the broker.
func newTopic(t testing.TB, prefix string) string {
	t.Helper()
	name := harness.Unique(prefix)
	cluster(t).CreateTopic(t, name, 1, 1)
	return name
}

func wantOnBroker(t testing.TB, topic string, want bool) {
	t.Helper()
	if got := slices.Contains(cluster(t).Topics(t), topic); got != want {
		t.Errorf("topic %s is on the broker: %t, want %t", topic, got, want)
	}
}

// brokerAllows adds entries to the broker's own ACLs, and waits until they are in force.
func brokerAllows(t testing.TB, entries *kadm.ACLBuilder) {
	t.Helper()
	admin := cluster(t).Admin(t)
	created, err := admin.CreateACLs(patiently(t), entries)
	check(t, err)
	for _, entry := range created {
		check(t, entry.Err)
	}
	harness.Eventually(t, func() error {
		listed, err := admin.DescribeACLs(t.Context(), entries.AllowHosts("*"))
		for _, filter := range listed {
			if len(filter.Described) == 0 {
				return errors.New("an entry is not listed yet")
			}
		}
		return err
	})
}

func prefixed(user string) *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:" + user).ResourcePatternType(kadm.ACLPatternPrefixed)
}

func franz(t testing.TB, c harness.Connection, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(slices.Concat(c.FranzOptions(new(harness.Dialer)), []kgo.Opt{kgo.MetadataMinAge(100 * time.Millisecond)}, options)...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// write sends one record from a new idempotent producer, which asks for auto-creation.
func write(t testing.TB, c harness.Connection, topic string) error {
	_, err := harness.FranzGo.Produce(patiently(t), c, topic, 1)
	return err
}

// read takes one record from a topic that has one, with no group.
func read(t testing.TB, c harness.Connection, topic string) error {
	t.Helper()
	client := franz(t, c, kgo.ConsumeTopics(topic))
	defer client.Close()
	return client.PollRecords(patiently(t), 1).Err()
}

// create leaves the shape to the other end.
func create(t testing.TB, c harness.Connection, topic string) error {
	t.Helper()
	_, err := kadm.NewClient(franz(t, c)).CreateTopic(patiently(t), 1, -1, nil, topic)
	return err
}

func remove(t testing.TB, c harness.Connection, topic string) error {
	t.Helper()
	_, err := kadm.NewClient(franz(t, c)).DeleteTopic(patiently(t), topic)
	return err
}
