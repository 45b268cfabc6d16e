package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"topicgate/gateway"
	"topicgate/test/harness"
	"topicgate/test/ledger"
)

type kafka struct {
	*harness.Kafka
	ids       []int
	addresses []string
}

func startKafka(t *testing.T, back *network) cluster {
	k := &kafka{ids: []int{1}}
	if long() {
		k.ids = []int{1, 2, 3}
	}
	k.Kafka = harness.StartKafka(t, harness.KafkaOptions{IDs: k.ids, Listeners: []harness.Listener{harness.ListenerRelayed}})
	for _, address := range k.ListenerAddresses(t, harness.ListenerRelayed) {
		back.Serve(t, harness.Relayed(address), address)
		k.addresses = append(k.addresses, harness.Relayed(address))
	}
	return k
}

func (*kafka) idempotent() bool { return true }

func (k *kafka) settings() string {
	return fmt.Sprintf(`brokerPorts: %d, backend: {addresses: ["%s"]}`, portsEach-1, strings.Join(k.addresses, `", "`))
}

func (k *kafka) topicRequest(name string) gateway.CreateRequest {
	replicas := int64(len(k.ids))
	return gateway.CreateRequest{Name: name, Shape: gateway.Shape{Partitions: new(int64(partitions)), Replicas: &replicas, MinInSync: new(min(2, replicas))}}
}

func (k *kafka) topics(t *testing.T, part string) []string {
	return slices.DeleteFunc(k.Topics(t), func(name string) bool { return !strings.Contains(name, part) })
}

func (k *kafka) faults(topic string) []fault {
	return []fault{
		{"a broker is killed", func(f *fleet) {
			id := k.ids[f.random.IntN(len(k.ids))]
			k.KillBroker(f.t, id)
			f.load.flows(f.t)
			k.StartBroker(f.t, id)
			k.await(f.t, topic, func(p kadm.PartitionDetail) bool { return len(p.ISR) == len(k.ids) })
		}},
		{"leaders move", func(f *fleet) { k.moveLeaders(f.t, topic) }},
	}
}

func (k *kafka) await(t *testing.T, topic string, holds func(kadm.PartitionDetail) bool) (found []kadm.PartitionDetail) {
	admin := k.Admin(t)
	defer admin.Close()
	harness.Eventually(t, func() error {
		topics, err := admin.ListTopics(t.Context(), topic)
		found = topics[topic].Partitions.Sorted()
		return harness.Unless(len(found) == partitions && !slices.ContainsFunc(found, func(p kadm.PartitionDetail) bool { return !holds(p) }), "the partitions are %+v (error: %v)", found, err)
	})
	return found
}

// moveLeaders puts each leader last among its replicas, and has the first one elected.
func (k *kafka) moveLeaders(t *testing.T, topic string) {
	var order kadm.AlterPartitionAssignmentsReq
	var all kadm.TopicsSet
	for _, p := range k.await(t, topic, func(p kadm.PartitionDetail) bool { return p.Leader >= 0 }) {
		order.Assign(topic, p.Partition, append(slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == p.Leader }), p.Leader))
		all.Add(topic, p.Partition)
	}
	admin := k.Admin(t)
	defer admin.Close()
	assigned, err := admin.AlterPartitionAssignments(t.Context(), order)
	check(t, errors.Join(err, assigned.Error()))
	k.await(t, topic, func(p kadm.PartitionDetail) bool {
		_, err := admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, all)
		return err == nil && p.Leader == order[topic][p.Partition][0]
	})
}

func record(topic, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}
}

// The clients have their default retries. Only the pause between two looks at the metadata is shorter.
func connectKafka(address string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.MetadataMinAge(250*time.Millisecond))...)
}

func (*kafka) drive(t *testing.T, address string, l *load) {
	producer, err := connectKafka(address)
	check(t, err)
	l.closing(t, producer.Close)
	l.write(30*time.Millisecond, func(e ledger.Entry, done func(error)) {
		producer.Produce(context.Background(), record(l.topic, e.Key, e.Value()), func(_ *kgo.Record, err error) { done(err) })
	}, "a", "b", "c", "d")
	w := &transactor{address: address, topic: l.topic}
	note := l.aborter("franz-go")
	l.write(100*time.Millisecond, func(e ledger.Entry, done func(error)) {
		note(w.send(l.writing, e.Key, aborted, kgo.TryAbort))
		done(w.send(l.writing, e.Key, e.Value(), kgo.TryCommit))
	}, "transactions")
	l.closers = append(l.closers, w.close)
	readKafka(t, address, l, liveGroup, kgo.ConsumerGroup(liveGroup), kgo.AutoCommitInterval(time.Second))
}

func (*kafka) reread(t *testing.T, address string, l *load) { readKafka(t, address, l, finalGroup) }

func readKafka(t *testing.T, address string, l *load, group string, options ...kgo.Opt) {
	consumer, err := connectKafka(address, append(options, kgo.ConsumeTopics(l.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	check(t, err)
	l.closing(t, consumer.Close)
	go func() {
		for fetches := consumer.PollFetches(context.Background()); !fetches.IsClientClosed(); fetches = consumer.PollFetches(context.Background()) {
			fetches.EachError(func(_ string, _ int32, err error) { l.fail(fmt.Errorf("group %s: %w", group, err)) })
			fetches.EachRecord(func(r *kgo.Record) { l.Read(group, string(r.Value)) })
		}
	}()
}

// transactor starts afresh after any error, as an application must. That aborts what it left open.
type transactor struct {
	address, topic string
	client         *kgo.Client
}

func (w *transactor) send(writing context.Context, key, value string, commit kgo.TransactionEndTry) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(writing), harness.Patience)
	defer cancel()
	if w.client == nil {
		if w.client, err = connectKafka(w.address, kgo.TransactionalID("chaos")); err != nil {
			return err
		}
	}
	if err = w.client.BeginTransaction(); err == nil {
		err = w.client.ProduceSync(ctx, record(w.topic, key, value)).FirstErr()
	}
	if err == nil {
		err = w.client.EndTransaction(ctx, commit)
	}
	if err != nil {
		w.close()
	}
	return err
}

func (w *transactor) close() {
	if w.client != nil {
		w.client.Close()
		w.client = nil
	}
}
