package kafka

import (
	"net"
	"strconv"
	"strings"

	"topicgate/adapters/internal/listen"
	"topicgate/gateway"
)

// anyBroker stands for a slot or a node id on a connection that only bootstraps.
const anyBroker = -1

const brokerPlaceholder = "{broker}"

// endpoint is a listener with its addresses taken apart.
type endpoint struct {
	gateway.Listener
	// The directory's lock guards the ports.
	listen.Ports
}

func newEndpoint(listener gateway.Listener) (*endpoint, error) {
	ports, err := listen.NewPorts(listener.Listen, listener.Advertise)
	return &endpoint{listener, ports}, err
}

// portOffset returns how far after the listener's port a slot's is. That of anyBroker is the listener's own.
func portOffset(slot int) int { return slot + 1 }

func hostPort(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (e *endpoint) byName() bool { return e.BrokerHosts != "" }

func (e *endpoint) bound(slot int) bool { return e.Open[portOffset(slot)] != nil }

// advertised returns where clients of this listener find a broker.
func (e *endpoint) advertised(node int32, slot int) (host string, port int32, ok bool) {
	if e.byName() {
		return strings.Replace(e.BrokerHosts, brokerPlaceholder, strconv.Itoa(int(node)), 1), int32(e.PublicPort), true
	}
	return e.PublicHost, int32(e.PublicPort + portOffset(slot)), e.bound(slot)
}

// nodeOf returns the broker that a TLS server name stands for, or anyBroker.
func (e *endpoint) nodeOf(serverName string) int32 {
	before, after, ok := strings.Cut(strings.ToLower(e.BrokerHosts), brokerPlaceholder)
	rest, hasPrefix := strings.CutPrefix(strings.ToLower(serverName), before)
	digits, hasSuffix := strings.CutSuffix(rest, after)
	node, err := strconv.ParseUint(digits, 10, 31)
	if !ok || !hasPrefix || !hasSuffix || err != nil {
		return anyBroker
	}
	return int32(node)
}
