// Package rocketmq puts a governor in front of a RocketMQ cluster.
//
// A listener's own port plays the name server, and hands gRPC clients to their
// own front. Each broker has a port behind it. There, a client connection has one
// broker connection and a goroutine for each direction, and sends and pulls are
// relayed in place. What needs a broker's or the governor's answer first runs
// beside the relay, as RocketMQ matches responses by number, not by order.
package rocketmq

import (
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
	// Target is the backend that topics may move to, and Router says which have. Either may be nil.
	Target *Backend
	Router gateway.Router
	// Logins is none or gateway.
	Logins gateway.Logins
	// MaxRequestBytes bounds a frame, if RocketMQ's own bound is not lower.
	MaxRequestBytes int
	Authenticator   gateway.Authenticator
	Signatures      gateway.Signatures
	Auditor         gateway.Auditor
	Logger          *slog.Logger
	Metrics         prometheus.Registerer
	// Gate, unless nil, bounds connections and memory together with other instances.
	Gate *capacity.Gate
}

// Backend says how to reach the cluster.
type Backend struct {
	// Name is what routes call it.
	Name        string
	NameServers []string
	// Proxies are RocketMQ's own, which gRPC clients are relayed to.
	Proxies []string
	TLS     *tls.Config
	// AccessKey and Secret are the gateway's own account, and are empty when there is none.
	AccessKey, Secret string
}

// limits bound what one connection can cost. Only tests change them.
type limits struct {
	// responseBytes bounds a frame from a broker, and bodyBytes a request's body that is not a message.
	responseBytes, bodyBytes int
	// headerBytes bounds a client's header, which may grow sixfold when it is written anew.
	headerBytes int
	// inFlight bounds the requests that a broker has yet to answer.
	inFlight int
	// tasks bounds the requests being worked on beside the relay; further ones wait.
	tasks int
	// held bounds the pulls that wait for a rate or a migration.
	held int32
	// fencedBytes bounds the sends that wait for a fence.
	fencedBytes int
	// permits bounds the cache of allowed names, and members the producers and consumers.
	permits, members int
	// handshake bounds TLS, and dial a connection to a broker.
	handshake, dial time.Duration
	// request bounds the work on one request.
	request time.Duration
	// stall is how long a frame may go without progress.
	stall time.Duration
	// silence is how long a client may say nothing. Clients speak every 30 s, and brokers allow 120.
	silence time.Duration
	// sendPause and pullPause bound the wait for a rate, below the clients' timeouts of 3 and 10 s.
	sendPause, pullPause time.Duration
	// fencePause bounds a send's wait for a fence, likewise.
	fencePause time.Duration
	// sweep is how often connections are checked against the governor, and survey the brokers against the name servers.
	sweep, survey time.Duration
	// farewell is how long a closing connection waits for the answers to its sends.
	farewell time.Duration
}

var defaultLimits = limits{
	responseBytes: 1 << 30,
	bodyBytes:     4 << 20,
	headerBytes:   1 << 20,
	inFlight:      100_000,
	tasks:         64,
	held:          4096,
	fencedBytes:   32 << 20,
	permits:       20_000,
	members:       100_000,
	handshake:     10 * time.Second,
	dial:          3 * time.Second,
	request:       25 * time.Second,
	stall:         15 * time.Second,
	silence:       150 * time.Second,
	sendPause:     2 * time.Second,
	pullPause:     5 * time.Second,
	fencePause:    2500 * time.Millisecond,
	sweep:         250 * time.Millisecond,
	survey:        5 * time.Second,
	farewell:      5 * time.Second,
}
