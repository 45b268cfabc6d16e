package gateway

import (
	"crypto/tls"
	"net/netip"
)

// Listener is one way for clients to reach an instance.
type Listener struct {
	Name string
	// Listen is the address to bind, and Advertise the one that clients are told. Pulsar's are told none.
	Listen, Advertise string
	// BrokerPorts is how many ports after those of Listen and Advertise the brokers may take.
	BrokerPorts int
	// BrokerHosts, a host name with "{broker}" in it, tells Kafka's brokers apart by TLS server name instead.
	BrokerHosts string
	TLS         *tls.Config
	// ProxyFrom lists the load balancers that send a PROXY header.
	ProxyFrom []netip.Prefix
}
