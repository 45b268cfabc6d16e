package harness

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"

	"topicgate/adapters/kafka/managed"
)

// Kafka is a real cluster on loopback.
type Kafka struct {
	// CA signed the brokers' certificate, and is the one that ListenerMutualTLS trusts.
	CA *CA

	options     KafkaOptions
	certificate *Certificate
	clusterID   string
	quorum      []string
	logger      *slog.Logger
	log         buffer

	mu    sync.Mutex
	nodes []*node
}

// StartKafka starts a cluster for one test.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	skipIfShort(t)
	k := newKafka(t, options)
	t.Cleanup(k.close)
	Check(t, k.start())
	return k
}

// SharedKafka returns a function that starts a cluster on its first call, for all of a
// package's tests. A test that stops or adds one of its brokers undoes that before it ends.
func SharedKafka(options KafkaOptions) func(testing.TB) *Kafka {
	var once sync.Once
	var k *Kafka
	err := errors.New("the shared cluster failed to start in an earlier test")
	return func(t testing.TB) *Kafka {
		t.Helper()
		skipIfShort(t)
		once.Do(func() {
			k = newKafka(t, options)
			afterSuite(k.close)
			err = k.start()
		})
		Check(t, err)
		return k
	}
}

func newKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	if len(options.IDs) == 0 {
		options.IDs = []int{1}
	}
	options.Version = cmp.Or(options.Version, managed.DefaultVersion)
	k := &Kafka{options: options, clusterID: managed.NewClusterID(), CA: NewCA(t)}
	k.certificate = k.CA.Server(t)
	k.logger = slog.New(slog.NewTextHandler(&k.log, nil))
	return k
}

func (k *Kafka) start() error {
	// A first fetch is no part of the time that a broker gets to start.
	if _, err := jars(k.options.Version); err != nil {
		return err
	}
	for _, id := range k.options.IDs {
		n, err := k.addNode(id, false)
		if err != nil {
			return err
		}
		k.quorum = append(k.quorum, fmt.Sprintf("%d@%s", id, Address(n.port+1)))
	}
	// None is ready until a majority runs.
	for _, n := range k.nodes {
		if err := n.launch(k.nodeOptions(n)); err != nil {
			return err
		}
	}
	for _, n := range k.nodes {
		if err := k.waitReady(n); err != nil {
			return err
		}
	}
	return k.waitSettled()
}

func (k *Kafka) close() {
	for _, n := range k.snapshot() {
		n.stop(true)
		n.releasePorts()
		_ = os.RemoveAll(n.dir)
	}
}

// StopBroker shuts a broker down gracefully, and waits until the others no longer list it.
// While only a minority of controllers is left, nothing can change, so it does not wait.
func (k *Kafka) StopBroker(t testing.TB, id int) {
	t.Helper()
	k.node(t, id).stop(false)
	Check(t, k.waitSettled())
}

// KillBroker ends a broker as a crash would. The others go on listing it for some seconds.
func (k *Kafka) KillBroker(t testing.TB, id int) {
	t.Helper()
	k.node(t, id).stop(true)
}

// StartBroker starts stopped brokers on their old ports and data, and waits until all list them.
// Brokers that a majority of controllers needs must be started in one call.
func (k *Kafka) StartBroker(t testing.TB, ids ...int) {
	t.Helper()
	for _, id := range ids {
		n := k.node(t, id)
		Check(t, n.launch(k.nodeOptions(n)))
	}
	for _, id := range ids {
		Check(t, k.waitReady(k.node(t, id)))
	}
	Check(t, k.waitSettled())
}

// AddBroker joins a new node that is only a broker.
func (k *Kafka) AddBroker(t testing.TB, id int) {
	t.Helper()
	_, err := k.addNode(id, true)
	Check(t, err)
	k.StartBroker(t, id)
}

// RemoveBroker stops and unregisters a broker that AddBroker joined. Its partitions do not move.
func (k *Kafka) RemoveBroker(t testing.TB, id int) {
	t.Helper()
	n := k.node(t, id)
	if !n.brokerOnly {
		t.Fatalf("remove broker %d: it is a controller too", id)
	}
	k.StopBroker(t, id)
	Check(t, k.unregister(id))
	n.removed.Store(true)
}
