package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
	"topicgate/internal/wait"
)

// watch keeps up the brokers, versions and health of the sides. Home goes first, so that it gets the first ports.
func (s *Server) watch() {
	for _, each := range s.sides {
		s.probe(each)
		s.running.Go(func() {
			for pause := probeDownEvery; wait.Sleep(s.ctx, pause); {
				if pause = probeEvery; !s.probe(each) {
					pause = probeDownEvery
				}
			}
		})
	}
}

func (s *Server) probe(each *side) (up bool) {
	ctx, cancel := context.WithTimeout(s.ctx, 2*askTimeout)
	defer cancel()
	_, err := each.cluster.Probe(ctx)
	if wasDown := each.down.Swap(err != nil); err != nil && !wasDown && each != s.home && s.ctx.Err() == nil {
		s.options.Logger.Warn("the target does not answer", "backend", each.Name, "error", err)
	}
	return err == nil
}

// learn takes note of the brokers and topic ids in a Metadata response, as the backend gave it.
func (s *Server) learn(ctx context.Context, from *side, metadata *kmsg.MetadataResponse) {
	overview := &kmsg.MetadataResponse{Brokers: slices.Clone(metadata.Brokers), ClusterID: metadata.ClusterID, ControllerID: metadata.ControllerID}
	if overview.ControllerID >= 0 {
		overview.ControllerID += from.offset
	}
	addresses := make(map[int32]string, len(metadata.Brokers))
	for i := range overview.Brokers {
		broker := &overview.Brokers[i]
		broker.NodeID += from.offset
		addresses[broker.NodeID] = hostPort(broker.Host, broker.Port)
	}
	if s.brokers.update(ctx, from, addresses, true); len(addresses) > 0 {
		from.overview.Store(overview)
	}
	for i := range metadata.Topics {
		id, name := metadata.Topics[i].TopicID, gateway.Value(metadata.Topics[i].Topic)
		if s.topics.put(id, name); from.Bridge != nil && id != [16]byte{} && s.hasRoute(name) {
			from.topicIDs.Store(name, id)
		}
	}
}
