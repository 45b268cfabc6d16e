package config

import (
	"net/netip"
	"time"

	"topicgate/gateway"
)

// The protocols.
const (
	ProtocolKafka    = "kafka"
	ProtocolPulsar   = "pulsar"
	ProtocolRocketMQ = "rocketmq"
)

// The names that an instance's backend and target have unless they are given others.
const (
	DefaultBackendName = "source"
	defaultTargetName  = "target"
)

// Whether a listener with a client CA lets in clients that have no certificate.
const (
	ClientCertsRequired = "required"
	ClientCertsOptional = "optional"
)

// Instance is one cluster as its clients see it.
type Instance struct {
	Name     string         `yaml:"name"`
	Protocol string         `yaml:"protocol"`
	Profile  string         `yaml:"profile"`
	Logins   gateway.Logins `yaml:"logins"`
	// Mechanisms is empty when clients need no login, or log in by certificate alone.
	Mechanisms []string `yaml:"mechanisms"`
	// SessionLifetime is how often clients must log in again. Zero is never.
	SessionLifetime time.Duration `yaml:"sessionLifetime"`
	// Listeners starts with the one that the instance's own keys describe, named "default".
	Listeners []Listener `yaml:"listeners"`
	Backend   Backend    `yaml:"backend"`
	// Target is the backend that topics can be moved to, if there is one.
	Target          *Backend            `yaml:"target"`
	AutoCreate      AutoCreate          `yaml:"autoCreate"`
	ClientCreate    bool                `yaml:"clientCreate"`
	Defaults        Defaults            `yaml:"defaults"`
	StorageEngines  []string            `yaml:"storageEngines"`
	Limits          Limits              `yaml:"limits"`
	MaxRequestBytes Bytes               `yaml:"maxRequestBytes"`
	ReconcileEvery  time.Duration       `yaml:"reconcileEvery"`
	Rules           gateway.Rules       `yaml:"rules"`
	Exemptions      []gateway.Exemption `yaml:"exemptions"`
	// Enforcement is by the name of a rule, built-in or custom.
	Enforcement map[string]gateway.Enforcement `yaml:"enforcement"`
	Observe     bool                           `yaml:"observe"`
	DiskGuard   DiskGuard                      `yaml:"diskGuard"`

	// own takes the listener keys that stand directly in the instance.
	own Listener
}

// Listener is one address that an instance's clients connect to.
type Listener struct {
	Name      string `yaml:"name"`
	Listen    string `yaml:"listen"`
	Advertise string `yaml:"advertise"`
	// BrokerPorts is how many ports after Listen's brokers may take. It is zero with BrokerHosts.
	BrokerPorts int `yaml:"brokerPorts"`
	// BrokerHosts is a host name in which "{broker}" stands for a broker, all on one port.
	BrokerHosts       string         `yaml:"brokerHosts"`
	TLS               *ListenerTLS   `yaml:"tls"`
	ProxyProtocolFrom []netip.Prefix `yaml:"proxyProtocolFrom"`
	// Position is the "file:line" of Listen.
	Position string `yaml:"-"`
}

// ListenerTLS is the server's side of TLS.
type ListenerTLS struct {
	KeyPair
	ClientCA string `yaml:"clientCA" path:"file"`
	// ClientCerts is empty without ClientCA.
	ClientCerts string `yaml:"clientCerts"`
}

// Backend is the brokers behind an instance.
type Backend struct {
	// Name is what routes know the backend by, so it must outlast a change of its addresses or its key.
	Name string `yaml:"name"`
	// Protocol differs from the instance's only behind a Kafka endpoint.
	Protocol  string   `yaml:"protocol"`
	Addresses []string `yaml:"addresses"`
	// AdminURL is Pulsar's admin REST API, with no slash at its end.
	AdminURL string `yaml:"adminURL"`
	// Proxies are RocketMQ's own proxies, which gRPC clients are relayed to.
	Proxies []string `yaml:"proxies"`
	// Managed makes the gateway run a broker itself, of Version when that is not empty.
	Managed bool          `yaml:"managed"`
	Version string        `yaml:"version"`
	TLS     *BackendTLS   `yaml:"tls"`
	Login   *BackendLogin `yaml:"login"`
}

// BackendTLS is the client's side of TLS. Without CA, the system's roots are trusted.
type BackendTLS struct {
	KeyPair
	CA         string `yaml:"ca" path:"file"`
	ServerName string `yaml:"serverName"`
}

// BackendLogin is the gateway's own account on the brokers. OAUTHBEARER has
// exactly one of Token, TokenFile and TokenURL.
type BackendLogin struct {
	Mechanism    string   `yaml:"mechanism"`
	User         string   `yaml:"user"`
	Password     Secret   `yaml:"password"`
	Token        Secret   `yaml:"token"`
	TokenFile    string   `yaml:"tokenFile" path:"file"`
	TokenURL     string   `yaml:"tokenURL"`
	ClientID     string   `yaml:"clientID"`
	ClientSecret Secret   `yaml:"clientSecret"`
	Scopes       []string `yaml:"scopes"`
}

// AutoCreate is gateway.AutoCreate as the file spells it.
type AutoCreate struct {
	Enabled    bool      `yaml:"enabled"`
	Partitions int64     `yaml:"partitions"`
	Replicas   int64     `yaml:"replicas"`
	Until      time.Time `yaml:"until"`
	EveryUser  bool      `yaml:"everyUser"`
}

// DiskGuard says what happens as a Kafka broker's disk fills up.
type DiskGuard struct {
	// Percent is how full a disk is when the alert is raised. Zero turns the guard off.
	Percent      int64         `yaml:"percent"`
	RemoveOldest bool          `yaml:"removeOldest"`
	Every        time.Duration `yaml:"every"`
}

// Defaults is what a new topic gets when it asks for nothing.
type Defaults struct {
	Retention       time.Duration `yaml:"retention"`
	MaxMessageBytes Bytes         `yaml:"maxMessageBytes"`
}

// Settings returns the run-time settings as they are before any change.
func (i Instance) Settings() gateway.Settings {
	return gateway.Settings{
		AutoCreate:   gateway.AutoCreate(i.AutoCreate),
		ClientCreate: i.ClientCreate,
		Limits:       i.Limits.limits(),
	}
}

// Ceiling returns how far the limits can be raised at run time.
func (i Instance) Ceiling() gateway.Limits { return i.Limits.Ceiling.limits() }

// DefaultShape returns the retention and message size of new topics, as far as the file sets them.
func (i Instance) DefaultShape() gateway.Shape {
	var shape gateway.Shape
	if i.Defaults.Retention > 0 {
		shape.RetentionMs = new(i.Defaults.Retention.Milliseconds())
	}
	if i.Defaults.MaxMessageBytes > 0 {
		shape.MaxMessageBytes = new(int64(i.Defaults.MaxMessageBytes))
	}
	return shape
}

func (i *Instance) setDefaults() {
	i.Protocol = ProtocolKafka
	i.Profile = "kafka"
	i.Logins = gateway.LoginsNone
	i.AutoCreate.EveryUser = true
	i.ClientCreate = true
	i.StorageEngines = []string{gateway.StorageLocal}
	i.MaxRequestBytes = 100 << 20
	i.ReconcileEvery = 5 * time.Second
	i.DiskGuard.setDefaults()
}

func (d *DiskGuard) setDefaults() {
	d.Percent = 90
	d.Every = time.Minute
}
