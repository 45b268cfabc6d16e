package pulsar

import (
	"context"
	"math/rand/v2"
	"slices"

	"topicgate/adapters/pulsar/internal/cluster"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
)

// side is one of an instance's clusters: its backend, or the target of its migrations.
type side struct {
	Backend
	server  *Server
	cluster *cluster.Cluster
}

func (s *Server) addSide(backend Backend) (err error) {
	added := &side{Backend: backend, server: s}
	s.sides = append(s.sides, added)
	added.cluster, err = cluster.New(cluster.Options{AdminURL: backend.AdminURL, TLS: backend.TLS, Token: backend.Token, Greet: added.greet, Slot: added.slotOf})
	return err
}

// home is where all is that has no route.
func (s *Server) home() *side { return s.sides[0] }

var errNoBackend = &denial{wire.MetadataError, "the topic is on a backend that this gateway replica's config lacks"}

func (s *Server) side(name string) (*side, error) {
	for _, known := range s.sides {
		if known.Name == name {
			return known, nil
		}
	}
	return nil, errNoBackend
}

// sideOf returns the cluster that takes a topic's writes.
func (s *Server) sideOf(topic string) (*side, error) {
	return s.side(s.router.Routes().Topic(topic).Backend)
}

// key tells this cluster's stored broker addresses from another's.
func (s *side) key() string { return gateway.BackendKey(s.Addresses) }

// anyBroker returns the configured addresses, in an order that spreads the load.
func (s *side) anyBroker() []string {
	addresses := slices.Clone(s.Addresses)
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}

func (s *side) slotOf(ctx context.Context, plainURL, tlsURL string) (int, error) {
	address, err := s.addressIn(plainURL, tlsURL)
	if err != nil {
		return 0, err
	}
	return s.server.brokers.slot(ctx, s, address)
}

// stillRouter is the router of an adapter that was given none.
type stillRouter struct{ routes gateway.Routes }

func (r *stillRouter) Routes() *gateway.Routes  { return &r.routes }
func (*stillRouter) Changed() <-chan struct{}   { return nil }
func (*stillRouter) Shadow(gateway.ShadowWrite) {}

func (r *stillRouter) Pin() *gateway.Routes {
	r.routes.Pins.Add(1)
	return &r.routes
}
