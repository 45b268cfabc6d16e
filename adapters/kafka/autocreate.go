package kafka

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/kafka/internal/cluster"
	"topicgate/gateway"
	"topicgate/internal/wait"
)

// leftToBroker stands in for an error code where, in observe mode, the broker is to answer the request as it came.
const leftToBroker = math.MinInt16

// provide holds a Metadata response until the awaited topics take writes, so
// that even a client with few retries succeeds at its first send. What is not
// ready in time gets a retriable error, and its creation goes on.
func (c *conn) provide(version int16, withOperations bool, response *kmsg.MetadataResponse, awaited []*kmsg.MetadataResponseTopic) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.server.limits.hold)
	defer cancel()
	ready, left := map[string]*kmsg.MetadataResponseTopic{}, map[string]*kmsg.MetadataResponseTopic{}
	for i, code := range c.createMissing(ctx, awaited) {
		entry := awaited[i]
		name := entry.Topic
		*entry = kmsg.NewMetadataResponseTopic()
		switch entry.Topic, entry.ErrorCode = name, code; code {
		case 0:
			entry.ErrorCode, ready[*name] = kerr.LeaderNotAvailable.Code, entry
		case leftToBroker:
			entry.ErrorCode, left[*name] = kerr.LeaderNotAvailable.Code, entry
		}
	}
	if len(left) > 0 {
		request := askAgain(version, withOperations, left)
		request.AllowAutoTopicCreation = true
		answer, err := c.readMetadata(request)
		if err != nil {
			return err
		}
		for _, topic := range answer.Topics {
			if entry := left[gateway.Value(topic.Topic)]; entry != nil {
				*entry = topic
			}
		}
	}
	// This connection's broker may be the last to hear.
	for pause := 5 * time.Millisecond; len(ready) > 0; pause = min(2*pause, 200*time.Millisecond) {
		fresh, err := c.readMetadata(askAgain(version, withOperations, ready))
		if err != nil {
			return err
		}
		response.Brokers = fresh.Brokers
		for _, topic := range fresh.Topics {
			if name := gateway.Value(topic.Topic); ready[name] != nil && !cluster.Missing(&topic) && topic.ErrorCode != kerr.LeaderNotAvailable.Code {
				*ready[name] = topic
				delete(ready, name)
			}
		}
		if len(ready) == 0 || !wait.Sleep(ctx, pause) {
			break
		}
	}
	return nil
}

func askAgain(version int16, withOperations bool, entries map[string]*kmsg.MetadataResponseTopic) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: version, IncludeTopicAuthorizedOperations: withOperations}
	for _, entry := range entries {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: entry.Topic})
	}
	return request
}

// createMissing returns an error code for each entry, which is 0 once its topic takes writes.
func (c *conn) createMissing(ctx context.Context, entries []*kmsg.MetadataResponseTopic) []int16 {
	caller := *c.caller()
	caller.Origin = gateway.OriginAuto
	return concurrently(ctx, c, len(entries), kerr.LeaderNotAvailable.Code, func(i int) func() int16 {
		name, listed := *entries[i].Topic, entries[i].ErrorCode
		return func() int16 {
			if listed == 0 {
				c.server.governor.AwaitTopic(ctx, name)
				return 0
			}
			outcome, err := c.server.governor.CreateTopic(ctx, &caller, gateway.CreateRequest{Name: name, Via: c.via(name, c.admin(name))})
			if err == nil && outcome.LeftToBroker {
				return leftToBroker
			}
			return autoCreateCode(err, listed)
		}
	})
}

// autoCreateCode picks codes that make every client fail at once, or retry.
// Metadata has no room for a reason, so that is in the audit log.
func autoCreateCode(err error, listed int16) int16 {
	refusal, ok := errors.AsType[*gateway.Refusal](err)
	switch {
	case err == nil:
		return 0
	case !ok || refusal.Retriable():
		return kerr.LeaderNotAvailable.Code
	case refusal.Cause == gateway.CauseAutoCreateOff:
		// As from a broker with auto-create off: consumers wait for the topic to appear.
		return listed
	case listed == kerr.InvalidTopicException.Code && refusal.Cause != gateway.CauseNotAuthorized:
		return listed
	}
	// Java and librdkafka retry POLICY_VIOLATION for minutes.
	return kerr.TopicAuthorizationFailed.Code
}
