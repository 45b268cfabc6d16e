package rocketmq_test

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"topicgate/gateway"
	"topicgate/test/harness"
)

type (
	grpcRequest = harness.GRPCRequest
	grpcReply   = harness.GRPCReply
	grpcMessage = harness.GRPCMessage
)

// grpcUser is an access key whose clients live in the driver's JVM.
type grpcUser struct {
	*user
	driver   *harness.GRPCDriver
	endpoint string
}

// grpcClient is one of the official client's producers or consumers.
type grpcClient struct {
	*grpcUser
	id string
	// taken holds the bodies that a simple consumer has acknowledged.
	taken []string
}

func (u *grpcUser) as(other *user) *grpcUser {
	return &grpcUser{user: other, driver: u.driver, endpoint: u.endpoint}
}

// open starts a "producer", a "simple" consumer or a "push" consumer, with just the key that the request gives.
func (u *grpcUser) open(kind string, request grpcRequest) (*grpcClient, error) {
	c := &grpcClient{grpcUser: u, id: harness.Unique(kind)}
	request.Endpoint = cmp.Or(request.Endpoint, u.endpoint)
	_, err := c.do(kind, request)
	return c, err
}

// start is open with the user's key, for a client that must start.
func (u *grpcUser) start(kind string, request grpcRequest) *grpcClient {
	u.t.Helper()
	request.Key, request.Secret = u.name, u.secret
	c, err := u.open(kind, request)
	check(u.t, err)
	return c
}

// grpcBusy matches the statuses that say to try again. The proxy gives a broker two seconds, which a busy machine can miss.
var grpcBusy = regexp.MustCompile(`response-code=(50001\].*try again|50400)`)

// do returns the client's exception as the error.
func (c *grpcClient) do(action string, request grpcRequest) (reply grpcReply, err error) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		reply, err = c.post(action, request)
		return harness.Unless(!grpcBusy.MatchString(reply.Error), "%s: %v", action, err)
	})
	return reply, err
}

func (c *grpcClient) post(action string, request grpcRequest) (reply grpcReply, err error) {
	c.t.Helper()
	request.Client = c.id
	reply, err = c.driver.Call(c.ctx, action, request)
	check(c.t, err)
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

func (c *grpcClient) must(action string, request grpcRequest) grpcReply {
	c.t.Helper()
	reply, err := c.do(action, request)
	check(c.t, err)
	return reply
}

func (c *grpcClient) say(topic string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.must("send", grpcRequest{Topic: topic, Body: body})
	}
}

// refused wants an exception that holds RocketMQ's status code and the part.
func (c *grpcClient) refused(action string, request grpcRequest, code int, part string) {
	c.t.Helper()
	_, err := c.do(action, request)
	wantError(c.t, err, fmt.Sprintf("response-code=%d", code))
	wantError(c.t, err, part)
}

// grpcHold keeps a received message invisible for longer than a test runs.
var grpcHold = grpcRequest{Millis: time.Hour.Milliseconds()}

// receive has a simple consumer take so many messages, and acknowledges none.
func (c *grpcClient) receive(count int) (messages []grpcMessage) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		messages = append(messages, c.must("receive", grpcHold).Messages...)
		return harness.Unless(len(messages) >= count, "got %d messages, want %d", len(messages), count)
	})
	return messages
}

// take has a simple consumer receive and acknowledge the bodies, in any order, and no other. A send that was tried again may come twice.
func (c *grpcClient) take(bodies ...string) (messages []grpcMessage) {
	c.t.Helper()
	for len(messages) < len(bodies) {
		for _, message := range c.receive(1) {
			c.must("ack", grpcRequest{ID: message.ID})
			if !slices.Contains(c.taken, message.Body) {
				c.taken, messages = append(c.taken, message.Body), append(messages, message)
			}
		}
	}
	c.wantBodies(grpcBodies(messages), bodies...)
	return messages
}

// given waits until a push consumer has been given so many different bodies, and returns them in order.
func (c *grpcClient) given(count int) (bodies []string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		bodies = grpcBodies(c.seen(0))
		return harness.Unless(len(bodies) >= count, "got %.40q, want %d bodies", bodies, count)
	})
	return bodies
}

// seen waits until a push consumer has been given so many messages, or a producer asked about so many transactions.
func (c *grpcClient) seen(count int) (messages []grpcMessage) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		messages = c.must("seen", grpcRequest{}).Messages
		return harness.Unless(len(messages) >= count, "saw %d messages, want %d", len(messages), count)
	})
	return messages
}

// grpcBodies leaves out repeats.
func grpcBodies(messages []grpcMessage) (bodies []string) {
	for _, message := range messages {
		if !slices.Contains(bodies, message.Body) {
			bodies = append(bodies, message.Body)
		}
	}
	return bodies
}

func (u *grpcUser) wantBodies(got []string, bodies ...string) {
	u.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(bodies))) {
		u.t.Errorf("got %.40q, want %.40q", got, bodies)
	}
}

// group creates a group through the gateway, whose messages are tried again after a second, and only so often.
func (u *grpcUser) group(ending string, ordered bool, retries int) string {
	u.t.Helper()
	const createGroup = 200
	name := u.named(ending)
	u.grant(u.may(gateway.OpAll, gateway.ResourceGroup, name))
	settings := fmt.Sprintf(`{"groupName":%q,"consumeEnable":true,"consumeMessageOrderly":%t,"retryQueueNums":1,"retryMaxTimes":%d,`+
		`"groupRetryPolicy":{"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[1000]}}}`, name, ordered, retries)
	for i := range u.cluster.Masters {
		u.wantCode(u.call(u.master(i), createGroup, nil, settings), codeSuccess, "")
	}
	return name
}
