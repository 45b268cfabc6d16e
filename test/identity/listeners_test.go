package identity_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
	"topicgate/test/harness"
)

// forward relays a port to an address, and counts the connections.
func forward(t testing.TB, port int, to string) *atomic.Int64 {
	t.Helper()
	var relay harness.Relay
	relay.Serve(t, harness.Address(port), to)
	return &relay.Accepted
}

func TestCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	ca, next := harness.NewCA(t), harness.NewCA(t)
	files, renewed := ca.Server(t), next.Server(t)
	s := start(t, setup{logins: "none", keys: serving(files)})
	ping := func(address string, trusted *harness.CA) error {
		return dial(t, harness.Connection{Addresses: []string{address}, CA: trusted}).ping()
	}
	open := dial(t, harness.Connection{Addresses: []string{s.address()}, CA: ca})
	check(t, open.ping())

	check(t, os.WriteFile(files.CertFile, []byte(renewed.CertPEM), 0o600))
	harness.Eventually(t, func() error {
		check(t, ping(s.address(), ca))
		if len(s.Logs(files.CertFile)) == 0 {
			return errors.New("the certificate that lacks its key is not in the log")
		}
		return nil
	})
	check(t, os.WriteFile(files.KeyFile, []byte(renewed.KeyPEM), 0o600))
	harness.Eventually(t, func() error { return ping(s.address(), next) })
	wantError(t, "the broker's port", ping(s.brokerAddress(), next), nil)
	wantError(t, "a connection from before", open.ping(), nil)
}

func TestTheWrongTransportIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	ca, plainPort := harness.NewCA(t), harness.Ports(t, 3)
	s := start(t, setup{logins: "none", keys: serving(ca.Server(t)) + fmt.Sprintf(", listeners: [{name: plain, listen: %d, brokerPorts: 2}]", plainPort)})
	wantError(t, "plaintext on a TLS port", dial(t, harness.Plaintext(s.address())).ping(), errClosed)
	s.WaitForLog(`"level":"WARN"`, "does not speak TLS", `"listener":"default"`)
	wantError(t, "TLS on a plaintext port", dial(t, harness.Connection{Addresses: []string{harness.Address(plainPort)}, CA: ca}).ping(), errClosed)
	s.WaitForLog(`"level":"WARN"`, "speaks TLS", `"listener":"plain"`)
}

func TestEachListenerAdvertisesItsOwnAddresses(t *testing.T) {
	t.Parallel()
	ca, secure, bound, public := harness.NewCA(t), harness.Ports(t, 3), harness.Ports(t, 3), harness.Ports(t, 3)
	s := start(t, setup{logins: "none", keys: autoCreate + fmt.Sprintf(`, listeners: [
        {name: secure, listen: %d, advertise: localhost, brokerPorts: 2, %s},
        {name: forwarded, listen: %d, advertise: %q, brokerPorts: 2}]`, secure, serving(ca.Server(t)), bound, harness.Address(public))})
	forward(t, public, harness.Address(bound))
	forward(t, public+1, harness.Address(bound+1))
	for broker, c := range map[string]harness.Connection{
		s.brokerAddress():                     harness.Plaintext(s.address()),
		fmt.Sprintf("localhost:%d", secure+1): {Addresses: []string{harness.Address(secure)}, CA: ca},
		harness.Address(public + 1):           harness.Plaintext(harness.Address(public)),
	} {
		dialed := harness.RoundTrip(t, harness.FranzGo, c, harness.Unique("listener"), 5)
		if want := []string{c.Addresses[0], broker}; !slices.Equal(dialed, want) {
			t.Errorf("the client dialed %q, want %q", dialed, want)
		}
	}
}

// TestOnePortServesTwoBrokers runs alone, since it adds a broker to the cluster.
func TestOnePortServesTwoBrokers(t *testing.T) {
	kafka, ca, topic, ctx := cluster(t), harness.NewCA(t), harness.Unique("named"), patiently(t)
	kafka.AddBroker(t, 2)
	defer kafka.RemoveBroker(t, 2)
	kafka.CreateTopic(t, topic, 2, 1) // one partition on each broker
	defer func() {
		_, err := kafka.Admin(t).DeleteTopic(ctx, topic)
		check(t, err)
	}()
	for logins, keys := range map[string]string{"gateway": "", "passthrough": backend(t, harness.ListenerSASL)} {
		t.Run(logins, func(t *testing.T) {
			port := harness.Ports(t, 1)
			s := start(t, setup{logins: logins, backend: keys, keys: fmt.Sprintf(
				`listeners: [{name: named, listen: %d, advertise: "all.kafka.test:443", brokerHosts: "b{broker}.kafka.test", %s}]`,
				port, serving(ca.Server(t, "*.kafka.test")))})
			s.addUser("admin", gateway.UserChange{Admin: new(true)})
			var dialed sync.Map
			toLoopback := func(ctx context.Context, _, address string) (net.Conn, error) {
				dialed.Store(address, true)
				host, _, _ := net.SplitHostPort(address)
				return (&tls.Dialer{Config: &tls.Config{RootCAs: ca.Pool(), ServerName: host}}).DialContext(ctx, "tcp", harness.Address(port))
			}
			client := franz(t, s.as("admin"), kgo.SeedBrokers("all.kafka.test:443"), kgo.Dialer(toLoopback), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			check(t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: 0}, &kgo.Record{Topic: topic, Partition: 1}).FirstErr())
			var got []string
			for address := range dialed.Range {
				got = append(got, address.(string))
			}
			if want := []string{"all.kafka.test:443", "b1.kafka.test:443", "b2.kafka.test:443"}; !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("the client dialed %q, want %q", got, want)
			}

			// After a restart a name leads to its broker at once. Only that broker answers for its own settings.
			s.Restart()
			for node, want := range map[int]error{1: nil, 2: nil, 3: errClosed} {
				conn, err := toLoopback(ctx, "tcp", fmt.Sprintf("b%d.kafka.test:443", node))
				check(t, err)
				r := &raw{Conn: conn, t: t}
				wantError(t, fmt.Sprintf("reach broker %d", node), r.reaches(s, node), want)
				r.Close()
			}
		})
	}
}

func (r *raw) reaches(s *site, node int) error {
	if err := r.login(s.as("admin"), 1); err != nil {
		return err
	}
	response, err := call[*kmsg.DescribeConfigsResponse](r, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(node), ConfigNames: []string{"node.id"}},
	}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}
