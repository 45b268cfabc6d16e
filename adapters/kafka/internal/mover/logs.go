package mover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/kafka/internal/cluster"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// readBytes is asked for in one fetch. A broker sends a larger first batch all the same.
const readBytes = 256 << 10

// log is one partition on one side.
type log struct {
	side              *Side
	topic             string
	id                [16]byte
	partition, leader int32
	// end is the high watermark, up to which consumers read.
	start, end int64
}

// logs returns each topic's partitions in order. All of them must answer.
func (s *Side) logs(ctx context.Context, topics []string) (map[string][]log, error) {
	logs := map[string][]log{}
	if len(topics) == 0 {
		return logs, nil
	}
	metadata, err := s.Cluster.Metadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	starts, startsErr := s.admin().ListStartOffsets(ctx, topics...)
	ends, endsErr := s.admin().ListEndOffsets(ctx, topics...)
	if err := cmp.Or(startsErr, endsErr); err != nil {
		return nil, fmt.Errorf("list offsets on %s: %w", s.Name, err)
	}
	for _, topic := range metadata.Topics {
		name := gateway.Value(topic.Topic)
		if err := cluster.ErrorOf(topic.ErrorCode, nil); err != nil {
			return nil, fmt.Errorf("topic %q on %s: %w", name, s.Name, err)
		}
		for _, partition := range topic.Partitions {
			l := log{side: s, topic: name, id: topic.TopicID, partition: partition.Partition, leader: partition.Leader}
			l.start, startsErr = offsetOf(starts, l)
			l.end, endsErr = offsetOf(ends, l)
			if err := cmp.Or(startsErr, endsErr); err != nil {
				return nil, err
			}
			logs[name] = append(logs[name], l)
		}
		slices.SortFunc(logs[name], func(a, b log) int { return cmp.Compare(a.partition, b.partition) })
	}
	return logs, nil
}

// debuggingReplica makes a broker tell its log's end in place of the high watermark. It takes no more rights than a consumer's id.
const debuggingReplica = -2

// appended returns where the leaders' logs end. With acks=1 a leader acknowledges records that stay above the watermark while a follower stalls.
func (s *Side) appended(ctx context.Context, logs map[string][]log) (kadm.ListedOffsets, error) {
	request, listed := kmsg.NewPtrListOffsetsRequest(), kadm.ListedOffsets{}
	request.ReplicaID = debuggingReplica
	for topic, partitions := range logs {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, l := range partitions {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = l.partition, -1
			asked.Partitions = append(asked.Partitions, partition)
		}
		request.Topics, listed[topic] = append(request.Topics, asked), map[int32]kadm.ListedOffset{}
	}
	response, err := request.RequestWith(ctx, s.Cluster)
	if err != nil {
		return nil, fmt.Errorf("list the logs' ends on %s: %w", s.Name, err)
	}
	for _, topic := range response.Topics {
		for _, found := range topic.Partitions {
			if partitions := listed[topic.Topic]; partitions != nil {
				partitions[found.Partition] = kadm.ListedOffset{Offset: found.Offset, Err: kerr.ErrorForCode(found.ErrorCode)}
			}
		}
	}
	return listed, nil
}

func (l log) String() string { return fmt.Sprintf("partition %d of topic %q", l.partition, l.topic) }

func offsetOf(listed kadm.ListedOffsets, l log) (int64, error) {
	found, ok := listed.Lookup(l.topic, l.partition)
	if !ok || found.Err != nil || found.Offset < 0 {
		return 0, fmt.Errorf("%s does not tell its offsets on %s: %w", l, l.side.Name, cmp.Or(found.Err, error(kerr.OffsetNotAvailable)))
	}
	return found.Offset, nil
}

// digest keeps the ends of many partitions short.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// read returns some records from an offset on, and where to go on. With committed, it leaves out those of aborted transactions.
func (l log) read(ctx context.Context, from int64, committed bool) (records []*kgo.Record, next int64, err error) {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	options := kgo.ProcessFetchPartitionOpts{Offset: from, Topic: l.topic, Partition: l.partition}
	if committed {
		request.IsolationLevel, options.IsolationLevel = 1, kgo.ReadCommitted()
	}
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = l.partition, from, readBytes
	request.MaxBytes, request.SessionEpoch = readBytes, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, TopicID: l.id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	client := l.side.Cluster.Client()
	response, err := request.RequestWith(ctx, client.Broker(int(l.leader)))
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = cmp.Or(cluster.ErrorOf(response.ErrorCode, nil), errors.New("the broker's response is empty"))
	}
	if err == nil {
		decompressor, _ := client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
		var fetched kgo.FetchPartition
		fetched, next = kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], decompressor, nil)
		records, err = fetched.Records, fetched.Err
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s on %s: %w", l, l.side.Name, err)
	}
	return records, next, nil
}

// firstFrom returns the first record that a reader at an offset has yet to get, or nil. A commit can
// stay short of the end for good, where only transactions' markers and aborted records follow it.
func (l log) firstFrom(ctx context.Context, offset int64) (*kgo.Record, error) {
	for offset = max(offset, l.start); offset < l.end; {
		records, next, err := l.read(ctx, offset, true)
		switch {
		case err != nil:
			return nil, err
		case len(records) > 0:
			return records[0], nil
		case next <= offset:
			return nil, gateway.Refuse(gateway.CauseMigration, ruleOpenTransaction, "a transaction is open on %s", l)
		}
		offset = next
	}
	return nil, nil
}

// markerProducer is an id that no broker issues.
const markerProducer = 1 << 61

// breakIn writes the marker of an aborted transaction, which no consumer sees, to each partition that has never been written
// to. From Kafka 4.5 on such a partition refuses a producer in the middle of its sequence, which librdkafka takes as final.
func (s *Side) breakIn(ctx context.Context, topics []string) error {
	logs, err := s.logs(ctx, topics)
	marker := kmsg.WriteTxnMarkersRequestMarker{ProducerID: markerProducer}
	for topic, partitions := range logs {
		unwritten := kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic}
		for _, l := range partitions {
			if l.end == 0 {
				unwritten.Partitions = append(unwritten.Partitions, l.partition)
			}
		}
		if len(unwritten.Partitions) > 0 {
			marker.Topics = append(marker.Topics, unwritten)
		}
	}
	if len(marker.Topics) == 0 || !s.offers(kmsg.WriteTxnMarkers) {
		return err
	}
	response, err := (&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}}).RequestWith(ctx, s.Cluster)
	if err != nil {
		return fmt.Errorf("write markers on %s: %w", s.Name, err)
	}
	for _, written := range response.Markers {
		for _, topic := range written.Topics {
			for _, partition := range topic.Partitions {
				// An account may well lack the right, and earlier releases do without the marker.
				if err := kerr.ErrorForCode(partition.ErrorCode); kerr.IsRetriable(err) {
					return fmt.Errorf("write a marker to topic %q on %s: %w", topic.Topic, s.Name, err)
				}
			}
		}
	}
	return nil
}

// loading reports whether a coordinator is still being set up.
func loading(err error) bool {
	return errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.NotCoordinator)
}

func pause(ctx context.Context) bool { return wait.Sleep(ctx, 100*time.Millisecond) }
