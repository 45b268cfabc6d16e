package chaos_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	apache "github.com/apache/pulsar-client-go/pulsar"

	"topicgate/adapters/pulsar/managed"
	"topicgate/gateway"
	"topicgate/test/harness"
	"topicgate/test/ledger"
)

type pulsar struct {
	*managed.Broker
	admin harness.PulsarAdmin
}

func startPulsar(t *testing.T, back *network) cluster {
	port := harness.Ports(t, 3)
	relayed := harness.Relayed(harness.Address(port))
	back.Serve(t, relayed, harness.Address(port))
	broker := harness.RunStandalone(t, harness.StandaloneOptions{Port: port, Properties: map[string]string{
		"advertisedListeners": "relayed:pulsar://" + relayed, "internalListenerName": "relayed", "brokerDeduplicationEnabled": "true",
	}})
	admin := strings.TrimPrefix(broker.AdminURL(), "http://")
	back.Serve(t, harness.Relayed(admin), admin)
	return pulsar{broker, harness.PulsarAdmin{URL: broker.AdminURL()}}
}

func (pulsar) idempotent() bool { return true }

func (p pulsar) settings() string {
	return fmt.Sprintf(`backend: {addresses: [%q], adminURL: "http://%s"}`, harness.Relayed(p.Address()), harness.Relayed(p.AdminURL()))
}

func (pulsar) topicRequest(name string) gateway.CreateRequest {
	return gateway.CreateRequest{Name: name, Shape: gateway.Shape{Partitions: new(int64(partitions))}}
}

func (p pulsar) topics(t *testing.T, part string) (names []string) {
	p.admin.Get(t, "/admin/v2/persistent/public/default/partitioned", &names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, part) })
}

func (p pulsar) faults(topic string) []fault {
	return []fault{
		{"the broker is killed", func(f *fleet) {
			p.Kill()
			f.aWhile()
		}},
		// It is what clients see of a move to another broker.
		{"a partition is unloaded", func(f *fleet) {
			path := fmt.Sprintf("/admin/v2/persistent/public/default/%s-partition-%d/unload", topic, f.random.IntN(partitions))
			harness.Eventually(f.t, func() error {
				_, err := p.admin.Call(http.MethodPut, path, "")
				return err
			})
		}},
	}
}

// The producer has no timeout for sends, which the broker's deduplication asks for.
func (pulsar) drive(t *testing.T, address string, l *load) {
	client := connectPulsar(t, address, l)
	readPulsar(t, client, l, liveGroup)
	keeper, err := client.Subscribe(apache.ConsumerOptions{Topic: l.topic, SubscriptionName: finalGroup}) // or the broker would keep nothing for it
	check(t, err)
	keeper.Close()
	producer, err := client.CreateProducer(apache.ProducerOptions{Topic: l.topic, Name: "chaos", SendTimeout: -1})
	check(t, err)
	l.write(30*time.Millisecond, func(e ledger.Entry, done func(error)) {
		producer.SendAsync(context.Background(), &apache.ProducerMessage{Key: e.Key, Payload: []byte(e.Value())},
			func(_ apache.MessageID, _ *apache.ProducerMessage, err error) { done(err) })
	}, "a", "b", "c", "d")
	transactPulsar(t, address, l)
}

// transactPulsar commits one key's messages, and aborts others. It takes Java's client: Go's leaves
// the transaction out of a message's metadata, so that a broker delivers what it has aborted.
func transactPulsar(t *testing.T, address string, l *load) {
	cmd := harness.CompilePulsarJava(t, "Transactor", "clients").Command("pulsar://"+address, l.topic)
	orders, err := cmd.StdinPipe()
	check(t, err)
	near, far, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { near.Close() })
	cmd.ExtraFiles = []*os.File{far}
	process, answers := harness.Start(t, cmd), bufio.NewReader(near)
	far.Close()
	l.closing(t, process.Kill)
	process.WaitForLine("started")
	transact := func(end, key, value string) error {
		_, err := fmt.Fprintln(orders, end, key, value)
		answer, failure := answers.ReadString('\n')
		return errors.Join(err, failure, harness.Unless(answer == "ok\n", "%s: %s", end, answer))
	}
	note := l.aborter("Java")
	l.write(100*time.Millisecond, func(e ledger.Entry, done func(error)) {
		note(transact("abort", e.Key, aborted))
		done(transact("commit", e.Key, e.Value()))
	}, "transactions")
}

func (pulsar) reread(t *testing.T, address string, l *load) {
	readPulsar(t, connectPulsar(t, address, l), l, finalGroup)
}

func connectPulsar(t *testing.T, address string, l *load) apache.Client {
	client := harness.NewPulsarClient(t, apache.ClientOptions{URL: "pulsar://" + address, OperationTimeout: 30 * time.Second})
	l.closing(t, client.Close)
	return client
}

// The client would give an exclusive consumer up, if it came back before the broker had missed it.
func readPulsar(t *testing.T, client apache.Client, l *load, group string) {
	consumer, err := client.Subscribe(apache.ConsumerOptions{
		Topic: l.topic, SubscriptionName: group, Type: apache.Failover, SubscriptionInitialPosition: apache.SubscriptionPositionEarliest,
	})
	check(t, err)
	go func() {
		for {
			message, err := consumer.Receive(t.Context())
			if err != nil {
				l.fail(fmt.Errorf("group %s: %w", group, err))
				return
			}
			l.Read(group, string(message.Payload()))
			_ = consumer.Ack(message) // one that is lost shows as a duplicate
		}
	}()
}
