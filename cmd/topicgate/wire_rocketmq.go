package main

import "topicgate/adapters/rocketmq"

func openRocketMQ(c *core, parts instanceParts) (adapter, error) {
	options := rocketmq.Options{
		Instance: parts.Name, Listeners: parts.listeners(), Logins: parts.Logins, MaxRequestBytes: int(parts.MaxRequestBytes), Backend: rocketmqBackend(parts.backends[0]),
		Authenticator: c.identity, Signatures: c.identity, Auditor: c.auditor, Metrics: c.registry, Gate: c.gate, Logger: parts.logger, Router: parts.router,
	}
	if len(parts.backends) > 1 {
		options.Target = new(rocketmqBackend(parts.backends[1]))
	}
	return rocketmq.New(options)
}

func rocketmqBackend(b backend) rocketmq.Backend {
	made := rocketmq.Backend{Name: b.Name, NameServers: b.Addresses, Proxies: b.Proxies, TLS: b.tls}
	if given := b.Login; given != nil {
		made.AccessKey, made.Secret = given.User, given.Password.Reveal()
	}
	return made
}
