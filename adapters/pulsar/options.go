// Package pulsar puts a governor in front of a Pulsar cluster.
//
// Each client connection has one broker connection, and a goroutine for each
// direction. Rights are checked when a producer or consumer opens, and again
// whenever the governor's epoch moves, so sends, deliveries and acknowledgements
// are relayed as they came. Commands that need the broker's or the governor's
// answer run beside the relay, as Pulsar matches responses by id, not by order.
//
// In a migration, a producer or consumer is seated on one of two clusters when it
// opens, and closed toward the client when its topic's route sends it elsewhere.
package pulsar

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"topicgate/gateway"
	"topicgate/internal/capacity"
)

// Options configure the adapter of one instance.
type Options struct {
	Instance  string
	Listeners []gateway.Listener
	Backend   Backend
	// Target is the cluster that topics may move to, and Router says where each one is. Both may be nil.
	Target *Backend
	Router gateway.Router
	// Logins is none or gateway.
	Logins gateway.Logins
	// MaxRequestBytes bounds a frame, if the broker's own bound is not lower.
	MaxRequestBytes int
	Authenticator   gateway.Authenticator
	Auditor         gateway.Auditor
	Logger          *slog.Logger
	Metrics         prometheus.Registerer
	// Gate, unless nil, bounds connections and memory together with other instances.
	Gate *capacity.Gate
}

// Backend says how to reach the brokers.
type Backend struct {
	// Name is what routes call it.
	Name      string
	Addresses []string
	AdminURL  string
	TLS       *tls.Config
	// Token supplies the gateway's own token, and is nil when there is none.
	Token func(context.Context) (string, error)
}

// limits bound what one connection can cost. Only tests change them.
type limits struct {
	// connectBytes bounds a frame before CONNECTED, and responseBytes any from a broker.
	connectBytes, responseBytes int
	// tasks bounds the commands being worked on beside the relay; further ones wait.
	tasks int
	// members and watchers bound the producers and consumers, and the pattern watchers.
	members, watchers int
	// handshake bounds each side's CONNECT.
	handshake time.Duration
	// request bounds the work on one command. Clients give up after 30 s.
	request time.Duration
	// stall is how long a frame may go without progress.
	stall time.Duration
	// ping is the pace of keep-alives to both sides, and silence how long either may say nothing.
	ping, silence time.Duration
	// refresh is how long a client has to renew an expired login.
	refresh time.Duration
	// sweep is how often connections are checked against the governor and the clock.
	sweep time.Duration
	// farewell is how long a closing connection waits for the receipts of its sends.
	farewell time.Duration
	// pin is how long a broker that does not answer may keep a fence waiting.
	pin time.Duration
}

var defaultLimits = limits{
	connectBytes:  64 << 10,
	responseBytes: 1 << 30,
	tasks:         64,
	members:       100_000,
	watchers:      1000,
	handshake:     10 * time.Second,
	request:       25 * time.Second,
	stall:         15 * time.Second,
	ping:          20 * time.Second,
	silence:       90 * time.Second,
	refresh:       5 * time.Second,
	sweep:         250 * time.Millisecond,
	farewell:      5 * time.Second,
	pin:           10 * time.Second,
}
