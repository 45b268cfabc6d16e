package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"topicgate/gateway"
)

const (
	maxBackendAddresses = 256
	notWhenManaged      = "cannot be used with managed: true, where the gateway runs the broker itself"
)

var releasePattern = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}$`)

// backends judges an instance's backend, and its target if it has one.
func (c *checker) backends(path keyPath, instance *Instance) {
	names := map[string]keyPath{}
	one := func(at keyPath, backend *Backend, name string) {
		backend.Name, backend.Protocol = cmp.Or(backend.Name, name), cmp.Or(backend.Protocol, instance.Protocol)
		c.name(at.at("name"), backend.Name, names)
		if c.oneOf(at.at("protocol"), backend.Protocol, ProtocolKafka, ProtocolPulsar, ProtocolRocketMQ); c.isSpoiled(at.at("protocol")) {
			return
		}
		if backend.Protocol != instance.Protocol && instance.Protocol != ProtocolKafka {
			c.fail(at.at("protocol"), "only a kafka instance can have a backend of another kind")
			return
		}
		if backend.Protocol != instance.Protocol && instance.Logins == gateway.LoginsPassthrough {
			c.fail(at.at("protocol"), "a %s backend cannot check Kafka logins: use logins: gateway or none", backend.Protocol)
		}
		switch backend.Protocol {
		case ProtocolPulsar:
			c.pulsarBackend(at, backend)
		case ProtocolRocketMQ:
			c.rocketMQBackend(at, backend)
		default:
			c.forbid(at, onlyPulsar, "adminURL")
			c.forbid(at, onlyRocketMQ, "proxies")
		}
		c.backend(at, backend)
	}
	one(path.at("backend"), &instance.Backend, DefaultBackendName)
	if instance.Target == nil {
		return
	}
	at := path.at("target")
	one(at, instance.Target, defaultTargetName)
	if instance.Logins == gateway.LoginsPassthrough {
		c.fail(at, "a migration needs logins: gateway or none, since a client's own login opens only one cluster")
	}
	for i, address := range instance.Target.Addresses {
		if slices.ContainsFunc(instance.Backend.Addresses, func(other string) bool { return strings.EqualFold(address, other) }) {
			c.fail(at.at("addresses", i), "%s is also an address of the backend", quote(address))
		}
	}
}

func (c *checker) backend(path keyPath, backend *Backend) {
	if c.isSpoiled(path.at("managed")) {
		return
	}
	if backend.Managed {
		c.forbid(path, notWhenManaged, "addresses", "tls", "login")
		if backend.Version != "" && !releasePattern.MatchString(backend.Version) {
			c.fail(path.at("version"), "%s is not a release such as 4.3.2", quote(backend.Version))
		}
		return
	}
	c.forbid(path, "needs managed: true", "version")
	if len(backend.Addresses) == 0 {
		c.fail(path.at("addresses"), "is required, unless the backend has managed: true")
	}
	c.dialed(path.at("addresses"), backend.Addresses)
	if tls := path.at("tls"); c.has(tls.at("cert")) || c.has(tls.at("key")) {
		c.require(tls, "cert", "key")
	}
	if backend.Login != nil {
		c.backendLogin(path.at("login"), backend.Login)
	}
}

// dialed checks addresses that the gateway connects to, and gives them their canonical form.
func (c *checker) dialed(path keyPath, addresses []string) {
	if count := len(addresses); count > maxBackendAddresses {
		c.fail(path, "has %d addresses: the most is %d, and the other brokers are found from those", count, maxBackendAddresses)
		return
	}
	for i, text := range addresses {
		broker, err := parseAddress(text, 0)
		if err != nil {
			c.fail(path.at(i), "%v", err)
			continue
		}
		addresses[i] = broker.String()
		c.claims = append(c.claims, claim{address: broker, path: path.at(i), dialed: true})
	}
}

func (c *checker) backendLogin(path keyPath, login *BackendLogin) {
	if login.Mechanism == "" {
		c.require(path, "mechanism")
	}
	c.oneOf(path.at("mechanism"), login.Mechanism, mechanisms...)
	if c.isSpoiled(path.at("mechanism")) {
		return
	}
	if login.Mechanism != gateway.MechanismOAuthBearer {
		c.notEmpty(path.at("user"), login.User)
		c.require(path, "password")
		c.forbid(path, "needs mechanism: OAUTHBEARER", "token", "tokenFile", "tokenURL", "clientID", "clientSecret", "scopes")
		return
	}
	c.forbid(path, "is not used by OAUTHBEARER", "user", "password")
	c.exactlyOne(path, "token", "tokenFile", "tokenURL")
	if !c.has(path.at("tokenURL")) {
		c.forbid(path, "needs tokenURL", "clientID", "clientSecret", "scopes")
		return
	}
	c.webURL(path.at("tokenURL"), login.TokenURL)
	c.notEmpty(path.at("clientID"), login.ClientID)
	c.require(path, "clientSecret")
}
