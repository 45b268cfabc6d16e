package quota_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"topicgate/gateway"
	"topicgate/gateway/admin/client"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	instance      = "bench"
	gatewayConfig = `
state: {redis: %s}
policies: {dir: policies}
instances:
  - {name: bench, listen: %s, brokerPorts: 1, profile: open, backend: {addresses: [%s]}}
`
	// Each topic is a team of its own.
	teams = "package topicgate.custom\n\nteam := input.resource.name if input.resource.type == \"topic\"\n"
)

func TestMain(m *testing.M) { harness.Main(m) }

var check = harness.Check

// fleet is three gateway processes in front of one broker, with one Redis.
type fleet struct {
	*testing.B
	kafka    *harness.Kafka
	redis    *redis.Client
	replicas [3]replica
}

type replica struct {
	*harness.Gateway
	bootstrap string
	api       *client.Client
}

func startFleet(b *testing.B) *fleet {
	server := redistest.New(b)
	f := &fleet{B: b, kafka: harness.StartKafka(b, harness.KafkaOptions{}), redis: server.Client()}
	for i := range f.replicas {
		r := &f.replicas[i]
		r.bootstrap = harness.Address(harness.Ports(b, 2))
		r.Gateway = harness.NewGateway(b, fmt.Sprintf(gatewayConfig, server.URL(), r.bootstrap, f.kafka.Addresses()[0]))
		r.WriteFile("policies/teams.rego", teams)
		r.Start()
		var err error
		r.api, err = client.New(client.Options{Server: r.URL})
		check(b, err)
		b.Cleanup(r.api.Close)
	}
	return f
}

// tenant is a team with one topic of the same name, and a limit on its messages a second.
type tenant struct {
	name  string
	limit int64
}

func (f *fleet) newTenant(limit int64) tenant {
	who, api := tenant{name: harness.Unique("team"), limit: limit}, f.replicas[0].api
	_, err := api.CreateTopic(f.Context(), instance, gateway.CreateRequest{
		Name: who.name, Shape: gateway.Shape{Partitions: new(int64(1)), Replicas: new(int64(1))},
	})
	check(f.B, err)
	_, err = api.SetQuota(f.Context(), instance, gateway.QuotaChange{Subject: who.subject(), Limits: gateway.Amounts{gateway.MeasureProduceMessages: limit}})
	check(f.B, err)
	for _, r := range f.replicas {
		_, err := r.api.DescribeInstance(f.Context(), instance) // has the replica catch up
		check(f.B, err)
	}
	return who
}

func (who tenant) subject() gateway.Subject {
	return gateway.Subject{Scope: gateway.ScopeTeam, Name: who.name}
}

// retire checks the clients' count against the broker's, and lifts the limit, which would go on costing Redis calls.
func (f *fleet) retire(who tenant, acknowledged int64) {
	ends, err := f.kafka.Admin(f.B).ListEndOffsets(f.Context(), who.name)
	check(f.B, err)
	if end, _ := ends.Lookup(who.name, 0); end.Offset != acknowledged {
		f.Fatalf("the broker has %d messages, and the clients counted %d", end.Offset, acknowledged)
	}
	check(f.B, f.replicas[0].api.RemoveQuota(f.Context(), instance, who.subject()))
}

// redisCommands counts all that Redis has run, the commands inside scripts too.
func (f *fleet) redisCommands() float64 {
	stats := f.redis.InfoMap(f.Context(), "stats")
	check(f.B, stats.Err())
	count, err := strconv.ParseFloat(stats.Item("Stats", "total_commands_processed"), 64)
	check(f.B, err)
	return count
}
