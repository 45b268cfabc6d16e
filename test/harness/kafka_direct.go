package harness

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const attemptTimeout = 10 * time.Second

// Addresses returns the brokers' open addresses, which need no login.
func (k *Kafka) Addresses() []string { return k.addresses(0) }

// ListenerAddresses returns the brokers' addresses on one of the cluster's Listeners.
func (k *Kafka) ListenerAddresses(t testing.TB, listener Listener) []string {
	t.Helper()
	index := slices.Index(k.options.Listeners, listener)
	if index < 0 {
		t.Fatalf("the cluster has no listener %s", listener)
	}
	return k.addresses(firstListenerOffset + index)
}

func (k *Kafka) addresses(offset int) []string {
	var addresses []string
	for _, n := range k.members() {
		addresses = append(addresses, Address(n.port+offset))
	}
	return addresses
}

// Owns reports whether an address, on any host, has a port of a present or former node of this cluster.
func (k *Kafka) Owns(address string) bool {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	return slices.ContainsFunc(k.snapshot(), func(n *node) bool { return n.port <= port && port < n.port+portsPerNode })
}

// AssertNotDialed fails the test if a client dialed this cluster, or reports no dial at all.
func (k *Kafka) AssertNotDialed(t testing.TB, dialed []string) {
	t.Helper()
	if len(dialed) == 0 {
		t.Error("the client reports no dial, so it proves nothing")
	}
	for _, address := range dialed {
		if k.Owns(address) {
			t.Errorf("the client dialed %s, a broker's own port", address)
		}
	}
}

// Client returns a client that goes straight to the open ports, until the test ends.
func (k *Kafka) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := directClient(k.Addresses(), options...)
	Check(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin is Client for admin calls.
func (k *Kafka) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	return kadm.NewClient(k.Client(t))
}

func directClient(addresses []string, options ...kgo.Opt) (*kgo.Client, error) {
	// Admin calls are answered from metadata that is this fresh.
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(addresses...), kgo.MetadataMinAge(10 * time.Millisecond)}, options...)...)
}

// CreateTopic creates a topic behind any gateway's back, and waits until every broker lists it and its leaders serve.
func (k *Kafka) CreateTopic(t testing.TB, name string, partitions int32, replicas int16) {
	t.Helper()
	admin := k.Admin(t)
	defer admin.Close()
	_, err := admin.CreateTopic(t.Context(), partitions, replicas, nil, name)
	Check(t, err)
	Check(t, k.waitAll(func(metadata *kmsg.MetadataResponse) error {
		if !slices.Contains(topicNames(metadata), name) {
			return fmt.Errorf("topic %s is not listed", name)
		}
		return nil
	}))
	Eventually(t, func() error {
		offsets, err := admin.ListEndOffsets(t.Context(), name)
		if err != nil {
			return err
		}
		return offsets.Error()
	})
}

// Topics returns the sorted names that any running broker lists, without Kafka's internal topics.
func (k *Kafka) Topics(t testing.TB) []string {
	t.Helper()
	var names []string
	Check(t, k.waitAll(func(metadata *kmsg.MetadataResponse) error {
		names = append(names, topicNames(metadata)...)
		return nil
	}))
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func topicNames(metadata *kmsg.MetadataResponse) []string {
	var names []string
	for _, topic := range metadata.Topics {
		if !topic.IsInternal && topic.Topic != nil {
			names = append(names, *topic.Topic)
		}
	}
	return names
}

func (k *Kafka) running() []*node {
	return slices.DeleteFunc(k.snapshot(), func(n *node) bool { return n.run.Load() == nil })
}

// waitSettled waits until the running brokers list exactly each other.
func (k *Kafka) waitSettled() error {
	var want []int
	controllers := 0
	for _, n := range k.running() {
		want = append(want, n.id)
		if !n.brokerOnly {
			controllers++
		}
	}
	if 2*controllers <= len(k.quorum) {
		return nil
	}
	slices.Sort(want)
	return k.waitAll(func(metadata *kmsg.MetadataResponse) error {
		var got []int
		for _, broker := range metadata.Brokers {
			got = append(got, int(broker.NodeID))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("it lists brokers %v, not %v", got, want)
		}
		return nil
	})
}

// waitAll waits until each running broker's own metadata meets the condition.
func (k *Kafka) waitAll(condition func(*kmsg.MetadataResponse) error) error {
	for _, n := range k.running() {
		if err := poll(func() error {
			response, err := n.request(kmsg.NewPtrMetadataRequest())
			if err != nil {
				return err
			}
			return condition(response.(*kmsg.MetadataResponse))
		}); err != nil {
			return fmt.Errorf("ask broker %d: %w", n.id, err)
		}
	}
	return nil
}

func (k *Kafka) unregister(id int) error {
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = int32(id)
	running := k.running()
	if len(running) == 0 {
		return fmt.Errorf("unregister broker %d: no broker runs", id)
	}
	response, err := running[0].request(request)
	if err != nil {
		return fmt.Errorf("unregister broker %d: %w", id, err)
	}
	return kerr.ErrorForCode(response.(*kmsg.UnregisterBrokerResponse).ErrorCode)
}

func (n *node) request(request kmsg.Request) (kmsg.Response, error) {
	client, err := directClient([]string{Address(n.port)})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	return client.SeedBrokers()[0].Request(ctx, request)
}
