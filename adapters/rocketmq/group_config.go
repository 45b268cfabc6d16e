package rocketmq

import (
	"cmp"

	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
)

type groupConfig struct {
	Group         string `json:"groupName"`
	Enabled       scalar `json:"consumeEnable,omitempty"`
	FromMin       scalar `json:"consumeFromMinEnable,omitempty"`
	Broadcast     scalar `json:"consumeBroadcastEnable,omitempty"`
	Orderly       scalar `json:"consumeMessageOrderly,omitempty"`
	RetryQueues   *int32 `json:"retryQueueNums,omitempty"`
	Retries       scalar `json:"retryMaxTimes,omitempty"`
	Broker        scalar `json:"brokerId,omitempty"`
	BrokerIfSlow  scalar `json:"whichBrokerWhenConsumeSlowly,omitempty"`
	NotifyMembers scalar `json:"notifyConsumerIdsChangedEnable,omitempty"`
	SysFlag       scalar `json:"groupSysFlag,omitempty"`
	Timeout       scalar `json:"consumeTimeoutMinute,omitempty"`
	RetryPolicy   *struct {
		Type        scalar `json:"type,omitempty"`
		Exponential *struct {
			Initial    scalar `json:"initial,omitempty"`
			Max        scalar `json:"max,omitempty"`
			Multiplier scalar `json:"multiplier,omitempty"`
		} `json:"exponentialRetryPolicy,omitempty"`
		Customized *struct {
			Next []scalar `json:"next,omitempty"`
		} `json:"customizedRetryPolicy,omitempty"`
	} `json:"groupRetryPolicy,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// maxRetryQueues bounds a group's retry topic, whose queues no quota counts.
const maxRetryQueues = 16

// createGroup creates or changes a group's settings on one broker.
func (c *conn) createGroup(s *session, request *wire.Command) error {
	var body groupConfig
	if err := c.decode(request, &body); err != nil {
		return err
	}
	if refusal := c.server.guard.Group(c.ctx, &s.caller, gateway.OpAlterConfigs, body.Group); refusal != nil {
		return refusal
	}
	if gateway.Value(body.RetryQueues) > maxRetryQueues {
		return invalid("a group has at most %d retry queues", maxRetryQueues)
	}
	for key := range body.Attributes {
		if first := cmp.Or(key, " ")[0]; first != '+' && first != '-' {
			return invalid("the attribute %.60q starts with neither + nor -", key)
		}
	}
	return c.onBoth(s, withBodyOf(request, body))
}
