package contract_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"topicgate/gateway"
	admin "topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	governed, observed = "governed", "observed"
	password           = "correct-horse-battery"
	// portsEach is a listener's own port, with those of the brokers after it.
	portsEach = 5
	// briefly is the patience of a client that is expected to fail.
	briefly = 2 * time.Second
)

// The observed instance never reconciles during a test, so what it adopts, it has been watching for.
const siteConfig = `state: {redis: %q, dir: state}
policies: {dir: policies}
instances:
  - {name: governed, protocol: %[2]s, backend: %[3]s, listen: %[4]q, %[6]s logins: gateway, reconcileEvery: 2s, autoCreate: {enabled: true, partitions: 2}}
  - {name: observed, protocol: %[2]s, backend: %[3]s, listen: %[5]q, %[6]s observe: true, reconcileEvery: 10m}
`

const sitePolicy = `package topicgate.custom

deny contains {"rule": "no-banned", "message": "the name is banned"} if {
	input.action == "topic.create"
	contains(input.resource.name, "banned")
}

team := input.principal.name
`

// site is a gateway with two instances in front of one cluster.
type site struct {
	*harness.Gateway
	cluster   protocol
	api       *admin.Client
	addresses map[string]string
}

func startSite(t *testing.T, name string, cluster protocol) *site {
	t.Helper()
	port, ports := harness.Ports(t, 2*portsEach), "brokerPorts: 4,"
	if name == "pulsar" {
		ports = ""
	}
	s := &site{cluster: cluster, addresses: map[string]string{governed: harness.Address(port), observed: harness.Address(port + portsEach)}}
	s.Gateway = harness.NewGateway(t, fmt.Sprintf(siteConfig, redistest.New(t).URL(), name, cluster.backend(), s.addresses[governed], s.addresses[observed], ports))
	s.WriteFile("policies/banned.rego", sitePolicy)
	s.Start()
	var err error
	s.api, err = admin.New(admin.Options{Server: s.URL})
	check(t, err)
	t.Cleanup(s.api.Close)
	for instance := range s.addresses {
		s.awaitStatus(t, instance, gateway.StatusRunning)
	}
	return s
}

func (s *site) awaitStatus(t *testing.T, instance string, want gateway.Status) {
	t.Helper()
	harness.Eventually(t, func() error {
		state, err := s.api.DescribeInstance(t.Context(), instance)
		return harness.Unless(state.Status == want, "instance %s is %s, want %s: %s (error: %v)", instance, state.Status, want, state.Reason, err)
	})
}

// user is one test's principal. It may use the topics and groups whose names start with its own.
type user struct {
	*site
	t    *testing.T
	ctx  context.Context
	name string
}

func (s *site) newUser(t *testing.T) *user {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	u := &user{site: s, t: t, ctx: ctx, name: harness.Unique("u")}
	_, err := s.api.CreateUser(ctx, u.name, gateway.UserChange{Password: new(password)})
	check(t, err)
	u.grant(append(u.rightsTo(u.name), u.may(gateway.OpRead, gateway.ResourceGroup, u.name)))
	return u
}

func (u *user) may(op gateway.Operation, resource gateway.ResourceType, prefix string) gateway.ACL {
	return gateway.ACL{Principal: gateway.UserPrefix + u.name, Host: "*", Effect: gateway.Allow, Operation: op, Resource: resource, Name: prefix, Match: gateway.MatchPrefix}
}

func (u *user) rightsTo(prefix string) []gateway.ACL {
	prefix = u.cluster.fullName(prefix)
	return []gateway.ACL{u.may(gateway.OpRead, gateway.ResourceTopic, prefix), u.may(gateway.OpWrite, gateway.ResourceTopic, prefix)}
}

func (u *user) grant(entries []gateway.ACL) {
	u.t.Helper()
	_, err := u.api.AddACLs(u.ctx, governed, entries)
	check(u.t, err)
}

func (u *user) newTopic(partitions int64) string {
	u.t.Helper()
	topic := harness.Unique(u.name)
	_, err := u.api.CreateTopic(u.ctx, governed, gateway.CreateRequest{Name: topic, Shape: gateway.Shape{Partitions: &partitions}, Private: true})
	check(u.t, err)
	return topic
}

func (u *user) client() client { return u.clientWith(harness.Patience) }

func (u *user) clientWith(patience time.Duration) client {
	c := u.cluster.dial(u.t, u.addresses[governed], u.name, patience)
	u.t.Cleanup(c.close)
	return c
}

func (u *user) send(c client, topic string, values ...string) {
	u.t.Helper()
	for _, value := range values {
		check(u.t, c.send(u.ctx, topic, value))
	}
}

// inbox keeps what a consumer has received.
type inbox struct {
	mu     sync.Mutex
	values []string
}

func (i *inbox) add(value string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.values = append(i.values, value)
}

func (i *inbox) has(value string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Contains(i.values, value)
}

// consume reads a topic in a new group.
func (u *user) consume(c client, topic string) (group string, received *inbox) {
	u.t.Helper()
	group, received = harness.Unique(u.name), &inbox{}
	check(u.t, c.consume(topic, group, received.add))
	return group, received
}

func (u *user) expect(received *inbox, values ...string) {
	u.t.Helper()
	for i, value := range values {
		harness.Eventually(u.t, func() error {
			return harness.Unless(received.has(value), "message %d, %.20q, has not arrived", i, value)
		})
	}
}

func (u *user) roundTrip(c client, topic string) {
	u.t.Helper()
	value := harness.Unique("value")
	u.send(c, topic, value)
	_, received := u.consume(c, topic)
	u.expect(received, value)
}

// wantRefused has new clients make an attempt, which must fail, until the gateway has logged a line with the user and all the parts.
func (u *user) wantRefused(attempt func(context.Context, client) error, parts ...string) {
	u.t.Helper()
	patience := briefly
	harness.Eventually(u.t, func() error {
		ctx, cancel := context.WithTimeout(u.ctx, patience)
		defer cancel()
		c := u.clientWith(patience)
		defer c.close()
		patience *= 2 // on a busy machine, brief attempts never get past their logins
		err := attempt(ctx, c)
		if err == nil {
			u.t.Fatalf("the attempt succeeded, want a refusal with %q", parts)
		}
		return harness.Unless(len(u.Logs(append(parts, u.name)...)) > 0, "the client got %v, and no log line holds %q", err, parts)
	})
}

func sending(topic string) func(context.Context, client) error {
	return func(ctx context.Context, c client) error { return c.send(ctx, topic, "refused") }
}

// reading succeeds at the first message.
func (u *user) reading(topic string) func(context.Context, client) error {
	return func(ctx context.Context, c client) error {
		arrived, done := context.WithCancel(ctx)
		defer done()
		if err := c.consume(topic, harness.Unique(u.name), func(string) { done() }); err != nil {
			return err
		}
		<-arrived.Done()
		return ctx.Err()
	}
}

func (u *user) wantPartitions(topic string, want int) {
	u.t.Helper()
	if got := u.cluster.partitions(u.t, topic); got != want {
		u.t.Fatalf("the brokers have %d partitions of %s, want %d", got, topic, want)
	}
}

func (u *user) wantStored(topic string, want int64) {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		got := u.cluster.stored(u.t, topic)
		return harness.Unless(got == want, "the brokers have %d messages of %s, want %d", got, topic, want)
	})
}

// awaitRecord goes by the list, which unlike a description does not ask the broker.
func (u *user) awaitRecord(instance, topic string, origin gateway.TopicOrigin) (record gateway.Topic) {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		topics, err := u.api.ListTopics(u.ctx, instance)
		if at := slices.IndexFunc(topics, func(t gateway.Topic) bool { return t.Name == u.cluster.fullName(topic) }); at >= 0 {
			record = topics[at]
		}
		return harness.Unless(record.Origin == origin, "the record of %s is %+v (error: %v)", topic, record, err)
	})
	return record
}
