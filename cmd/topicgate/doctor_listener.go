package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"topicgate/gateway"
	"topicgate/gateway/config"
)

// examineListener judges by this machine's DNS, which clients need not share. So it only warns.
func examineListener(ctx context.Context, instance config.Instance, listener config.Listener, secured *tls.Config) diagnosis {
	found := diagnosis{summary: listener.Listen}
	warn := func(rule, format string, args ...any) {
		found.warnings = append(found.warnings, gateway.Finding{Rule: rule, Message: fmt.Sprintf(format, args...)})
	}
	resolve := func(host string) (loopback bool, _ error) {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return slices.ContainsFunc(addresses, netip.Addr.IsLoopback), err
	}
	bound, _, _ := net.SplitHostPort(listener.Listen)
	local, _ := resolve(bound)
	if instance.Observe {
		warn("observe", "the instance is in observe mode, so the policy refuses its clients nothing")
	}
	switch {
	case local:
	case instance.Logins == gateway.LoginsNone:
		warn("open-listener", "it asks for no login, so whoever reaches it has the rights of the gateway's account")
	case secured == nil && instance.Protocol == config.ProtocolRocketMQ:
		warn("open-listener", "it has no TLS, so signed requests can be read on the network, and replayed")
	case secured == nil:
		warn("open-listener", "it has no TLS, so passwords and tokens can be read on the network")
	}
	var hosts []string
	if instance.Protocol != config.ProtocolPulsar { // whose clients come back through their own URL
		host, _, _ := net.SplitHostPort(listener.Advertise)
		if listener.BrokerHosts != "" {
			host = strings.Replace(listener.BrokerHosts, "{broker}", "1", 1)
		}
		hosts = append(hosts, host)
	}
	for _, host := range hosts {
		if loopback, err := resolve(host); err != nil {
			warn("advertised-address", "clients are sent to %s, which does not resolve here", host)
		} else if loopback && !local {
			warn("advertised-address", "clients are sent to %s, which leads here only from this machine", host)
		}
	}
	if secured == nil {
		return found
	}
	pair, err := secured.GetCertificate(&tls.ClientHelloInfo{})
	if found.err = err; err != nil {
		return found
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		warn("certificate", "its certificate expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	for _, host := range hosts {
		if pair.Leaf.VerifyHostname(host) != nil {
			warn("certificate", "clients are sent to %s, which its certificate does not cover", host)
		}
	}
	return found
}
