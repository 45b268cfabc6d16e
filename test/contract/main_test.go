// Package contract_test holds every protocol to the same promises: the built binary with
// real brokers and a real Redis, and each protocol's Go client.
package contract_test

import (
	"context"
	"flag"
	"log"
	"testing"
	"time"

	"topicgate/gateway"
	"topicgate/test/harness"
)

func TestMain(m *testing.M) {
	harness.IgnoreClientRaces()
	// These tests mostly wait. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "24"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

// protocol is a running cluster, reached around the gateway, and a way to make clients. Names are short ones.
type protocol interface {
	// backend returns the value of an instance's key of that name.
	backend() string
	// fullName is a topic's name as the gateway shows it.
	fullName(topic string) string
	create(t *testing.T, topic string, partitions int)
	// partitions returns 0 for a topic that is missing.
	partitions(t *testing.T, topic string) int
	stored(t *testing.T, topic string) int64
	// leftOpen is how many connections a client fails to close.
	leftOpen() int64
	// dial returns a client that gives up on a call after about the given time. The user may be empty.
	dial(t *testing.T, address, user string, patience time.Duration) client
}

// client keeps its connections, producers and consumers open until it is closed.
type client interface {
	// send returns once the broker has the message. It lets a missing topic be created.
	send(ctx context.Context, topic, value string) error
	// consume starts at the oldest message, takes a few at a time, and acknowledges each.
	consume(topic, group string, received func(value string)) error
	close()
}

func TestContract(t *testing.T) {
	for name, start := range map[string]func(*testing.T) protocol{"kafka": startKafka, "pulsar": startPulsar, "rocketmq": startRocketMQ} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := start(t)
			if other, ok := cluster.(foreign); ok {
				for title, run := range map[string]func(*testing.T, string, foreign){"kafka-endpoint": kafkaEndpoint, "kafka-moves": kafkaMoves} {
					t.Run(title, func(t *testing.T) {
						t.Parallel()
						run(t, name, other)
					})
				}
			}
			s := startSite(t, name, cluster)
			for name, promise := range map[string]func(*user){
				"provision":        provision,
				"auto-create":      autoCreate,
				"adopt":            adopt,
				"deny":             deny,
				"revoke":           revoke,
				"policy-reload":    policyReload,
				"observe":          observe,
				"lag":              groupsWithLag,
				"manage":           manage,
				"others-down":      otherBackendsDown,
				"doctor":           doctor,
				"topic-files":      topicFiles,
				"import-again":     importAgain,
				"plan-access":      planAccess,
				"topic-quota":      creationQuota(gateway.ScopeTeam, gateway.MeasureTopics, 1, "topic-quota"),
				"partition-quota":  creationQuota(gateway.ScopePrincipal, gateway.MeasurePartitions, 3, "partition-quota"),
				"creation-quota":   creationQuota(gateway.ScopeTeam, gateway.MeasureCreations, 1, "creation-quota"),
				"did-you-mean":     didYouMean,
				"connection-quota": connectionQuota,
				"producer-quota":   producerQuota,
				"consumer-quota":   consumerQuota,
				"bytes-in":         throttle(gateway.ScopeTopic, gateway.MeasureProduceBytes),
				"messages-in":      throttle(gateway.ScopeTeam, gateway.MeasureProduceMessages),
				"bytes-out":        throttle(gateway.ScopePrincipal, gateway.MeasureConsumeBytes),
				"messages-out":     throttle(gateway.ScopeTopic, gateway.MeasureConsumeMessages),
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					promise(s.newUser(t))
				})
			}
		})
	}
}

var check = harness.Check
