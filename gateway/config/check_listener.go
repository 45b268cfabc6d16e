package config

import (
	"reflect"
	"slices"
	"strings"
)

const (
	defaultListener = "default"
	maxListeners    = 16
)

// listeners puts the instance's own listener first, and checks them all.
func (c *checker) listeners(path keyPath, instance *Instance) {
	if len(instance.Listeners) > maxListeners {
		c.fail(path.at("listeners"), "has %d listeners: the most is %d", len(instance.Listeners), maxListeners)
		return
	}
	var paths []keyPath
	names := map[string]keyPath{}
	named := instance.Listeners
	if len(named) == 0 && !c.isSpoiled(path.at("listeners")) || !reflect.ValueOf(instance.own).IsZero() {
		instance.own.Name = defaultListener
		instance.Listeners = slices.Concat([]Listener{instance.own}, named)
		instance.own = Listener{}
		paths = append(paths, path)
		names[defaultListener] = path.at("listen")
	}
	for i, listener := range named {
		paths = append(paths, path.at("listeners", i))
		c.name(path.at("listeners", i, "name"), listener.Name, names)
	}
	for i := range instance.Listeners {
		c.listenerTLS(paths[i].at("tls"), instance.Listeners[i].TLS)
		// Pulsar's clients always come back through the address that they were given.
		onePort := instance.Protocol == ProtocolPulsar
		if onePort {
			c.forbid(paths[i], noEffectOn(ProtocolPulsar)+", which has one port for each listener", "brokerPorts", "brokerHosts")
		} else {
			leastPorts := int64(1)
			if instance.Protocol == ProtocolRocketMQ {
				leastPorts = 3 // clients also dial two below a broker's port, which must not be the listener's
				c.forbid(paths[i], noEffectOn(ProtocolRocketMQ)+", whose messages name their broker by IP address and port", "brokerHosts")
			}
			c.between(paths[i].at("brokerPorts"), int64(instance.Listeners[i].BrokerPorts), leastPorts, lastPort)
			c.brokerAddresses(paths[i], &instance.Listeners[i])
		}
		c.listenerAddresses(paths[i], &instance.Listeners[i], onePort)
	}
}

func (c *checker) listenerTLS(path keyPath, tls *ListenerTLS) {
	if tls == nil {
		return
	}
	c.require(path, "cert", "key")
	switch {
	case !c.has(path.at("clientCA")):
		c.forbid(path, "needs clientCA", "clientCerts")
	case c.has(path.at("clientCerts")):
		c.oneOf(path.at("clientCerts"), tls.ClientCerts, ClientCertsRequired, ClientCertsOptional)
	default:
		tls.ClientCerts = ClientCertsRequired
	}
}

func (c *checker) brokerAddresses(path keyPath, listener *Listener) {
	if listener.BrokerHosts == "" {
		return
	}
	c.forbid(path, "cannot be used with brokerHosts, which puts all brokers on one port", "brokerPorts")
	switch at := path.at("brokerHosts"); {
	case strings.Count(listener.BrokerHosts, "{broker}") != 1:
		c.fail(at, `needs exactly one {broker}, as in "b{broker}.kafka.example.com"`)
	case !isHost(strings.Replace(listener.BrokerHosts, "{broker}", "0", 1)) || !hostName.MatchString(strings.Replace(listener.BrokerHosts, "{broker}", "b", 1)):
		c.fail(at, "%s is not a host name: leave out any port", quote(listener.BrokerHosts))
	case listener.TLS == nil:
		c.fail(at, "needs tls, because clients name the broker in the TLS handshake")
	}
}

func (c *checker) listenerAddresses(path keyPath, listener *Listener, onePort bool) {
	listener.Position = c.position(path.at("listen"))
	c.notEmpty(path.at("listen"), listener.Listen)
	listen, err := parseListen(listener.Listen)
	if err != nil {
		c.fail(path.at("listen"), "%v", err)
		return
	}
	advertised := listen
	if listener.Advertise != "" {
		if advertised, err = parseAddress(listener.Advertise, listen.port); err != nil {
			c.fail(path.at("advertise"), "%v", err)
		}
	}
	if advertised.isWildcard() && !onePort {
		c.fail(path.at("advertise"), "must give the host that clients connect to, because they cannot connect to %s", advertised.host)
	}
	listener.Listen, listener.Advertise = listen.String(), advertised.String()
	if onePort {
		listener = nil
	}
	c.claims = append(c.claims, claim{address: listen, path: path.at("listen"), advertised: advertised, listener: listener})
}
