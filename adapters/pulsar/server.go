package pulsar

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/listen"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/internal/work"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// Server is the adapter of one instance.
type Server struct {
	options  Options
	limits   limits
	governor gateway.Governor
	router   gateway.Router
	// sides are the backend and then, if there is one, the target.
	sides    []*side
	brokers  directory
	owners   transactionOwners
	commands *commandTable
	metrics  *traffic.Metrics

	// ctx ends when Close begins; connections then finish what is in flight.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	conns work.Set[*conn]
}

// New returns an adapter that neither listens nor dials yet.
func New(options Options) (*Server, error) {
	s := &Server{options: options, limits: defaultLimits, metrics: traffic.New(options.Metrics, options.Instance)}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.commands, s.brokers.server = newCommandTable(s.metrics), s
	if s.router = options.Router; s.router == nil {
		s.router = &stillRouter{gateway.Routes{Home: options.Backend.Name, Plain: true}}
	}
	err := s.addSide(options.Backend)
	if err == nil && options.Target != nil {
		err = s.addSide(*options.Target)
	}
	return s, err
}

// Backend returns the brokers, for the governor.
func (s *Server) Backend() gateway.Backend { return s.home().cluster }

// Start binds the listeners, and serves until Close.
func (s *Server) Start(_ context.Context, governor gateway.Governor) error {
	s.governor = governor
	for _, listener := range s.options.Listeners {
		port, err := listen.Bind(listener.Listen)
		if err != nil {
			return fmt.Errorf("instance %s: %w", s.options.Instance, err)
		}
		context.AfterFunc(s.ctx, func() { port.Close() })
		s.accept(port, listener)
	}
	s.running.Go(s.sweep)
	s.running.Go(s.followRoutes)
	return nil
}

func (s *Server) accept(port *net.TCPListener, from gateway.Listener) {
	host := listen.Host{Running: &s.running, Gate: s.options.Gate, Logger: s.options.Logger, Metrics: s.metrics}
	host.Serve(port, func(client *socket.Conn) { s.serve(client, from) })
}

// Close stops listening, and returns when the sends in flight have been answered.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
	for _, side := range s.sides {
		side.cluster.Close()
	}
}

// sweep wakes the connections that have something due, so that idle ones need no timers of their own.
func (s *Server) sweep() {
	for wait.Sleep(s.ctx, s.limits.sweep) {
		now, epoch := time.Now(), s.governor.Epoch()
		for c := range s.conns.All() {
			ending.Guard(func() { c.tick(now, epoch) }, c.fail)
		}
	}
}
