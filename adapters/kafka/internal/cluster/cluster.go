// Package cluster is the gateway's own way to a Kafka cluster: it dials
// brokers, and reads and changes topics on behalf of the governor.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"topicgate/adapters/internal/socket"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

const (
	dialTimeout = 5 * time.Second
	// maxUnpacked bounds a batch of the few records that a migration reads.
	maxUnpacked = 16 << 20
	// ClientID is how the gateway's own requests show in a broker's logs.
	ClientID = "topicgate"
)

// errNoAccount is the answer to everything but ApiVersions when clients bring the only credentials.
var errNoAccount = fmt.Errorf("%w: the gateway has no login of its own to the backend; set backend.login (%w)",
	gateway.ErrRejected, errors.ErrUnsupported)

// Options say how to reach a cluster.
type Options struct {
	Addresses []string
	TLS       *tls.Config
	// Dial, unless nil, is the way to every broker.
	Dial func(context.Context) (net.Conn, error)
	// Login is the gateway's own account, or nil.
	Login sasl.Mechanism
	// NoAccount means that the brokers demand a login and the gateway has none.
	NoAccount bool
	// OnMetadata sees every Metadata response that the gateway gets for itself.
	OnMetadata func(context.Context, *kmsg.MetadataResponse)
}

var _ interface {
	gateway.Backend
	gateway.GroupLister
	gateway.BatchCreator
	gateway.DiskKeeper
} = (*Cluster)(nil)

// Cluster is the backend of a Kafka instance.
type Cluster struct {
	Admin
	options  Options
	client   *kgo.Client
	admin    *kadm.Client
	defaults atomic.Pointer[gateway.Shape]
	versions atomic.Pointer[kmsg.ApiVersionsResponse]
	brokers  atomic.Int64
	bareTurn atomic.Uint64
}

// New returns a cluster without contacting it.
func New(options Options) (*Cluster, error) {
	c := &Cluster{options: options}
	c.Admin = Admin{cluster: c, via: c}
	c.defaults.Store(new(gateway.Shape))
	settings := []kgo.Opt{
		kgo.SeedBrokers(options.Addresses...),
		kgo.ClientID(ClientID),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return c.Dial(ctx, address) }),
		kgo.DisableClientMetrics(),
		kgo.MaxDecompressBatchBytes(maxUnpacked),
		// The governor has deadlines and a loop of its own, so retries only need to get past one dead broker.
		kgo.RetryTimeout(5 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RequestRetries(5),
	}
	if options.Login != nil {
		settings = append(settings, kgo.SASL(options.Login))
	}
	var err error
	if c.client, err = kgo.NewClient(settings...); err != nil {
		return nil, fmt.Errorf("set up the backend client: %w", err)
	}
	c.admin = kadm.NewClient(c.client)
	return c, nil
}

// Close drops the gateway's own connections.
func (c *Cluster) Close() { c.client.Close() }

// Client returns the client that has the gateway's own account.
func (c *Cluster) Client() *kgo.Client { return c.client }

// Dial connects to a broker, with TLS if the backend has it, and does not log in.
func (c *Cluster) Dial(ctx context.Context, address string) (net.Conn, error) {
	if c.options.Dial != nil {
		return c.options.Dial(ctx)
	}
	return socket.Dial(ctx, &net.Dialer{Timeout: dialTimeout}, address, c.options.TLS)
}

// Request sends a request under the gateway's own account.
func (c *Cluster) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if c.options.NoAccount {
		return nil, errNoAccount
	}
	response, err := c.client.Request(ctx, request)
	if metadata, ok := response.(*kmsg.MetadataResponse); ok && err == nil {
		c.CountBrokers(len(metadata.Brokers))
		c.options.OnMetadata(ctx, metadata)
	}
	return response, err
}

// CountBrokers notes how many brokers a Metadata response listed.
func (c *Cluster) CountBrokers(n int) { c.brokers.Store(int64(n)) }

// KnowsBrokers reports whether they have been counted since the start.
func (c *Cluster) KnowsBrokers() bool { return c.brokers.Load() > 0 }

// ConflictKey follows Kafka, whose metric names cannot tell a dot from an underscore.
func (*Cluster) ConflictKey(name string) string { return strings.ReplaceAll(name, ".", "_") }

// Via returns an admin that makes its changes over another connection, and so under another login.
func (c *Cluster) Via(via kmsg.Requestor) *Admin { return &Admin{cluster: c, via: via} }

// poll calls done with growing pauses until it reports true, fails, or ctx ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}
