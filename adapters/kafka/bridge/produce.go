package bridge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"topicgate/adapters/internal/ending"
	"topicgate/gateway"
)

// partitionsAtOnce bounds the partitions of one request that are written together.
const partitionsAtOnce = 32

// initProducerID draws from far above where a Kafka cluster counts, so that neither a cluster nor another replica gives out the same id.
func (c *conn) initProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	if request.TransactionalID != nil {
		response.ErrorCode, _ = c.outcome(c.noTransactions())
		response.ProducerID, response.ProducerEpoch = -1, -1
		return
	}
	response.ProducerID, response.ProducerEpoch = 1<<61+rand.Int64N(1<<61), 0
}

// produce answers once the backend has. It gives no offsets, since the backend's are no Kafka consumer's to use.
func (c *conn) produce(ctx context.Context, request *kmsg.ProduceRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.ProduceResponse)
	var writes errgroup.Group
	var unrecorded atomic.Bool
	writes.SetLimit(partitionsAtOnce)
	for _, topic := range request.Topics {
		to := destination{id: topic.TopicID}
		if to.name, to.unknown = c.topics.named(ctx, topic.Topic, topic.TopicID); to.unknown == nil {
			to.id = topicID(to.name)
		}
		var refused error
		if request.TransactionID != nil {
			refused = c.noTransactions()
		}
		entries := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: entries})
		for i, partition := range topic.Partitions {
			writes.Go(func() error {
				err, entry := refused, &entries[i]
				if err == nil {
					err = ending.Guarded(func() error { return c.write(ctx, to, partition.Partition, partition.Records) })
				}
				if errors.Is(err, errNoTurn) {
					unrecorded.Store(true)
				}
				entry.Default()
				entry.Partition, entry.BaseOffset = partition.Partition, -1
				entry.ErrorCode, entry.ErrorMessage = c.outcome(err)
				if entry.ErrorCode == kerr.InvalidRecord.Code || entry.ErrorCode == kerr.MessageTooLarge.Code {
					c.warn("refused a batch that the backend cannot hold", "topic", to.name, "client", c.clientID, "reason", err)
				}
				return err
			})
		}
	}
	err := writes.Wait()
	switch {
	case unrecorded.Load():
		return nil, errNoTurn
	case request.Acks != 0:
		return response, nil
	case err != nil: // with no response, closing is how a broker tells
		return nil, fmt.Errorf("a write with acks=0 failed: %w", err)
	}
	return nil, nil
}

// destination is a topic of a request.
type destination struct {
	id   [16]byte
	name string
	// unknown says why it has no name. That may pass, so it fails a batch only once its sequence is on record.
	unknown error
}

func (c *conn) write(ctx context.Context, to destination, partition int32, records []byte) error {
	batch, rest, err := cut(records)
	switch {
	case err == nil && len(rest) > 0:
		err = refuse(kerr.InvalidRecord, "a request may hold only one batch for a partition")
	case err == nil && batch.Attributes&transactionalBit != 0:
		err = c.noTransactions()
	}
	if err != nil {
		return err
	}
	write := func() error {
		if to.unknown != nil {
			return to.unknown
		}
		if err := c.topics.has(ctx, to.name, partition); err != nil {
			return err
		}
		return c.store(ctx, to.name, partition, batch)
	}
	if batch.ProducerID < 0 {
		return write()
	}
	return c.producers.of(writer{batch.ProducerID, to.id, partition}).once(ctx, c.number, batch, write)
}

// weight is about the memory that a batch of that cost takes until the backend has it. A sink copies
// the bytes into its client's form and then into the wire's, and gives each message a map of properties.
func weight(cost int64, messages int32) int64 {
	const copies, perMessage = 3, 768
	return min(copies*cost+perMessage*int64(messages), unpackedAtOnce)
}

func (c *conn) store(ctx context.Context, topic string, partition int32, batch kmsg.RecordBatch) error {
	// What a batch unpacks to shows only afterwards.
	held := weight(maxUnpacked, batch.NumRecords)
	if err := c.room.Acquire(ctx, held); err != nil {
		return fmt.Errorf("wait for earlier writes: %w", err)
	}
	defer func() { c.room.Release(held) }()
	u := unpacker{partition: partition}
	if err := u.unpack(batch); err != nil {
		return err
	}
	needed := weight(u.cost, batch.NumRecords)
	c.room.Release(held - needed)
	held = needed
	err := c.sink.Write(ctx, topic, u.messages)
	if errors.Is(err, gateway.ErrNotFound) {
		c.topics.forget(topic)
	}
	return err
}
