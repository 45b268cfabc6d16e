package rocketmq_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"topicgate/test/harness"
)

const (
	codeSend, codePull, codeQuery, codeView, codeHeartbeat       = 10, 11, 12, 33, 34
	codeSendBack, codeEndTransaction, codeMembers, codeRoute     = 36, 37, 38, 105
	codeSuccess, codeError, codeUnsupported, codeIllegalMessage  = 0, 1, 3, 13
	codeNoPermission, codeNoTopic, codeNothingFound, codeInvalid = 16, 17, 22, 29
	codeNothingNew                                               = 19
	codeCreateTopic, codePop, codeUnavailable, codeFlowControl   = 17, 200050, 14, 215
)

type fields = map[string]string

func with(base fields, pairs ...string) fields {
	base = maps.Clone(base)
	for pair := range slices.Chunk(pairs, 2) {
		base[pair[0]] = pair[1]
	}
	return base
}

func sendFields(topic string, pairs ...string) fields {
	return with(fields{
		"producerGroup": "raw", "topic": topic, "defaultTopic": "TBW102", "defaultTopicQueueNums": "4", "queueId": "0", "sysFlag": "0",
		"bornTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10), "flag": "0",
	}, pairs...)
}

func createFields(topic string, queues int) fields {
	count := strconv.Itoa(queues)
	return fields{"topic": topic, "defaultTopic": "TBW102", "readQueueNums": count, "writeQueueNums": count, "perm": "6", "topicFilterType": "SINGLE_TAG"}
}

func pullFields(topic, group string) fields {
	const withSubscription = "4"
	return fields{
		"consumerGroup": group, "topic": topic, "queueId": "0", "queueOffset": "0", "maxMsgNums": "32", "sysFlag": withSubscription,
		"commitOffset": "0", "suspendTimeoutMillis": "0", "subscription": "*", "subVersion": "0", "expressionType": "TAG",
	}
}

func heartbeat(group string) string {
	return fmt.Sprintf(`{"clientID":"raw","consumerDataSet":[{"groupName":%q,"consumeType":"CONSUME_PASSIVELY",`+
		`"messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_FIRST_OFFSET","subscriptionDataSet":[]}]}`, group)
}

func (u *user) wantCode(response harness.RocketMQCommand, code int, remark string) harness.RocketMQCommand {
	u.t.Helper()
	if response.Code != code || !strings.Contains(response.Remark, remark) {
		u.t.Fatalf("got code %d with %q, want %d with %q", response.Code, response.Remark, code, remark)
	}
	return response
}

// store sends to the first master, and returns the message's place in the commit log.
func (u *user) store(topic, body string, pairs ...string) (offset string, response harness.RocketMQCommand) {
	u.t.Helper()
	response = u.wantCode(u.call(u.master(0), codeSend, sendFields(topic, pairs...), body), codeSuccess, "")
	place, err := strconv.ParseInt(response.Fields["msgId"][16:], 16, 64)
	check(u.t, err)
	return strconv.FormatInt(place, 10), response
}

func (u *user) awaitRoute(topic string, master int) {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		route := u.cluster.Call(u.t, u.cluster.NameServer, codeRoute, fields{"topic": topic}, nil)
		return harness.Unless(strings.Contains(string(route.Body), u.cluster.Masters[master].Name), "the route of %s is %q", topic, route.Body)
	})
}

func (u *user) awaitMessages(topic string, count int64) {
	u.t.Helper()
	harness.Eventually(u.t, func() error {
		got := u.cluster.Messages(u.t, topic)
		return harness.Unless(got == count, "%s has %d messages, want %d", topic, got, count)
	})
}
