package kafka

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"topicgate/adapters/internal/listen"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/kafka/internal/mover"
	"topicgate/gateway"
)

// maxCreations bounds the creations that clients have under way at once.
const maxCreations = 256

// Server is the adapter of one instance.
type Server struct {
	options   Options
	limits    limits
	governor  gateway.Governor
	home      *side
	sides     []*side // home, and the target if there is one
	brokers   *directory
	topics    topicNames
	placed    atomic.Pointer[placement] // the latest
	apis      apiTable
	metrics   *traffic.Metrics
	creations chan struct{}

	// ctx ends when Close begins; connections then finish what is in flight.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns an adapter that neither listens nor dials yet.
func New(options Options) (*Server, error) {
	s := &Server{
		options:   options,
		limits:    defaultLimits,
		metrics:   traffic.New(options.Metrics, options.Instance),
		creations: make(chan struct{}, maxCreations),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.apis = newAPITable(s.metrics)
	var err error
	if s.brokers, err = newDirectory(s); err != nil {
		return nil, err
	}
	for _, backend := range []*Backend{&options.Backend, options.Target} {
		if backend == nil {
			continue
		}
		made, err := s.newSide(*backend)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.sides = append(s.sides, made)
	}
	s.home = s.sides[0]
	return s, nil
}

// Backend returns the brokers, for the governor. It may be used once Start has returned.
func (s *Server) Backend() gateway.Backend { return s.home.governed() }

// Mover returns Kafka's part of a migration. It may be used once Start has returned.
func (s *Server) Mover() gateway.Mover {
	var sides []*mover.Side
	for _, each := range s.sides {
		sides = append(sides, &mover.Side{
			Name: each.Name, Backend: each.governed(), Cluster: each.cluster, Bridge: each.Bridge != nil,
			Unreachable: func() []int32 { return s.brokers.unreachable(each) },
		})
	}
	return mover.New(s.options.Router, sides)
}

// Start binds the listeners, and those of every broker that the catalog knows, and serves until Close.
func (s *Server) Start(ctx context.Context, governor gateway.Governor) error {
	s.governor = governor
	if err := s.brokers.open(ctx); err != nil {
		return fmt.Errorf("instance %s: %w", s.options.Instance, err)
	}
	if len(s.sides) > 1 || s.home.Bridge != nil {
		s.running.Go(s.watch)
	}
	return nil
}

// Close stops listening, and returns when the requests in flight have been answered.
func (s *Server) Close() {
	s.stop()
	s.brokers.close()
	s.running.Wait()
	for _, each := range s.sides {
		each.cluster.Close()
	}
}

func (s *Server) noAccount() bool {
	return s.options.Logins == gateway.LoginsPassthrough && s.options.Backend.Login == nil
}

// listen serves one port: a listener's own when slot is anyBroker, else a broker's.
func (s *Server) listen(from *endpoint, slot int) error {
	port, err := from.Bind(portOffset(slot))
	if err == nil {
		host := listen.Host{Running: &s.running, Gate: s.options.Gate, Logger: s.options.Logger, Metrics: s.metrics}
		host.Serve(port, func(client *socket.Conn) { s.serve(client, from, slot) })
	}
	return err
}
