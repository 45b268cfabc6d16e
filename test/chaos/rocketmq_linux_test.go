package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	apache "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"topicgate/gateway"
	"topicgate/test/harness"
	"topicgate/test/ledger"
)

type rocketMQ struct {
	*harness.RocketMQ
	driver *harness.GRPCDriver
}

func startRocketMQ(t *testing.T, back *network) cluster {
	rlog.SetLogLevel("fatal")
	// The cluster's proxy needs the relay to the master before it starts.
	master := harness.Ports(t, 6) + 5
	back.Serve(t, harness.Relayed(harness.Address(master)), harness.Address(master))
	r := harness.SharedRocketMQ(harness.RocketMQOptions{Masters: 1, MasterPort: master, Properties: map[string]string{"brokerIP1": harness.RelayHost}})(t)
	back.Serve(t, harness.Relayed(r.NameServer), r.NameServer)
	back.Serve(t, harness.Relayed(r.Proxy), r.Proxy)
	return &rocketMQ{RocketMQ: r}
}

func (*rocketMQ) idempotent() bool { return false }

func (r *rocketMQ) settings() string {
	return fmt.Sprintf("brokerPorts: %d, backend: {addresses: [%q], proxies: [%q]}", portsEach-1, harness.Relayed(r.NameServer), harness.Relayed(r.Proxy))
}

func (*rocketMQ) topicRequest(name string) gateway.CreateRequest {
	return gateway.CreateRequest{Name: name, Shape: gateway.Shape{Partitions: new(int64(partitions)), MessageType: new(gateway.MessagePartitionOrder)}}
}

func (r *rocketMQ) topics(t *testing.T, part string) []string {
	return slices.Collect(maps.Keys(r.Topics(t, part)))
}

func (r *rocketMQ) faults(string) []fault {
	return []fault{{"the master and the name server are killed", func(f *fleet) {
		r.Kill()
		f.aWhile()
	}}}
}

// Only sends that wait for each other keep a key's order.
func (r *rocketMQ) drive(t *testing.T, address string, l *load) {
	r.CreateTopic(t, abortsOf(l), "TRANSACTION", 1)
	readRocketMQ(t, address, l, liveGroup)
	r.driveGRPC(t, address, l)
	options := func(name string) []producer.Option {
		return []producer.Option{
			producer.WithNameServer([]string{address}), producer.WithGroupName(name), producer.WithInstanceName(name), producer.WithQueueSelector(producer.NewHashQueueSelector()),
		}
	}
	writer, err := apache.NewProducer(options("writer")...)
	check(t, err)
	check(t, writer.Start())
	l.closing(t, func() { _ = writer.Shutdown() })
	l.write(30*time.Millisecond, func(e ledger.Entry, done func(error)) {
		result, err := writer.SendSync(context.Background(), primitive.NewMessage(l.topic, []byte(e.Value())).WithShardingKey(e.Key))
		if err == nil && result.Status != primitive.SendOK {
			err = errors.New(result.String())
		}
		done(err)
	}, "a", "b", "c", "d")

	aborter, err := apache.NewTransactionProducer(byBody{}, options("aborter")...)
	check(t, err)
	check(t, aborter.Start())
	l.closing(t, func() { _ = aborter.Shutdown() })
	transact := func(body string) error {
		_, err := aborter.SendMessageInTransaction(context.Background(), primitive.NewMessage(abortsOf(l), []byte(body)))
		return err
	}
	// One that is committed shows that the groups read this topic.
	committed := l.Next("transactions")
	harness.Eventually(t, func() error { return transact(committed.Value()) })
	l.Sent(committed, nil)
	l.abort("remoting", func() error { return transact(aborted) })
}

// abortsOf names a second topic, since transactions need one of their own type.
func abortsOf(l *load) string { return l.topic + "-aborts" }

// byBody rolls back the messages that say so.
type byBody struct{}

func (byBody) ExecuteLocalTransaction(message *primitive.Message) primitive.LocalTransactionState {
	if string(message.Body) == aborted {
		return primitive.RollbackMessageState
	}
	return primitive.CommitMessageState
}

func (b byBody) CheckLocalTransaction(message *primitive.MessageExt) primitive.LocalTransactionState {
	return b.ExecuteLocalTransaction(&message.Message)
}

func (r *rocketMQ) reread(t *testing.T, address string, l *load) {
	readRocketMQ(t, address, l, finalGroup)
	r.readGRPC(t, address, l, finalGroup)
}

func readRocketMQ(t *testing.T, address string, l *load, group string) {
	reader, err := apache.NewPushConsumer(consumer.WithNameServer([]string{address}), consumer.WithGroupName(group), consumer.WithInstance(group),
		consumer.WithConsumerOrder(true), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	check(t, err)
	for _, topic := range []string{l.topic, abortsOf(l)} {
		check(t, reader.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, message := range messages {
				l.Read(group, string(message.Body))
			}
			return consumer.ConsumeSuccess, nil
		}))
	}
	check(t, reader.Start())
	l.closing(t, func() { _ = reader.Shutdown() })
}
