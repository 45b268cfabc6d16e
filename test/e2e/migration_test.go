package e2e_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

// written returns the sum of a topic's end offsets, as a cluster itself has them.
func written(t *testing.T, kafka *harness.Kafka, topic string) (sum int64) {
	t.Helper()
	admin := kafka.Admin(t)
	defer admin.Close()
	harness.Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		if err != nil {
			return err
		}
		sum = 0
		for _, end := range ends[topic] {
			sum += end.Offset
		}
		return ends.Error()
	})
	return sum
}

// flowsOn checks that the crowd is at work on one cluster, and that the other stands still.
func (c *crowd) flowsOn(t *testing.T, stage gateway.Stage) {
	t.Helper()
	busy, still := c.source, c.target
	if stage == gateway.StageMoved {
		busy, still = still, busy
	}
	before, left := written(t, busy, c.topic), written(t, still, c.topic)
	harness.Eventually(t, func() error {
		c.flows(t)
		return differs("the busy side grows", written(t, busy, c.topic) > before, true)
	})
	equal(t, "the end of the side that was left", written(t, still, c.topic), left)
}

// The topic has another id on the target, and a lower leader epoch. No client is restarted.
func TestMigrationUnderLoad(t *testing.T) {
	t.Parallel()
	java, c := harness.CompileJava(t, "Crowd", crowdSource), newCrowd(startBalanced(t))
	for _, id := range brokerIDs {
		movePartition(t, c.source, c.topic, id)
	}
	c.addJava(t, java)
	c.addKcat(t)
	c.franzWriter(t, c.client(t))
	cooperative := c.group("franz-cooperative", 2)
	c.franzReader(t, cooperative)
	c.franzReader(t, cooperative)
	c.franzReader(t, c.group("franz-848", 1), kgo.ServerSideBalancer())
	c.run(t)

	request := gateway.MigrationRequest{Selection: c.selection()}
	if *everyStage {
		victim := c.up()
		_, err := victim.api.StartMigration(patient(t), instance, request)
		check(t, err)
		victim.Kill()
		t.Logf("killed a replica, and the migration is at %s", c.status(t, false).Stage)
		c.await(t, gateway.StageReady)
		victim.Start()
	}
	c.start(t, request.MigrationOptions)
	equal(t, "groups in the unit", len(c.status(t, false).Groups), len(c.groups))

	type leg struct{ to, kill gateway.Stage }
	legs := []leg{{to: gateway.StageMoved}, {to: gateway.StageReady}}
	for _, stage := range []gateway.Stage{gateway.StageQueued, gateway.StageFencing, gateway.StageDraining, gateway.StageHandover, gateway.StageSettling} {
		if *everyStage {
			legs = append(legs, leg{gateway.StageMoved, stage}, leg{gateway.StageReady, stage})
		}
	}
	for _, leg := range append(legs, leg{gateway.StageMoved, gateway.StageHandover}) {
		if leg.kill == "" {
			c.move(t, leg.to)
		} else {
			victim := c.killAt(t, leg.kill, func() { c.ask(t, leg.to, c.step()) })
			c.await(t, leg.to)
			victim.Start()
		}
		t.Logf("%+v: writes were held for %d ms", leg, c.status(t, false).FencedMs)
		c.flowsOn(t, leg.to)
	}

	_, err := c.up().api.FinishMigration(patient(t), instance, c.step())
	check(t, err)
	c.retireSource(t, func() { c.flowsOn(t, gateway.StageMoved) })
	c.finish(t, false)
}

func TestCutoverIsGivenUp(t *testing.T) {
	t.Parallel()
	c := newCrowd(startAlone(t, 2))
	c.franzWriter(t, c.client(t))
	reader := c.franzReader(t, c.group("uncommitted", 1), kgo.DisableAutoCommit())
	c.run(t)
	c.start(t, gateway.MigrationOptions{})

	step := c.step()
	step.TimeoutMs = 1500
	harness.Eventually(t, func() error { // on a starved machine the time can run out before the drain
		c.ask(t, gateway.StageMoved, step)
		failure := c.await(t, gateway.StageReady).Failure
		contains(t, failure, "did not finish in 1.5s")
		return differs("the group is named in "+failure, strings.Contains(failure, "has committed nothing"), true)
	})
	c.flowsOn(t, gateway.StageReady)

	// The group cannot drain, so the cutover lasts until the stray write.
	c.ask(t, gateway.StageMoved, c.step())
	harness.Eventually(t, func() error { return differs("stage", c.status(t, false).Stage, gateway.StageDraining) })
	stray := c.Next("stray")
	c.Sent(stray, c.source.Client(t).ProduceSync(patient(t), &kgo.Record{Topic: c.topic, Value: []byte(stray.Value())}).FirstErr())
	contains(t, c.await(t, gateway.StageReady).Failure, "a writer goes around the gateway")
	c.flowsOn(t, gateway.StageReady)
	check(t, reader.CommitUncommittedOffsets(patient(t)))
	c.finish(t, false)
}

func TestAReplicaWithoutRedisStopsTheTopic(t *testing.T) {
	t.Parallel()
	f, redis, port := newFleet(t), redistest.New(t), harness.Ports(t, 1)
	var severed atomic.Bool
	pass := func(to net.Conn, data []byte) error {
		if severed.Load() {
			return nil
		}
		return harness.Write(to, data)
	}
	line := &harness.Relay{
		Request:  func(l *harness.Link, data []byte) error { return pass(l.Server, data) },
		Response: func(l *harness.Link, data []byte) error { return pass(l.Client, data) },
	}
	line.Serve(t, harness.Address(port), redis.Addr())
	f.replicas = []*site{f.setup(redis.URL()).start(t), f.setup("redis://" + harness.Address(port) + "/0").start(t)}
	healthy, cut := f.replicas[0], f.replicas[1]
	other := healthy.newTopic(t, 1, 1)
	f.topic = healthy.newTopic(t, 1, 1)
	f.start(t, gateway.MigrationOptions{})
	harness.Eventually(t, func() error { return differs("open topics", cut.metric(t, "topicgate_migration_open_topics"), 1) })
	writer := cut.dialLeader(t, f.topic)
	check(t, writer.produce(t, f.topic, 0))

	severed.Store(true)
	f.move(t, gateway.StageMoved, "replica-silent")
	equal(t, "stopped topics", cut.metric(t, "topicgate_migration_fenced_topics"), 1)
	held := make(chan error)
	go func() {
		response, err := writer.exchange(produceRequest(-1, f.topic, 0, []byte("late")))
		if err == nil {
			err = kerr.ErrorForCode(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
		}
		held <- err
	}()
	check(t, cut.dialLeader(t, other).produce(t, other, 0))
	fetch := &kmsg.FetchRequest{Version: 11, ReplicaID: -1, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{{Topic: f.topic, Partitions: []kmsg.FetchRequestTopicPartition{{}}}}}
	wantCode(t, kerr.ErrorForCode(ask[*kmsg.FetchResponse](t, cut.dialLeader(t, f.topic), fetch).Topics[0].Partitions[0].ErrorCode), kerr.NotLeaderForPartition)

	severed.Store(false)
	if err := <-held; err == nil {
		t.Error("the replica that was cut off acknowledged a write to the old side")
	}
	harness.Eventually(t, func() error { return differs("stopped topics", cut.metric(t, "topicgate_migration_fenced_topics"), 0) })
	check(t, cut.dialLeader(t, f.topic).produce(t, f.topic, 0))
	equal(t, "records on the source", written(t, f.source, f.topic), 1)
}

func TestShadowing(t *testing.T) {
	t.Parallel()
	c := newCrowd(startAlone(t, 2))
	c.start(t, gateway.MigrationOptions{Shadow: true})
	c.franzWriter(t, c.client(t))
	c.franzReader(t, c.group("reader", 1))
	c.run(t)
	c.finish(t, false)
	sent := c.Check("shadow").Acknowledged
	harness.Eventually(t, func() error {
		return differs("counts", *c.status(t, true).Progress[0].Shadow, gateway.ShadowCounts{Topic: c.topic + "-shadow", Copied: int64(sent)})
	})
	for _, value := range read(t, c.target.Client(t, kgo.ConsumeTopics(c.topic+"-shadow"), kgo.FetchMaxWait(100*time.Millisecond)), sent) {
		c.Read("shadow", value)
	}
	check(t, c.Check("shadow").Err(false))
	equal(t, "records in the topic itself on the target", written(t, c.target, c.topic), 0)
	wantCode(t, kerr.ErrorForCode(dial(t, c.address).lookUp(t, c.topic+"-shadow").Topics[0].ErrorCode), kerr.UnknownTopicOrPartition)
}

// sequenced is one record of an idempotent producer.
func sequenced(topic string, producer int64, sequence int32, value string) *kmsg.ProduceRequest {
	request := produceRequest(-1, topic, 0, []byte(value))
	batch := request.Topics[0].Partitions[0].Records
	binary.BigEndian.PutUint64(batch[43:], uint64(producer))
	binary.BigEndian.PutUint16(batch[51:], 0)
	binary.BigEndian.PutUint32(batch[53:], uint32(sequence))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return request
}

func TestAProducersIDHasStateOnTheTarget(t *testing.T) {
	t.Parallel()
	f := startAlone(t, 1)
	f.start(t, gateway.MigrationOptions{})
	const producer = 7
	send := func(conn *raw, sequence int32, value string) error {
		return kerr.ErrorForCode(ask[*kmsg.ProduceResponse](t, conn, sequenced(f.topic, producer, sequence, value)).Topics[0].Partitions[0].ErrorCode)
	}
	through := func(sequence int32) error {
		return send(f.up().dialLeader(t, f.topic), sequence, fmt.Sprint("ours ", sequence))
	}
	for sequence := range int32(3) {
		check(t, send(dial(t, f.target.Addresses()[0]), sequence, "theirs"))
	}
	check(t, through(0))
	check(t, through(1))
	_, err := f.up().api.Cutover(patient(t), instance, f.step())
	wantProblem(t, err, gateway.CauseMigration, "target-not-empty")
	f.move(t, gateway.StageMoved, "target-not-empty")

	wantCode(t, through(1), kerr.DuplicateSequenceNumber)
	wantCode(t, through(3), kerr.NotLeaderForPartition)
	check(t, through(2))
	check(t, through(3))
	corrupt := sequenced(f.topic, producer, 4, "corrupt")
	corrupt.Topics[0].Partitions[0].Records[17] ^= 1
	wantCode(t, kerr.ErrorForCode(ask[*kmsg.ProduceResponse](t, f.up().dialLeader(t, f.topic), corrupt).Topics[0].Partitions[0].ErrorCode), kerr.CorruptMessage)
	equal(t, "the target", read(t, f.client(t, kgo.ConsumeTopics(f.topic)), 5), []string{"theirs", "theirs", "theirs", "ours 2", "ours 3"})

	f.move(t, gateway.StageReady, "own-offsets")
	wantCode(t, through(3), kerr.DuplicateSequenceNumber)
	check(t, through(4))
	equal(t, "the source", read(t, f.client(t, kgo.ConsumeTopics(f.topic)), 3), []string{"ours 0", "ours 1", "ours 4"})
}
