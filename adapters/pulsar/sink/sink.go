// Package sink writes to Pulsar through its own client.
package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"topicgate/adapters/internal/carry"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/pulsar/internal/cluster"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/gateway"
)

const (
	dialTimeout = 5 * time.Second
	// operationTimeout bounds the opening and closing of a producer, for which the client takes no context.
	operationTimeout = 30 * time.Second
	// farewell bounds how long Close waits for a broker.
	farewell = 5 * time.Second
)

// Options say how to reach a cluster.
type Options struct {
	Addresses []string
	AdminURL  string
	TLS       *tls.Config
	// Token is nil for a cluster that asks for none.
	Token func(context.Context) (string, error)
	// Foreign says that the messages come from another kind of broker, so their keys and headers may not be text.
	Foreign bool
}

// Sink is a gateway.Sink. It takes a topic's full name or a short form.
type Sink struct {
	options Options
	cluster *cluster.Cluster

	// ctx ends when Close begins, and running counts the writes and the producers being closed.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	opening sync.Mutex
	client  pulsar.Client

	mu    sync.Mutex
	lanes map[place]*lane
}

// New returns a sink without contacting the cluster.
func New(options Options) (*Sink, error) {
	s := &Sink{options: options, lanes: map[place]*lane{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	var err error
	s.cluster, err = cluster.New(cluster.Options{
		AdminURL: options.AdminURL, TLS: options.TLS, Token: options.Token, Greet: s.reach,
		Slot: func(context.Context, string, string) (int, error) { return 0, nil }, // no client is told of these brokers
	})
	return s, err
}

// Backend returns the cluster's topics, under Pulsar's names.
func (s *Sink) Backend() gateway.Backend { return s.cluster }

// reach checks that a broker's port is open. The client has no greeting that could not create a topic.
func (s *Sink) reach(ctx context.Context) (_ string, err error) {
	for _, address := range s.options.Addresses {
		var conn net.Conn
		if conn, err = socket.Dial(ctx, &net.Dialer{Timeout: dialTimeout}, address, s.options.TLS); err == nil {
			return "", conn.Close()
		}
	}
	return "", err
}

// connect makes the client at its first use, since that already asks for a token.
func (s *Sink) connect() (pulsar.Client, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	options := pulsar.ClientOptions{
		URL: "pulsar://" + strings.Join(s.options.Addresses, ","), ConnectionTimeout: dialTimeout, OperationTimeout: operationTimeout,
		Logger: log.DefaultNopLogger(), MetricsRegisterer: prometheus.NewRegistry(), MetricsCardinality: pulsar.MetricsCardinalityNone,
		// Callers bound what they write at once. The client's own bound would let one stuck topic hold up the others.
		MemoryLimitBytes: -1,
	}
	secure := s.options.TLS
	if secure != nil {
		options.URL, options.TLSConfig = "pulsar+ssl://"+strings.Join(s.options.Addresses, ","), secure
	}
	switch {
	case s.options.Token != nil:
		options.Authentication = pulsar.NewAuthenticationTokenFromSupplier(func() (string, error) {
			ctx, cancel := context.WithTimeout(s.ctx, operationTimeout)
			defer cancel()
			return s.options.Token(ctx)
		})
	case secure != nil && (secure.GetClientCertificate != nil || len(secure.Certificates) > 0):
		// This only names the method: the certificate comes from TLSConfig.
		options.Authentication = pulsar.NewAuthenticationFromTLSCertSupplier(func() (*tls.Certificate, error) { return nil, nil })
	}
	client, err := pulsar.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("set up the Pulsar client: %w", err)
	}
	s.client = client
	return client, nil
}

// Write sends each message to the partition of its number.
func (s *Sink) Write(ctx context.Context, topic string, messages []gateway.Message) error {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return errors.New("the sink is closed")
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	return carry.ByPartition(messages, s.convert, func(partition int, natives []*pulsar.ProducerMessage) error {
		return s.write(ctx, place{names.Full(topic), partition}, natives)
	})
}

var anyText = carry.Rules{Key: func(string) bool { return true }, Property: func(_, _ string) bool { return true }}

func (s *Sink) convert(message gateway.Message) (_ *pulsar.ProducerMessage, err error) {
	native := &pulsar.ProducerMessage{Payload: message.Value}
	if !s.options.Foreign {
		native.Key, native.Properties = string(message.Key), carry.Verbatim(message.Headers)
	} else if native.Key, native.Properties, err = anyText.Fit(message); err != nil {
		return nil, err
	}
	switch millis := message.Time.UnixMilli(); {
	case message.Time.IsZero():
	case millis > 0 && message.Time.Year() < 2262:
		native.EventTime = message.Time
	default: // Pulsar takes 0 for no time, and its client counts in nanoseconds
		native.Properties[carry.TimeProperty] = strconv.FormatInt(millis, 10)
	}
	return native, nil
}

// Close ends the writes under way, and drops the connections.
func (s *Sink) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.running.Wait()
		if s.client != nil {
			s.client.Close()
		}
		s.cluster.Close()
	}()
	select {
	case <-closed:
	case <-time.After(farewell):
	}
}
