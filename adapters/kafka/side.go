package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"topicgate/adapters/kafka/internal/cluster"
	"topicgate/gateway"
)

const (
	// nodeStride keeps the node ids of a target apart from those of the backend before it.
	nodeStride = 100_000
	// askTimeout bounds a request to the other backend that a client waits for. Clients give up after 10 s.
	askTimeout = 5 * time.Second
	// A backend that the governor does not probe is probed this often, and more often while it is down.
	probeEvery, probeDownEvery = 5 * time.Second, 500 * time.Millisecond
)

// side is one of an instance's backends.
type side struct {
	Backend
	cluster *cluster.Cluster
	account sasl.Mechanism // the gateway's own, or nil
	// offset is added to its node ids. It is settled before the first connection.
	offset int32
	// down is set while its probes fail, so that no client waits for it in vain.
	down atomic.Bool
	// overview is its latest Metadata without the topics, with node ids as clients see them.
	overview atomic.Pointer[kmsg.MetadataResponse]
	asking   sync.Mutex
	askedAt  time.Time
	// topicIDs has a bridge's id for each name, which no route records.
	topicIDs sync.Map
}

func (s *Server) newSide(backend Backend) (*side, error) {
	options := cluster.Options{NoAccount: s.noAccount()}
	if bridge := backend.Bridge; bridge != nil {
		options.Dial, backend = bridge.Dial, Backend{Name: backend.Name, Addresses: []string{bridgeAddress}, Bridge: bridge}
	}
	made := &side{Backend: backend}
	var err error
	if made.account, err = backendMechanism(backend.Login); err != nil {
		return nil, err
	}
	options.Addresses, options.TLS, options.Login = backend.Addresses, backend.TLS, made.account
	options.OnMetadata = func(ctx context.Context, metadata *kmsg.MetadataResponse) { s.learn(ctx, made, metadata) }
	made.cluster, err = cluster.New(options)
	return made, err
}

// governed returns what the governor and a migration see of the side.
func (s *side) governed() gateway.Backend {
	if s.Bridge != nil {
		return s.Bridge.Backend()
	}
	return s.cluster
}

// key marks the side's brokers in the catalog. It tells their addresses from another backend's, and records the offset.
func (s *side) key() string {
	addresses := gateway.BackendKey(s.Addresses)
	if s.offset == 0 {
		return addresses
	}
	return fmt.Sprintf("%s+%d@%s", s.Name, s.offset, addresses)
}

// offsetIn returns the offset that a key records for a backend of the side's name, or 0.
func (s *side) offsetIn(key string) int32 {
	rest, named := strings.CutPrefix(key, s.Name+"+")
	digits, _, _ := strings.Cut(rest, "@")
	if offset, err := strconv.ParseInt(digits, 10, 32); named && err == nil {
		return int32(offset)
	}
	return 0
}

// settleOffsets lets a target keep its offset when it becomes the backend. So a
// broker keeps its id and its port, and replicas with either config agree on them.
func (s *Server) settleOffsets(known []gateway.Broker) {
	for _, each := range s.sides {
		for _, broker := range known {
			each.offset = max(each.offset, each.offsetIn(broker.Backend))
		}
	}
	if target := s.other(s.home); target != nil && (target.offset == 0 || target.offset == s.home.offset) {
		target.offset = s.home.offset + nodeStride
	}
}

// other returns the instance's other backend, or nil.
func (s *Server) other(than *side) *side {
	for _, each := range s.sides {
		if each != than {
			return each
		}
	}
	return nil
}

// request sends a client's request under the gateway's own account. The response has the request's version.
func (s *side) request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if s.down.Load() {
		return nil, fmt.Errorf("backend %s is down", s.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	version := request.GetVersion()
	defer request.SetVersion(version)
	response, err := s.cluster.Request(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("ask backend %s: %w", s.Name, err)
	}
	response.SetVersion(version)
	return response, nil
}

func (s *Server) hasRoute(topic string) bool {
	if s.options.Router == nil {
		return false
	}
	_, routed := s.options.Router.Routes().Topics[topic]
	return routed
}
