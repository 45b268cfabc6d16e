package grpcfront

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"topicgate/adapters/internal/quotatest"
	"topicgate/adapters/internal/traffic"
	"topicgate/adapters/rocketmq/internal/guard"
	"topicgate/adapters/rocketmq/internal/wire"
	"topicgate/gateway"
	"topicgate/gateway/audit"
	"topicgate/gateway/auth"
	"topicgate/gateway/catalog"
	"topicgate/gateway/governor"
	"topicgate/policies"
	"topicgate/quota"
)

const (
	testPatience = time.Minute
	password     = "a long enough password"
	advertised   = "gateway.example:9876"
)

var (
	operator   = &gateway.Caller{Principal: gateway.Principal{Name: "root", Method: gateway.LoginLocal, Admin: true}, Origin: gateway.OriginAPI}
	account    = wire.Account{Key: "gateway", Secret: "the gateway's secret"}
	testPolicy = sync.OnceValues(func() (*policies.Engine, error) {
		return policies.New(context.Background(), policies.Options{Instances: []policies.Instance{{Name: "events", Protocol: "rocketmq", Profile: "rocketmq"}}})
	})
)

func TestMain(m *testing.M) {
	// The fuzzing engine watches for signals.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for giveUp := time.Now().Add(testPatience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			tb.Fatal("timed out waiting until " + what)
		}
	}
}

// rig is a front with the real governor, policy and users, before doubles. It has the
// topics orders and secret, and the user alice, who may use orders and any group.
type rig struct {
	*testing.T
	front   *Front
	proxy   *proxyDouble
	brokers *brokersDouble
	rules   *governor.Governor
	quotas  quotatest.Governor
	users   *auth.Service
	roster  *quota.LocalRoster
	spec    governor.Spec
	options Options
	// certified is the login that every connection comes with.
	certified *gateway.Login
	address   string
}

func newRig(t *testing.T, setups ...func(*rig)) *rig {
	t.Helper()
	t.Parallel()
	logger := slog.New(slog.DiscardHandler)
	r, auditor := &rig{T: t, proxy: newProxyDouble(t), brokers: &brokersDouble{}, roster: quota.NewLocalRoster()}, audit.New(logger, nil)
	policy, err := testPolicy()
	must(t, err)
	state, err := catalog.Open(t.Context(), catalog.NewMemoryStore(), catalog.Options{Logger: logger})
	must(t, err)
	r.users, err = auth.New(auth.Options{Catalog: state, Policy: policy, Auditor: auditor, Logger: logger, Signatures: true})
	must(t, err)
	r.spec = governor.Spec{Name: "events", Protocol: "rocketmq", Profile: "rocketmq", Logins: gateway.LoginsGateway, ReconcileEvery: time.Hour, MaxStale: time.Hour}
	r.options = Options{
		Cluster: r.brokers, Signatures: r.users, Authenticator: r.users, Proxies: []string{r.proxy.address}, Account: account,
		MaxRequestBytes: 1 << 20, Logger: logger, Metrics: traffic.New(nil, "events"),
	}
	for _, setup := range setups {
		setup(r)
	}
	r.rules = governor.New(governor.Options{
		Spec: r.spec, Backend: r.brokers, Policy: policy, Catalog: state, Rates: quota.NewLocal(), Roster: r.roster, Auditor: auditor, Logger: logger,
	})
	r.quotas.Governor = r.rules
	r.options.Governor, r.options.Logins = &r.quotas, r.spec.Logins
	r.options.Guard = guard.New(guard.Options{Instance: "events", Governor: r.rules, Auditor: auditor, Cluster: r.brokers})
	r.front = New(r.options)

	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.address = socket.Addr().String()
	var running sync.WaitGroup
	running.Go(func() { r.rules.Run(t.Context()) })
	running.Go(func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			running.Go(func() { _ = r.front.Serve(conn, nil, gateway.Client{Address: "127.0.0.1"}, advertised, r.certified) })
		}
	})
	t.Cleanup(func() {
		socket.Close()
		r.front.Shutdown(t.Context())
		running.Wait()
		equal(t, "members that are still counted", r.counted(), [2]int64{})
	})
	eventually(t, "the instance runs", func() bool { return r.rules.State().Status == gateway.StatusRunning })
	r.create("orders", gateway.MessageNormal)
	r.create("secret", gateway.MessageNormal)
	if r.spec.Logins == gateway.LoginsGateway {
		_, err = r.users.CreateUser(t.Context(), operator, "alice", gateway.UserChange{Password: new(password)})
		must(t, err)
		r.grant(reading("orders"), writing("orders"), inGroup("*"))
	}
	return r
}

func reading(topic string) gateway.Access { return gateway.OpRead.On(gateway.ResourceTopic, topic) }
func writing(topic string) gateway.Access { return gateway.OpWrite.On(gateway.ResourceTopic, topic) }
func inGroup(group string) gateway.Access { return gateway.OpRead.On(gateway.ResourceGroup, group) }

func (r *rig) create(name, kind string) {
	r.Helper()
	_, err := r.rules.CreateTopic(r.Context(), operator, gateway.CreateRequest{Name: name, Shape: gateway.Shape{MessageType: &kind}})
	must(r, err)
}

func (r *rig) grant(rights ...gateway.Access) {
	r.Helper()
	var entries []gateway.ACL
	for _, right := range rights {
		entries = append(entries, gateway.ACL{
			Principal: "User:alice", Effect: gateway.Allow, Operation: right.Operation, Resource: right.Resource.Type, Name: right.Resource.Name,
		})
	}
	_, err := r.rules.AddACLs(r.Context(), operator, entries)
	must(r, err)
}

func (r *rig) revoke(right gateway.Access) {
	r.Helper()
	removed, err := r.rules.RemoveACLs(r.Context(), operator, func(entry gateway.ACL) bool { return entry.Operation.On(entry.Resource, entry.Name) == right })
	must(r, err)
	equal(r, "entries removed", len(removed), 1)
}

// counted returns the producers and the consumers.
func (r *rig) counted() [2]int64 {
	return [2]int64{r.roster.Count(gateway.RoleProducer).Instance, r.roster.Count(gateway.RoleConsumer).Instance}
}

// rawCodec has gRPC carry a *message as it is.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(from any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*from.(*message))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, into any) error {
	*into.(*message) = data.Materialize()
	return nil
}

// only returns a header's value, or nothing if it has several.
func only(headers metadata.MD, name string) string {
	if values := headers[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

// client calls the front as alice, unless its headers are changed.
type client struct {
	*rig
	*grpc.ClientConn
	headers metadata.MD
}

func authorization(key, secret, date string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(date))
	return fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%x", key, mac.Sum(nil))
}

func (r *rig) client(id string) *client {
	conn, err := grpc.NewClient("passthrough:///"+r.address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	must(r, err)
	r.Cleanup(func() { conn.Close() })
	date := time.Now().UTC().Format(dateFormat)
	return &client{r, conn, metadata.Pairs(headerClientID, id, headerDate, date, headerAuthorization, authorization("alice", password, date))}
}

// exchange is an open call.
type exchange struct {
	*testing.T
	grpc.ClientStream
}

func (c *client) open(method string, requests ...message) exchange {
	c.Helper()
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(c.Context(), c.headers), testPatience)
	c.Cleanup(cancel)
	stream, err := c.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, servicePath+method)
	must(c, err)
	for _, request := range requests {
		_ = stream.SendMsg(&request) // a failure is told by RecvMsg
	}
	return exchange{c.T, stream}
}

func (e exchange) next() (response message) {
	e.Helper()
	must(e, e.RecvMsg(&response))
	return response
}

// end returns how the call ends, once it has no more responses.
func (e exchange) end() error {
	for {
		if err := e.RecvMsg(new(message)); err != nil {
			return err
		}
	}
}

// want fails unless the next response has the status, and no address of the backend.
func (e exchange) want(code int32, part string) message {
	e.Helper()
	response := e.next()
	if got := response.get(responseStatus); got.int32(statusCode) != code || !strings.Contains(got.text(statusMessage), part) {
		e.Fatalf("got status %d %q, want %d with %q", got.int32(statusCode), got.text(statusMessage), code, part)
	}
	wantNoBackend(e.T, response)
	return response
}

func wantNoBackend(t *testing.T, response message) {
	t.Helper()
	if strings.Contains(string(response), backendIP) || strings.Contains(string(response), backendDigits) {
		t.Fatalf("a response has the backend's address: %q", response)
	}
}

func about(topic string) message { return message{}.add(1, named(topic)) }

func inGroupOn(group, topic string) message { return about(group).add(2, named(topic)) }

func sending(topic string, system message) message {
	return message{}.add(sendMessages, about(topic).add(messageSystem, system.addText(systemID, "id")).addText(4, "body"))
}

func receiving(group, topic string) message { return about(group).add(receiveQueue, about(topic)) }
