package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"

	"topicgate/gateway"
	"topicgate/gateway/certs"
	"topicgate/gateway/config"
)

// adapter serves one instance in its protocol.
type adapter interface {
	Backend() gateway.Backend
	Mover() gateway.Mover
	Start(ctx context.Context, governor gateway.Governor) error
	Close()
}

// instanceParts are what an instance's adapter is made of.
type instanceParts struct {
	config.Instance
	// listenerTLS has an entry for each listener, which is nil for one without TLS.
	listenerTLS []*tls.Config
	// backends are the instance's backend and, if it has one, its target.
	backends []backend
	logger   *slog.Logger
	// router is set once the state is open.
	router gateway.Router
}

// prepareInstance reads the files that an instance's configuration names.
func prepareInstance(cfg *config.Config, index int, logger *slog.Logger) (parts instanceParts, err error) {
	instance := cfg.Instances[index]
	parts = instanceParts{Instance: instance, listenerTLS: make([]*tls.Config, len(instance.Listeners)), logger: logger}
	for i, listener := range instance.Listeners {
		if files := listener.TLS; files != nil {
			parts.listenerTLS[i], err = certs.Server(certs.ServerOptions{
				Cert: files.Cert, Key: files.Key, ClientCA: files.ClientCA,
				OptionalClientCerts: files.ClientCerts == config.ClientCertsOptional, Logger: logger,
			})
			if err != nil {
				return parts, fmt.Errorf("%s: listener %s: %w", listener.Position, listener.Name, err)
			}
		}
	}
	parts.backends, err = prepareBackends(cfg, index, logger)
	return parts, err
}

func (parts instanceParts) listeners() (all []gateway.Listener) {
	for i, given := range parts.Listeners {
		all = append(all, gateway.Listener{
			Name: given.Name, Listen: given.Listen, Advertise: given.Advertise, BrokerPorts: given.BrokerPorts, BrokerHosts: given.BrokerHosts,
			TLS: parts.listenerTLS[i], ProxyFrom: given.ProxyProtocolFrom,
		})
	}
	return all
}

func (p *process) openAdapter(c *core, parts instanceParts) (adapter, error) {
	switch parts.Protocol {
	case config.ProtocolPulsar:
		return openPulsar(c, parts)
	case config.ProtocolRocketMQ:
		return openRocketMQ(c, parts)
	default:
		return p.openKafka(c, parts)
	}
}

// backendACLs reads the entries of an instance's brokers, where they have any like the gateway's.
func (c *core) backendACLs(ctx context.Context, instance string) (entries []gateway.ACL, skipped []string, err error) {
	source, ok := c.adapters[instance].(interface {
		BackendACLs(context.Context) ([]gateway.ACL, []string, error)
	})
	if !ok {
		return nil, nil, gateway.Refuse(gateway.CauseInvalidRequest, "acl-import",
			"only a Kafka backend has ACLs to import, and instance %s has none: add entries with 'topicgate acl add'", instance)
	}
	return source.BackendACLs(ctx)
}
