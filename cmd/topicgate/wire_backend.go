package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"

	"topicgate/adapters/kafka"
	managedkafka "topicgate/adapters/kafka/managed"
	"topicgate/adapters/kafka/sandbox"
	managedpulsar "topicgate/adapters/pulsar/managed"
	managedrocketmq "topicgate/adapters/rocketmq/managed"
	"topicgate/gateway"
	"topicgate/gateway/auth"
	"topicgate/gateway/certs"
	"topicgate/gateway/config"
)

// backend is a backend's configuration with its keys read. Each is nil where the configuration asks for none.
type backend struct {
	config.Backend
	tls   *tls.Config
	token func(context.Context) (string, error)
	// started is closed once a managed broker is set up, where its ports open before that.
	started <-chan struct{}
	// bridge is set behind a Kafka endpoint, for a backend of another kind.
	bridge kafka.Bridge
}

func prepareBackends(cfg *config.Config, index int, logger *slog.Logger) (backends []backend, err error) {
	instance := cfg.Instances[index]
	for i, given := range []*config.Backend{&instance.Backend, instance.Target} {
		if given == nil {
			continue
		}
		key, b := [...]string{"backend", "target"}[i], backend{Backend: *given}
		if files := given.TLS; files != nil {
			b.tls, err = certs.Client(certs.ClientOptions{CA: files.CA, Cert: files.Cert, Key: files.Key, ServerName: files.ServerName, Logger: logger})
			if err != nil {
				return nil, fmt.Errorf("%s: %s.tls: %w", cfg.Position("instances", index, key, "tls"), key, err)
			}
		}
		if login := given.Login; login != nil && login.Mechanism == gateway.MechanismOAuthBearer {
			b.token, err = auth.TokenSource(auth.TokenOptions{
				Token: login.Token.Reveal(), TokenFile: login.TokenFile,
				TokenURL: login.TokenURL, ClientID: login.ClientID, ClientSecret: login.ClientSecret.Reveal(), Scopes: login.Scopes,
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %s.login: %w", cfg.Position("instances", index, key, "login"), key, err)
			}
		}
		backends = append(backends, b)
	}
	return backends, nil
}

// startBackend runs the broker of a managed backend or of the sandbox, and fills in its addresses.
func (p *process) startBackend(b *backend, instance, stateDir string, logger *slog.Logger) error {
	// The folder follows the backend's name, so that a target keeps its data when it becomes the backend.
	dir := filepath.Join(stateDir, "backends", instance)
	if b.Name != config.DefaultBackendName {
		dir += "@" + b.Name
	}
	run := func(broker foregroundBroker) { p.run("managed backend of instance "+instance, broker.Run) }
	switch {
	case !b.Managed && len(b.Addresses) == 0:
		address, stop, err := sandbox.Start(filepath.Join(stateDir, "sandbox"))
		if err != nil {
			return err
		}
		p.onClose(stop)
		b.Addresses = []string{address}
	case !b.Managed:
	case b.Protocol == config.ProtocolPulsar:
		broker, err := managedpulsar.New(managedpulsar.Options{Dir: dir, Version: b.Version, Logger: logger})
		if err != nil {
			return err
		}
		run(broker)
		b.Addresses, b.AdminURL, b.started = []string{broker.Address()}, broker.AdminURL(), broker.Ready()
	case b.Protocol == config.ProtocolRocketMQ:
		broker, err := managedrocketmq.New(managedrocketmq.Options{Dir: dir, Version: b.Version, Logger: logger})
		if err != nil {
			return err
		}
		run(broker)
		b.Addresses, b.Proxies, b.started = []string{broker.Address()}, []string{broker.ProxyAddress()}, broker.Ready()
	default:
		broker, err := managedkafka.New(managedkafka.Options{Dir: dir, Version: b.Version, Logger: logger})
		if err != nil {
			return err
		}
		run(broker)
		b.Addresses = []string{broker.Address()}
	}
	return nil
}
