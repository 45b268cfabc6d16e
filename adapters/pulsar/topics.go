package pulsar

import (
	"context"
	"errors"
	"strings"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/pulsar/internal/names"
	"topicgate/adapters/pulsar/internal/wire"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// sourceWithin is how long a retry topic waits for its topic, which clients ask for at the same moment.
const sourceWithin = 3 * time.Second

// location is what a client's name turns out to be.
type location struct {
	// topic is the governed topic, and partition the part of it that was named, or -1.
	topic     string
	partition int32
	// partitions is 0 unless the name is that of a partitioned topic as a whole.
	partitions uint64
	exists     bool
}

// locate asks the broker, since a stale record would let it create the topic itself.
func (c *conn) locate(ctx context.Context, name string) (location, error) {
	at := location{topic: name, partition: -1}
	if wellFormed(name) != nil {
		return at, nil
	}
	if parent, index := names.Partition(name); index >= 0 && wellFormed(parent) == nil {
		partitions, _, err := c.partitionsOf(ctx, parent)
		if err == nil && uint64(index) < partitions {
			at = location{topic: parent, partition: index, exists: true}
		}
		if err != nil || partitions > 0 {
			return at, err
		}
	}
	var err error
	at.partitions, at.exists, err = c.partitionsOf(ctx, name)
	return at, err
}

// partitionsOf returns 0 for a topic that is not partitioned.
func (c *conn) partitionsOf(ctx context.Context, name string) (partitions uint64, exists bool, err error) {
	c.server.governor.AwaitTopic(ctx, name)
	up, err := c.anyFor(ctx, name)
	if err != nil {
		return 0, false, err
	}
	if partitions, exists, err = c.askPartitions(ctx, up, name); exists || err != nil {
		return partitions, exists, err
	}
	// A declared topic that the broker forgets when it is unloaded is put back.
	record, recorded := c.server.governor.Topic(name)
	if !recorded || record.Origin == gateway.TopicAdopted || !up.side.cluster.Volatile(name, record.Shape) {
		return 0, false, nil
	}
	if err := up.side.cluster.CreateTopic(ctx, name, record.Shape); err != nil && !errors.Is(err, gateway.ErrExists) {
		return 0, false, err
	}
	return 0, true, nil
}

// anyFor returns an upstream to the cluster that has a topic.
func (c *conn) anyFor(ctx context.Context, name string) (*upstream, error) {
	side, err := c.server.sideOf(c.topicOf(name))
	if err != nil {
		return nil, err
	}
	return c.anyOn(ctx, side)
}

func (c *conn) askPartitions(ctx context.Context, up *upstream, name string) (partitions uint64, exists bool, err error) {
	if !up.lookOnly {
		// Before 3.0.6, asking a broker would create the topic, so the catalog answers.
		record, recorded := c.server.governor.Topic(name)
		if gateway.Value(record.Partitioned) {
			partitions = uint64(gateway.Value(record.Partitions))
		}
		return partitions, recorded, nil
	}
	partitions, err = c.askBroker(ctx, up, name, false)
	if denied, ok := errors.AsType[*denial](err); ok && missing(denied) {
		return 0, false, nil
	}
	return partitions, err == nil, err
}

func (c *conn) askBroker(ctx context.Context, up *upstream, name string, mayCreate bool) (partitions uint64, err error) {
	request := wire.Message{}.AddText(wire.MetadataTopic, name).AddBool(wire.MetadataMayCreate, mayCreate)
	answer, err := c.ask(ctx, up, wire.PartitionedMetadata, request, wire.MetadataRequest)
	if err == nil && answer.Uint(wire.PartitionsFailed) != 0 {
		err = brokerDenial(answer, wire.PartitionsError, wire.PartitionsText)
	}
	return answer.Uint(wire.PartitionsCount), err
}

// missing covers a missing namespace too, which brokers report as a failure of their own, or as a lack of rights.
func missing(denied *denial) bool {
	text := strings.ToLower(denied.text)
	return denied.code == wire.TopicNotFound ||
		(strings.Contains(text, "namespace") || strings.Contains(text, "tenant")) && (strings.Contains(text, "not found") || strings.Contains(text, "not exist"))
}

// autoCreate returns the number of partitions of the topic that is there afterwards.
// In observe mode there is none yet: left is set, and the request goes to the broker as it came.
func (c *conn) autoCreate(ctx context.Context, name string) (partitions uint64, left bool, err error) {
	caller := *c.caller()
	caller.Origin = gateway.OriginAuto
	outcome, err := c.server.governor.CreateTopic(ctx, &caller, gateway.CreateRequest{Name: name})
	switch {
	case err != nil:
		return 0, false, err
	case outcome.LeftToBroker:
		return 0, true, wellFormed(name)
	case gateway.Value(outcome.Topic.Partitioned):
		partitions = uint64(gateway.Value(outcome.Topic.Partitions))
	}
	return partitions, false, nil
}

func notFound(name string) error {
	return &denial{wire.TopicNotFound, "topic " + name + " does not exist"}
}

func (c *conn) partitionedMetadata(ctx context.Context, request wire.Message) error {
	name, mayCreate := names.Full(request.Text(wire.MetadataTopic)), request.Unless(wire.MetadataMayCreate)
	find := c.countPartitions
	if _, isCompanion := names.Stem(name); isCompanion && wellFormed(name) == nil {
		find = c.probe
	}
	partitions, err := find(ctx, name, mayCreate)
	if _, ends := errors.AsType[*ending.Error](err); ends {
		return err
	}
	answer := wire.Message{}.AddUint(wire.PartitionsRequest, request.Uint(wire.MetadataRequest)).AddBool(wire.PartitionsFailed, err != nil)
	if err != nil {
		denied := denialOf(err)
		return c.toClient(wire.PartitionedMetadataResponse, answer.AddUint(wire.PartitionsError, uint64(denied.code)).AddText(wire.PartitionsText, denied.text))
	}
	return c.toClient(wire.PartitionedMetadataResponse, answer.AddUint(wire.PartitionsCount, partitions))
}

func (c *conn) countPartitions(ctx context.Context, name string, mayCreate bool) (uint64, error) {
	access := lookupAccess(name)
	// A stranger's request for a missing topic is audited as the refused creation that it is.
	if _, recorded := c.server.governor.Topic(access.Resource.Name); recorded || !mayCreate || access.Resource.Type != gateway.ResourceTopic {
		if err := c.check(ctx, access); err != nil {
			return 0, err
		}
	}
	at, err := c.locate(ctx, name)
	switch {
	case err != nil:
		return 0, err
	case at.exists:
		return at.partitions, c.check(ctx, access)
	case !mayCreate || access.Resource.Type != gateway.ResourceTopic:
		return 0, notFound(name)
	}
	partitions, left, err := c.autoCreate(ctx, name)
	if !left || err != nil {
		return partitions, err
	}
	up, err := c.anyFor(ctx, name)
	if err != nil {
		return 0, err
	}
	return c.askBroker(ctx, up, name, true)
}

// probe answers for a retry or dead-letter topic, which asking never creates. A
// consumer asks for the old names at every start, and switches to one that seems
// to exist, or away from one on any error, leaving its waiting messages behind.
func (c *conn) probe(ctx context.Context, name string, mayCreate bool) (uint64, error) {
	stem, _ := names.Stem(name)
	subscription := onSubscription(stem[strings.LastIndexByte(stem, '/')+1:])
	at, err := c.locate(ctx, name)
	if err == nil && at.exists && !c.permits(ctx, subscription) {
		// To who may use neither it is missing, and only a certain no may say so.
		err = c.check(ctx, onTopic(gateway.OpDescribe, name))
		if denied, ok := errors.AsType[*denial](err); ok && denied.code == wire.AuthorizationError {
			at, err = location{}, nil
		}
	}
	switch {
	case err != nil:
		return 0, ending.Backend.Errorf("cannot tell whether a retry or dead-letter topic exists, and a wrong answer would lose messages: %w", err)
	case !at.exists && !mayCreate:
		return 0, notFound(name)
	}
	return at.partitions, nil
}

// require returns the topic that a producer or consumer names. Only a retry or
// dead-letter topic is created at this point: any other would be partitioned,
// and so not what the client is opening.
func (c *conn) require(ctx context.Context, name, subscription string, mayCreate bool) (location, error) {
	at, err := c.locate(ctx, name)
	stem, isCompanion := names.Stem(name)
	switch {
	case err != nil:
		return at, err
	case !at.exists && isCompanion && mayCreate:
		if source, ok := strings.CutSuffix(stem, "-"+subscription); ok && subscription != "" {
			c.awaitRecord(ctx, source)
		}
		at.partitions, _, err = c.autoCreate(ctx, name)
	case !at.exists && mayCreate && (wellFormed(name) != nil || !names.Persistent(name) || c.server.governor.Observing()):
		// Policy refuses the first two, and the refusal is there to be looked up. An observed broker creates the topic as it opens it.
		at.partitions, _, err = c.autoCreate(ctx, name)
	case !at.exists:
		return at, notFound(name)
	}
	if err == nil && at.partitions > 0 {
		err = &denial{wire.NotAllowedError, "topic " + name + " is partitioned: open its partitions"}
	}
	return at, err
}

func (c *conn) awaitRecord(ctx context.Context, name string) {
	name, _ = names.Partition(name)
	ctx, cancel := context.WithTimeout(ctx, sourceWithin)
	defer cancel()
	for {
		if _, recorded := c.server.governor.Topic(name); recorded || !wait.Sleep(ctx, 20*time.Millisecond) {
			return
		}
	}
}
