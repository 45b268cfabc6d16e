package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	SCRAMSHA256 = "SCRAM-SHA-256"
	SCRAMSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
)

// Connection says where and how a client connects.
type Connection struct {
	Addresses []string
	// Mechanism is empty for no SASL. OAuthBearer takes Token, and the others User and Password.
	Mechanism, User, Password, Token string
	// CA turns TLS on, and is the only authority trusted. Certificate is the client's own.
	CA          *CA
	Certificate *Certificate
	// Properties are further settings for kcat and the Java client. The Go clients have none.
	Properties map[string]string
}

// Plaintext returns a connection with no TLS and no login.
func Plaintext(addresses ...string) Connection { return Connection{Addresses: addresses} }

// TLSConfig returns the connection's TLS settings, or nil without TLS.
func (c Connection) TLSConfig() *tls.Config {
	if c.CA == nil {
		return nil
	}
	config := &tls.Config{RootCAs: c.CA.Pool()}
	if c.Certificate != nil {
		config.Certificates = []tls.Certificate{c.Certificate.TLS}
	}
	return config
}

func (c Connection) securityProtocol() string {
	protocol := "PLAINTEXT"
	if c.CA != nil {
		protocol = "SSL"
	}
	if c.Mechanism != "" {
		return "SASL_" + protocol
	}
	return protocol
}

// Result is what a client did. It is filled in also when the call fails.
type Result struct {
	// Values are the consumed records, in order of arrival.
	Values []string
	// Dialed has each host:port that the client tried, once.
	Dialed []string
}

// Client is a Kafka client with its default settings, except that it opts in to auto-create,
// waits for acknowledgements, and starts a new group at the earliest offset.
type Client interface {
	Name() string
	// Supports reports whether the client can log in with a SASL mechanism.
	Supports(mechanism string) bool
	// Produce sends Numbered(count), and returns once all is acknowledged.
	Produce(ctx context.Context, c Connection, topic string, count int) (Result, error)
	// Consume reads count records in a group, commits them, and leaves the group.
	Consume(ctx context.Context, c Connection, topic, group string, count int) (Result, error)
}

// The clients.
var (
	FranzGo Client = franzClient{}
	Sarama  Client = saramaClient{}
	KafkaGo Client = kafkaGoClient{}
	Kcat    Client = kcatClient{}
	Java    Client = javaClient{}
)

// Clients returns all five, with the Java one compiled, so that no test's deadline covers that.
func Clients(t testing.TB) []Client {
	t.Helper()
	skipIfShort(t)
	_, err := clientProgram()
	Check(t, err)
	return []Client{FranzGo, Sarama, KafkaGo, Kcat, Java}
}

// Numbered returns the values that Produce sends. They are sorted.
func Numbered(count int) []string {
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprintf("record-%08d", i)
	}
	return values
}

// RoundTrip produces to an empty or absent topic, checks that a new group reads each record
// once, and returns the addresses that the client dialed.
func RoundTrip(t testing.TB, client Client, c Connection, topic string, count int) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	produced, err := client.Produce(ctx, c, topic, count)
	if err != nil {
		t.Fatalf("produce to %s with %s: %v", topic, client.Name(), err)
	}
	consumed, err := client.Consume(ctx, c, topic, Unique(topic), count)
	if err != nil {
		t.Fatalf("consume %s with %s, after %d of %d records: %v", topic, client.Name(), len(consumed.Values), count, err)
	}
	if got := slices.Sorted(slices.Values(consumed.Values)); !slices.Equal(got, Numbered(count)) {
		t.Fatalf("%s read %q from %s, not %d numbered records", client.Name(), got, topic, count)
	}
	return distinct(append(produced.Dialed, consumed.Dialed...))
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// Dialer records the addresses that a Go client dials. The zero value is ready.
type Dialer struct {
	mu     sync.Mutex
	dialed []string
}

// DialContext records the address and dials it.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	d.mu.Lock()
	d.dialed = append(d.dialed, address)
	d.mu.Unlock()
	return (&net.Dialer{Timeout: attemptTimeout}).DialContext(ctx, network, address)
}

// Dial is DialContext with no context.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// Dialed returns each address so far, once.
func (d *Dialer) Dialed() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return distinct(d.dialed)
}

// record runs a Go client, which has closed by the time that its dials are read.
func record(run func(*Dialer) ([]string, error)) (Result, error) {
	var dialer Dialer
	values, err := run(&dialer)
	return Result{Values: values, Dialed: dialer.Dialed()}, err
}
