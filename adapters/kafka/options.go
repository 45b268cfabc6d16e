// Package kafka puts a governor in front of a Kafka cluster.
//
// Each client connection has one broker connection and two goroutines. Produce
// and Fetch requests that are wholly allowed are scanned in place and relayed
// as they came. Every other request is decoded, checked and encoded again by
// its handler in the API table, which runs with nothing else in flight: a
// broker takes one request of a connection at a time anyway.
//
// An instance in a migration has two sides. A connection belongs to one, by its
// broker, and conn.exchange makes both look like one cluster to the handlers.
package kafka

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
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
	// Target, unless nil, is a second backend. It needs a Router, which says what lives where.
	Target *Backend
	Router gateway.Router
	Logins gateway.Logins
	// Mechanisms are the SASL mechanisms that clients may use.
	Mechanisms []string
	// SessionLifetime, unless zero, makes clients log in again that often.
	SessionLifetime time.Duration
	// MaxRequestBytes bounds a produce request.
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
	// Name is how routes refer to it.
	Name      string
	Addresses []string
	TLS       *tls.Config
	// Login is the gateway's own account, or nil.
	Login *BackendLogin
	// Bridge, unless nil, takes the place of Addresses, TLS and Login.
	Bridge Bridge
}

// Bridge stands in for Kafka brokers in front of a backend of another kind. It takes writes, and hosts no groups or transactions.
type Bridge interface {
	// Dial returns a connection to its one broker, which asks for no login.
	Dial(ctx context.Context) (net.Conn, error)
	// Backend returns what lies behind it, for the governor.
	Backend() gateway.Backend
}

// bridgeAddress is never resolved: every dial goes to the bridge.
const bridgeAddress = "bridge.invalid:9092"

// BackendLogin is a SASL account on the brokers.
type BackendLogin struct {
	Mechanism      string
	User, Password string
	// Token supplies OAUTHBEARER with a token that is valid now.
	Token func(context.Context) (string, error)
}

// limits bound what one connection can cost. Only tests change them.
type limits struct {
	// loginBytes bounds a frame before login, and controlBytes any later one but Produce.
	loginBytes, controlBytes int
	// responseBytes is far above a broker's own bound on a fetch.
	responseBytes int
	// login is the time from connecting to having logged in.
	login time.Duration
	// idle closes a connection that has no broker to do so.
	idle time.Duration
	// stall is how long a frame may go without progress.
	stall time.Duration
	// hold is how long Metadata waits for a new topic. Clients give up on a response after 10 s.
	hold time.Duration
	// throttleHold is how long a fetch waits on a rate before it is answered with no records.
	throttleHold time.Duration
	// writeHold, groupHold and readHold are how long a write, a group's request and a fetch wait for a migration.
	writeHold, groupHold, readHold time.Duration
	// pinned is how long a write may go unanswered on an instance that has routes.
	pinned time.Duration
	// memberIdle is the pace of sweeps for producers and consumers that have left a topic idle.
	memberIdle time.Duration
	// farewell is how long a closing connection waits for what is in flight.
	farewell time.Duration
}

var defaultLimits = limits{
	loginBytes:    64 << 10,
	controlBytes:  8 << 20,
	responseBytes: 1 << 30,
	login:         15 * time.Second,
	idle:          10 * time.Minute,
	stall:         15 * time.Second,
	hold:          8 * time.Second,
	throttleHold:  time.Second,
	writeHold:     25 * time.Second,
	groupHold:     2 * time.Second,
	readHold:      250 * time.Millisecond,
	pinned:        time.Minute,
	memberIdle:    3 * time.Minute,
	farewell:      5 * time.Second,
}
