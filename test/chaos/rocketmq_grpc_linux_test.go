package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"topicgate/test/harness"
	"topicgate/test/ledger"
)

// grpcTopicOf names a topic for the gRPC clients alone, whose consumer is too slow for the others' messages.
func grpcTopicOf(l *load) string { return l.topic + "-grpc" }

func (r *rocketMQ) driveGRPC(t *testing.T, address string, l *load) {
	r.CreateTopic(t, grpcTopicOf(l), "FIFO", 1)
	r.driver = harness.StartGRPCDriver(t, "../rocketmq/clients/grpc", address)
	l.closing(t, r.driver.Kill)
	r.readGRPC(t, address, l, liveGroup)
	r.open(t, "producer", harness.GRPCRequest{Client: "writer", Endpoint: address, Topic: grpcTopicOf(l)})
	l.write(200*time.Millisecond, func(e ledger.Entry, done func(error)) {
		_, err := r.call("send", harness.GRPCRequest{Client: "writer", Topic: grpcTopicOf(l), MessageGroup: e.Key, Body: e.Value()})
		done(err)
	}, "grpc-a", "grpc-b")
	r.open(t, "producer", harness.GRPCRequest{Client: "aborter", Endpoint: address, Topic: abortsOf(l)})
	l.abort("gRPC", func() error {
		_, err := r.call("send", harness.GRPCRequest{Client: "aborter", Topic: abortsOf(l), Body: aborted, Transaction: "rollback"})
		return err
	})
}

// readGRPC uses a simple consumer, which chooses how soon a message whose delivery was cut off comes again.
func (r *rocketMQ) readGRPC(t *testing.T, address string, l *load, group string) {
	name := "grpc-" + group
	r.CreateGroup(t, name, grpcTopicOf(l), true)
	r.open(t, "simple", harness.GRPCRequest{Client: name, Endpoint: address, Topic: grpcTopicOf(l), Group: name})
	go func() {
		for ; r.driver.Running(); time.Sleep(100 * time.Millisecond) {
			// This client retries no receive or acknowledgement by itself: that is the application's loop.
			reply, _ := r.call("receive", harness.GRPCRequest{Client: name, Millis: 5000})
			for _, message := range reply.Messages {
				l.Read(group, message.Body)
				_, _ = r.call("ack", harness.GRPCRequest{Client: name, ID: message.ID})
			}
		}
	}()
}

// open insists, since a client fails to start when a proxy on a busy machine is slow to take its first connection.
func (r *rocketMQ) open(t *testing.T, kind string, request harness.GRPCRequest) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := r.call(kind, request)
		return err
	})
}

func (r *rocketMQ) call(action string, request harness.GRPCRequest) (harness.GRPCReply, error) {
	reply, err := r.driver.Call(context.Background(), action, request)
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		err = fmt.Errorf("gRPC %s: %w", action, err)
	}
	return reply, err
}
