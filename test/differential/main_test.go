// Package differential holds the gateway to Kafka's own authorizer. The same requests go to a broker
// with ACLs, and to the gateway in front of a broker without; replies and side effects must match.
package differential

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	superuser = "admin"
	password  = "differential-password"
)

func TestMain(m *testing.M) { harness.Main(m) }

// pair is the two deployments that are compared.
type pair struct {
	kafka, gateway *side
}

func TestDifferential(t *testing.T) {
	p := start(t)
	// The comparisons need both clusters in the same state, so they come before all that changes one alone.
	t.Run("apis", p.compareAPIs)
	t.Run("differences", p.showDifferences)
	t.Run("routes", p.closeRoutes)
}

const config = `
state: {redis: %q}
instances:
  - name: main
    listen: %s
    brokerPorts: 4
    profile: open
    logins: gateway
    mechanisms: [PLAIN]
    backend: {addresses: [%s]}
    autoCreate: {enabled: true, everyUser: false}
`

// brokerSettings take away the delays that only cost time, and the timeouts that would end a member on one side first.
var brokerSettings = map[string]string{
	"controller.quorum.append.linger.ms":       "0",
	"group.coordinator.append.linger.ms":       "0",
	"share.coordinator.append.linger.ms":       "0",
	"group.consumer.assignment.interval.ms":    "0",
	"group.share.assignment.interval.ms":       "0",
	"group.consumer.session.timeout.ms":        "1800000",
	"group.consumer.max.session.timeout.ms":    "1800000",
	"group.share.session.timeout.ms":           "1800000",
	"group.share.max.session.timeout.ms":       "1800000",
	"group.consumer.heartbeat.interval.ms":     "500",
	"group.consumer.min.heartbeat.interval.ms": "500",
	"group.share.heartbeat.interval.ms":        "500",
	"group.share.min.heartbeat.interval.ms":    "500",
	"log.index.size.max.bytes":                 "4096",
	"log.initial.task.delay.ms":                "3600000",
	"sasl.enabled.mechanisms":                  "PLAIN",
}

func start(t *testing.T) *pair {
	redis := redistest.New(t)
	users := allUsers()
	secured := maps.Clone(brokerSettings)
	var jaas strings.Builder
	for _, u := range users {
		fmt.Fprintf(&jaas, " user_%s=%q", u.name, password)
	}
	secured["listener.name.sasl.plain.sasl.jaas.config"] = "org.apache.kafka.common.security.plain.PlainLoginModule required" + jaas.String() + ";"
	reference := harness.SharedKafka(harness.KafkaOptions{Authorizer: true, Listeners: []harness.Listener{harness.ListenerSASL}, Properties: secured})
	backend := harness.SharedKafka(harness.KafkaOptions{Properties: brokerSettings})
	together(t, func() { reference(t) }, func() { backend(t) }, func() { harness.Command(t) })
	port := harness.Ports(t, 5)
	process := harness.StartGateway(t, fmt.Sprintf(config, redis.URL(), harness.Address(port), backend(t).Addresses()[0]))
	admin, err := client.New(client.Options{Server: process.URL})
	check(t, err)
	t.Cleanup(admin.Close)
	for _, u := range users {
		_, err := admin.CreateUser(t.Context(), u.name, gateway.UserChange{Password: new(password), Admin: new(u.name == superuser)})
		check(t, err)
	}
	p := &pair{
		kafka:   newSide(t, "kafka", reference(t).ListenerAddresses(t, harness.ListenerSASL)[0], reference(t)),
		gateway: newSide(t, "gateway", harness.Address(port), backend(t)),
	}
	p.both(t, func(s *side) {
		var entries []entry
		for _, u := range users {
			entries = append(entries, u.entries...)
		}
		s.grant(t, entries...)
		s.startCoordinators(t)
	})
	return p
}

// together runs jobs at once. A job that fails ends only its own goroutine, so the test is ended here.
func together(t *testing.T, jobs ...func()) {
	t.Helper()
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(job)
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

func (p *pair) both(t *testing.T, job func(*side)) {
	t.Helper()
	together(t, func() { job(p.kafka) }, func() { job(p.gateway) })
}

// offered returns the APIs that a side advertises.
func offered(t *testing.T, s *side) map[kmsg.Key]kmsg.ApiVersionsResponseApiKey {
	offers := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, offer := range ask[*kmsg.ApiVersionsResponse](t, s.dial(t, superuser), kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		offers[kmsg.Key(offer.ApiKey)] = offer
	}
	return offers
}

var check = harness.Check
