package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
)

// GRPCRequest is one call of the official client. It mirrors test/rocketmq/clients/grpc/Contract.java, as GRPCReply does.
type GRPCRequest struct {
	Client       string            `json:"client"`
	Endpoint     string            `json:"endpoint,omitempty"`
	Key          string            `json:"key,omitempty"`
	Secret       string            `json:"secret,omitempty"`
	TLS          bool              `json:"tls,omitempty"`
	Group        string            `json:"group,omitempty"`
	Topic        string            `json:"topic,omitempty"`
	Tag          string            `json:"tag,omitempty"`
	Failing      bool              `json:"failing,omitempty"`
	Body         string            `json:"body,omitempty"`
	MessageGroup string            `json:"messageGroup,omitempty"`
	Properties   map[string]string `json:"properties,omitempty"`
	Millis       int64             `json:"millis,omitempty"`
	Transaction  string            `json:"transaction,omitempty"`
	ID           string            `json:"id,omitempty"`
}

// GRPCReply is the outcome of a call.
type GRPCReply struct {
	Error, ID, RecallHandle string
	Messages                []GRPCMessage
}

// GRPCMessage is a message that a client was given.
type GRPCMessage struct {
	ID, Body, Tag string
	Properties    map[string]string
	Attempt       int
}

// GRPCDriver is a JVM that works RocketMQ's gRPC clients.
type GRPCDriver struct {
	*Process
	address string
}

// StartGRPCDriver compiles and starts the Driver of a folder. The endpoint is that of clients which name none.
func StartGRPCDriver(t testing.TB, folder, endpoint string) *GRPCDriver {
	t.Helper()
	program, port := CompileRocketMQGRPCJava(t, "Driver", folder), Ports(t, 1)
	d := &GRPCDriver{Start(t, program.Command(endpoint, strconv.Itoa(port))), Address(port)}
	d.WaitForLine("listening")
	return d
}

// Call fails only if the driver does not answer. A client's exception is in the reply.
func (d *GRPCDriver) Call(ctx context.Context, action string, request GRPCRequest) (reply GRPCReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.address+"/"+action, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	post.Close = true
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}
