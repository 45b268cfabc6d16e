package main

import "topicgate/adapters/kafka"

func (p *process) openKafka(c *core, parts instanceParts) (adapter, error) {
	options := kafka.Options{
		Instance: parts.Name, Listeners: parts.listeners(), Logins: parts.Logins, Mechanisms: parts.Mechanisms, SessionLifetime: parts.SessionLifetime,
		MaxRequestBytes: int(parts.MaxRequestBytes), Backend: kafkaBackend(parts.backends[0]),
		Authenticator: c.identity, Auditor: c.auditor, Metrics: c.registry, Gate: c.gate, Logger: parts.logger,
	}
	if options.Router = parts.router; len(parts.backends) > 1 {
		options.Target = new(kafkaBackend(parts.backends[1]))
	}
	return kafka.New(options)
}

func kafkaBackend(b backend) kafka.Backend {
	made := kafka.Backend{Name: b.Name, Addresses: b.Addresses, TLS: b.tls, Bridge: b.bridge}
	if given := b.Login; given != nil {
		made.Login = &kafka.BackendLogin{Mechanism: given.Mechanism, User: given.User, Password: given.Password.Reveal(), Token: b.token}
	}
	return made
}
