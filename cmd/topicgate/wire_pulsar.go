package main

import "topicgate/adapters/pulsar"

func openPulsar(c *core, parts instanceParts) (adapter, error) {
	options := pulsar.Options{
		Instance: parts.Name, Listeners: parts.listeners(), Logins: parts.Logins, MaxRequestBytes: int(parts.MaxRequestBytes), Backend: pulsarBackend(parts.backends[0]),
		Router: parts.router, Authenticator: c.identity, Auditor: c.auditor, Metrics: c.registry, Gate: c.gate, Logger: parts.logger,
	}
	if len(parts.backends) > 1 {
		options.Target = new(pulsarBackend(parts.backends[1]))
	}
	return pulsar.New(options)
}

func pulsarBackend(b backend) pulsar.Backend {
	return pulsar.Backend{Name: b.Name, Addresses: b.Addresses, AdminURL: b.AdminURL, TLS: b.tls, Token: b.token}
}
