package rocketmq

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/listen"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/internal/work"
	"topicgate/adapters/rocketmq/internal/cluster"
	"topicgate/adapters/rocketmq/internal/grpcfront"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/mover"
	"topicgate/adapters/rocketmq/internal/sides"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// Server is the adapter of one instance.
type Server struct {
	options  Options
	limits   limits
	governor gateway.Governor
	guard    *guard.Guard
	sides    *sides.Set
	brokers  *directory
	front    *grpcfront.Front
	commands map[wire.Code]*command
	metrics  *traffic.Metrics
	// throwaway answers a client that starts TLS on a listener that has none.
	throwaway func() (*tls.Config, error)

	// ctx ends when Close begins; connections then finish what is in flight.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	conns work.Set[*conn]
}

// New returns an adapter that neither listens nor dials yet.
func New(options Options) (*Server, error) {
	s := &Server{
		options: options, limits: defaultLimits, metrics: traffic.New(options.Metrics, options.Instance),
		throwaway: sync.OnceValues(throwawayTLS),
	}
	var err error
	if s.brokers, err = newDirectory(s); err != nil {
		return nil, fmt.Errorf("instance %s: %w", options.Instance, err)
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.commands = newCommandTable(s.metrics)
	s.sides = &sides.Set{Home: options.Backend.side(), Router: options.Router}
	if options.Target != nil {
		s.sides.Away = options.Target.side()
	}
	return s, nil
}

func (b *Backend) side() *sides.Side {
	account := wire.Account{Key: b.AccessKey, Secret: b.Secret}
	return &sides.Side{
		Cluster: cluster.New(cluster.Options{NameServers: b.NameServers, TLS: b.TLS, Account: account}),
		Name:    b.Name, Account: account, Proxied: len(b.Proxies) > 0,
	}
}

// Backend returns the brokers, for the governor.
func (s *Server) Backend() gateway.Backend { return s.sides.Home.Cluster }

// Mover returns RocketMQ's part of a migration, for an instance that has a target.
func (s *Server) Mover() gateway.Mover { return mover.Mover{Sides: s.sides} }

// Start binds the listeners, and serves until Close.
func (s *Server) Start(ctx context.Context, governor gateway.Governor) error {
	s.governor = governor
	s.guard = guard.New(guard.Options{Instance: s.options.Instance, Governor: governor, Auditor: s.options.Auditor, Cluster: s.sides})
	s.startGRPC()
	if err := s.brokers.open(ctx); err != nil {
		return fmt.Errorf("instance %s: %w", s.options.Instance, err)
	}
	s.running.Go(s.brokers.watch)
	s.running.Go(s.sweep)
	if s.sides.Away != nil {
		s.running.Go(s.brokers.watchAway)
	}
	return nil
}

func (s *Server) accept(port *net.TCPListener, e *endpoint, slot int) {
	host := listen.Host{Running: &s.running, Gate: s.options.Gate, Logger: s.options.Logger, Metrics: s.metrics}
	host.Serve(port, func(client *socket.Conn) { s.serve(client, e, slot) })
}

// Close stops listening, and returns when the sends in flight have been answered.
func (s *Server) Close() {
	s.brokers.close()
	s.stop()
	s.running.Wait()
	if s.sides.Home.Close(); s.sides.Away != nil {
		s.sides.Away.Close()
	}
}

// sweep has idle connections checked again, so that they need no timers of their own.
func (s *Server) sweep() {
	for wait.Sleep(s.ctx, s.limits.sweep) {
		epoch, routes := s.governor.Epoch(), s.sides.Routes()
		for c := range s.conns.All() {
			ending.Guard(func() { c.tick(epoch, routes) }, c.fail)
		}
	}
}
