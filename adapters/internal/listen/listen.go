// Package listen accepts clients: it reads the PROXY header of a trusted load
// balancer, ends TLS, and says who is at the other end.
package listen

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"topicgate/adapters/internal/socket"
)

// Options say what comes before the protocol on a listener.
type Options struct {
	TLS *tls.Config
	// ProxyFrom lists the sources that must send a PROXY header. Nobody else may.
	ProxyFrom []netip.Prefix
}

// Peer is an accepted client.
type Peer struct {
	// Conn carries the protocol.
	Conn net.Conn
	// Address is the client's own, also behind a load balancer.
	Address    netip.Addr
	ServerName string
	// Certificate is the client's verified certificate, or nil.
	Certificate *x509.Certificate
}

// Greet takes a new connection through its gate, and runs its handshakes. The peer has an address even when it fails.
func Greet(ctx context.Context, conn *socket.Conn, options Options, deadline time.Time) (Peer, error) {
	peer := Peer{Conn: conn}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		peer.Address = remote.AddrPort().Addr().Unmap().WithZone("")
	}
	if err := conn.Gate().Enter(conn); err != nil {
		conn.Reset()
		return peer, err
	}
	_ = conn.SetDeadline(deadline) // a closed socket fails the handshake
	defer conn.SetDeadline(time.Time{})
	if slices.ContainsFunc(options.ProxyFrom, func(p netip.Prefix) bool { return p.Contains(peer.Address) }) {
		source, err := readProxyHeader(conn)
		if err != nil {
			return peer, fmt.Errorf("read PROXY header: %w", err)
		}
		if source.IsValid() {
			peer.Address = source
		}
	}
	if err := conn.Gate().From(conn, peer.Address); err != nil {
		conn.Reset()
		return peer, err
	}
	if options.TLS == nil {
		return peer, nil
	}
	secured := tls.Server(conn, options.TLS)
	if err := secured.HandshakeContext(ctx); err != nil {
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			return peer, fmt.Errorf("the client does not speak TLS, which this listener requires: %w", err)
		}
		return peer, fmt.Errorf("TLS handshake: %w", err)
	}
	state := secured.ConnectionState()
	peer.Conn, peer.ServerName = secured, state.ServerName
	if len(state.VerifiedChains) > 0 {
		peer.Certificate = state.VerifiedChains[0][0]
	}
	return peer, nil
}
