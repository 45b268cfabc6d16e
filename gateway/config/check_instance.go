package config

import (
	"math"
	"slices"
	"strings"
	"time"

	"topicgate/gateway"
)

var mechanisms = []string{gateway.MechanismPlain, gateway.MechanismSCRAMSHA256, gateway.MechanismSCRAMSHA512, gateway.MechanismOAuthBearer}

func (c *checker) instance(path keyPath, instance *Instance) {
	if c.oneOf(path.at("protocol"), instance.Protocol, ProtocolKafka, ProtocolPulsar, ProtocolRocketMQ); c.isSpoiled(path.at("protocol")) {
		return
	}
	c.listeners(path, instance)
	switch instance.Protocol {
	case ProtocolPulsar:
		c.besidesKafka(path, instance, ProtocolPulsar, "namespace")
	case ProtocolRocketMQ:
		c.besidesKafka(path, instance, ProtocolRocketMQ, "broker group")
	default:
		c.kafka(path, instance)
	}
	c.backends(path, instance)
	c.limits(path.at("limits"), &instance.Limits)

	auto := instance.AutoCreate
	c.between(path.at("autoCreate", "partitions"), auto.Partitions, 1, math.MaxInt32)
	if limit := instance.Limits.Partitions; limit > 0 && auto.Partitions > limit {
		c.fail(path.at("autoCreate", "partitions"), "%d does not fit limits.partitions, which is %d", auto.Partitions, limit)
	}
	c.atLeast(path.at("defaults", "retention"), instance.Defaults.Retention, time.Millisecond)
	c.between(path.at("defaults", "maxMessageBytes"), int64(instance.Defaults.MaxMessageBytes), 1, math.MaxInt32)
	c.between(path.at("maxRequestBytes"), int64(instance.MaxRequestBytes), 1<<10, math.MaxInt32)
	if size := instance.Defaults.MaxMessageBytes; size > instance.MaxRequestBytes && !c.isSpoiled(path.at("maxRequestBytes")) {
		c.fail(path.at("defaults", "maxMessageBytes"), "%d does not fit maxRequestBytes, which is %d", size, instance.MaxRequestBytes)
	}
	c.atLeast(path.at("reconcileEvery"), instance.ReconcileEvery, 10*time.Millisecond)
	c.someOf(path.at("storageEngines"), instance.StorageEngines, gateway.StorageLocal, gateway.StorageTiered)
	if len(instance.StorageEngines) == 0 {
		c.fail(path.at("storageEngines"), "needs at least one of local, tiered")
	}
	for rule, enforcement := range instance.Enforcement {
		c.oneOf(path.at("enforcement", strings.Trim(quote(rule), `"`)), string(enforcement),
			string(gateway.EnforceDeny), string(gateway.EnforceWarn), string(gateway.EnforceDryRun), string(gateway.EnforceOff))
	}
	for i, exemption := range instance.Exemptions {
		c.exemption(path.at("exemptions", i), exemption)
	}
}

func (c *checker) exemption(path keyPath, exemption gateway.Exemption) {
	c.notEmpty(path.at("principal"), exemption.Principal)
	if len(exemption.Rules) == 0 {
		c.fail(path.at("rules"), "needs the name of at least one rule")
	}
	if c.has(path.at("topics")) && len(exemption.Topics) == 0 {
		c.fail(path.at("topics"), "is empty: name some topics, or remove the key to exempt all")
	}
}

func (c *checker) logins(path keyPath, instance *Instance) {
	c.oneOf(path.at("logins"), string(instance.Logins),
		string(gateway.LoginsNone), string(gateway.LoginsGateway), string(gateway.LoginsPassthrough))
	if c.isSpoiled(path.at("logins")) {
		return
	}
	ownLogins := instance.Logins == gateway.LoginsGateway
	if lifetime := instance.SessionLifetime; lifetime != 0 {
		c.atLeast(path.at("sessionLifetime"), lifetime, time.Second)
		if !ownLogins {
			c.fail(path.at("sessionLifetime"), "needs logins: gateway")
		}
	}
	if instance.Logins == gateway.LoginsPassthrough && instance.Backend.Managed {
		c.fail(path.at("logins"), "a managed broker checks no logins, so it cannot take passthrough")
	}
	noTokens := ownLogins && !c.hasTokens
	switch list := path.at("mechanisms"); {
	case instance.Logins == gateway.LoginsNone:
		if len(instance.Mechanisms) > 0 {
			c.fail(list, "needs logins: gateway or passthrough; with logins: none, clients are not asked who they are")
		}
	case instance.Mechanisms == nil:
		instance.Mechanisms = slices.DeleteFunc(slices.Clone(mechanisms), func(m string) bool {
			return noTokens && m == gateway.MechanismOAuthBearer
		})
	case len(instance.Mechanisms) == 0:
		if !ownLogins || slices.ContainsFunc(instance.Listeners, func(l Listener) bool { return l.TLS == nil || l.TLS.ClientCA == "" }) {
			c.fail(list, "may be empty only with logins: gateway and a tls.clientCA on every listener")
		}
	default:
		c.someOf(list, instance.Mechanisms, mechanisms...)
		if i := slices.Index(instance.Mechanisms, gateway.MechanismOAuthBearer); i >= 0 && noTokens {
			c.fail(list.at(i), "OAUTHBEARER needs an issuer under identity.tokens")
		}
	}
}

// besidesKafka judges the keys that only a Kafka instance has. The keeper is what decides on the number of copies instead.
func (c *checker) besidesKafka(path keyPath, instance *Instance, protocol, keeper string) {
	if !c.has(path.at("profile")) {
		instance.Profile = protocol
	}
	c.oneOf(path.at("profile"), instance.Profile, protocol, "open")
	noEffect := noEffectOn(protocol)
	c.forbid(path, noEffect, "mechanisms", "sessionLifetime", "defaults", "storageEngines", "diskGuard")
	if instance.AutoCreate.Replicas != 1 {
		c.forbid(path.at("autoCreate"), noEffect+", where the "+keeper+" says how many copies are kept", "replicas")
	}
	instance.AutoCreate.Replicas = 0
	if instance.Logins == gateway.LoginsPassthrough {
		c.fail(path.at("logins"), "a %s instance cannot pass logins through: use none or gateway", protocol)
	}
	c.oneOf(path.at("logins"), string(instance.Logins), string(gateway.LoginsNone), string(gateway.LoginsGateway))
}

func noEffectOn(protocol string) string { return "has no effect on a " + protocol + " instance" }
