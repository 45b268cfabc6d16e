package rocketmq

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"

	"topicgate/adapters/internal/listen"
	"topicgate/gateway"
)

const (
	// nameServerSlot stands for the listener's own port.
	nameServerSlot = -1
	// vipGap is how far below a broker's port clients look for its VIP channel.
	vipGap = 2
)

// portOffset returns how far after the listener's port a slot's is. The
// ports come in blocks of four: two VIP ports, then the two that they belong to.
func portOffset(slot int) int { return slot/2*4 + slot%2 + 1 + vipGap }

// slotsIn returns how many brokers fit in so many ports.
func slotsIn(ports int) int { return ports/4*2 + ports%4/3 }

// endpoint is a listener with its ports.
type endpoint struct {
	gateway.Listener
	// The directory's lock guards the ports.
	listen.Ports
	// ip is the public host's address, once that is known.
	ip atomic.Pointer[netip.Addr]
}

func newEndpoint(listener gateway.Listener) (e *endpoint, err error) {
	e = &endpoint{Listener: listener}
	if slotsIn(listener.BrokerPorts) == 0 {
		return nil, fmt.Errorf("there is room for %d ports after %s, and the first broker needs %d", listener.BrokerPorts, listener.Listen, portOffset(0))
	}
	if e.Ports, err = listen.NewPorts(listener.Listen, listener.Advertise); err != nil {
		return nil, err
	}
	if ip, err := netip.ParseAddr(e.PublicHost); err == nil {
		e.ip.Store(new(ip.Unmap()))
	}
	e.TLS = offeringHTTP2(e.TLS)
	return e, nil
}

// advertised returns where the listener's clients find a broker.
func (e *endpoint) advertised(slot int) string {
	return net.JoinHostPort(e.PublicHost, strconv.Itoa(e.PublicPort+portOffset(slot)))
}

// resolve looks the advertised host up, since a message has room only for an IP address.
func (e *endpoint) resolve(ctx context.Context) {
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", e.PublicHost)
	if err != nil || len(found) == 0 {
		return
	}
	first := max(0, slices.IndexFunc(found, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))
	e.ip.Store(new(found[first].Unmap()))
}

// storeHost returns what stands for a broker in ids and messages. Until the
// advertised host resolves, that is the address that the client reached.
func (e *endpoint) storeHost(slot int, client net.Conn) host {
	ip := netip.IPv4Unspecified()
	if known := e.ip.Load(); known != nil {
		ip = *known
	} else if local, ok := client.LocalAddr().(*net.TCPAddr); ok {
		ip = local.AddrPort().Addr().Unmap()
	}
	return newHost(netip.AddrPortFrom(ip.WithZone(""), uint16(e.PublicPort+portOffset(slot))))
}
