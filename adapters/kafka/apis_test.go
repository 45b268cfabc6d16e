package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/kafka/internal/kafkatest"
	"topicgate/adapters/kafka/internal/wire"
	"topicgate/gateway"
)

// openRows are forwarded for anybody: they name no resource, or their response is filtered.
var openRows = []kmsg.Key{
	kmsg.Metadata, kmsg.DescribeCluster, kmsg.ListGroups, kmsg.ListTransactions, kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry,
}

func TestEveryRowRefusesAnOutsiderAtEveryVersion(t *testing.T) {
	for name, setup := range map[string]func(*rig){"by a custom rule": func(*rig) {}, "for lack of entries": withGatewayLogins} {
		t.Run(name, func(t *testing.T) {
			r, broker := stubbedRig(t, nil, setup)
			c := dialPort(t, r.port)
			if name == "by a custom rule" {
				c.id = "outsider"
			} else {
				c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: gateway.MechanismPlain})
				c.call(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00eve\x00password")})
			}
			for _, request := range r.everyRequest() {
				key := kmsg.Key(request.Key())
				if r.apis[request.Key()].beforeLogin {
					continue
				}
				if paged, ok := request.(*kmsg.DescribeTopicPartitionsRequest); ok {
					paged.Cursor = nil // a broker skips the topics before it
				}
				response, refused := c.call(request), false
				kafkatest.Walk(reflect.ValueOf(response), func(_ reflect.Value, name string, field reflect.Value) {
					refused = refused || name == "ErrorCode" && field.Int() > 0
				})
				// Before v3, this one response has no place for an error.
				mute := key == kmsg.DescribeLogDirs && request.GetVersion() < 3
				if forwarded := broker.received[key].Swap(0) > 0; !slices.Contains(openRows, key) && (forwarded || !refused && !mute) {
					t.Errorf("%s v%d: forwarded is %t, and the response is %+v", key.Name(), request.GetVersion(), forwarded, response)
				}
			}
		})
	}
}

func TestANewerBackendIsCappedToTheTable(t *testing.T) {
	r, _ := stubbedRig(t, func(request kmsg.Request) kmsg.Response {
		if request.Key() != kmsg.ApiVersions.Int16() {
			return nil
		}
		return &kmsg.ApiVersionsResponse{
			ApiKeys: append(everyAPI(3), kmsg.ApiVersionsResponseApiKey{ApiKey: 999}),
			FinalizedFeatures: []kmsg.ApiVersionsResponseFinalizedFeature{
				{Name: "transaction.version", MinVersionLevel: 9, MaxVersionLevel: 9}, {Name: "streams.version", MinVersionLevel: 1, MaxVersionLevel: 1},
			},
			SupportedFeatures: []kmsg.ApiVersionsResponseSupportedFeature{{Name: "group.version", MaxVersion: 9}},
		}
	})
	c := dialPort(t, r.port)
	retry := c.call(&kmsg.ApiVersionsRequest{Version: 99}).(*kmsg.ApiVersionsResponse)
	if retry.ErrorCode != kerr.UnsupportedVersion.Code || len(retry.ApiKeys) != 1 || retry.Version != 0 {
		t.Fatalf("a client that is too new got %+v", retry)
	}
	offered := c.call(&kmsg.ApiVersionsRequest{Version: retry.ApiKeys[0].MaxVersion}).(*kmsg.ApiVersionsResponse)
	if len(offered.ApiKeys) != len(r.apis) {
		t.Errorf("%d keys are offered, and the table has %d", len(offered.ApiKeys), len(r.apis))
	}
	for _, offer := range offered.ApiKeys {
		if row := r.apis[offer.ApiKey]; row == nil || offer.MaxVersion != row.max || row.max > row.key.Request().MaxVersion() {
			t.Errorf("%+v is offered, which the table or kmsg does not cover", offer)
		}
	}
	if final, supported := offered.FinalizedFeatures, offered.SupportedFeatures; len(final) != 1 || final[0].MaxVersionLevel != 2 ||
		final[0].MinVersionLevel != 2 || len(supported) != 1 || supported[0].MaxVersion != 1 {
		t.Errorf("the features are %+v and %+v", final, supported)
	}
}

// Responses with a broker's address are found by their fields, so one that a newer kmsg or table brings fails here.
func TestNoResponseNamesABrokersAddress(t *testing.T) {
	const inside = "127.0.0.1"
	var brokerPort int64
	withAddresses := func(request kmsg.Request) kmsg.Response {
		response := request.ResponseKind()
		oneOfEach().Fill(response)
		kafkatest.Walk(reflect.ValueOf(response), func(parent reflect.Value, name string, field reflect.Value) {
			switch {
			case name == "ErrorCode":
				field.SetInt(0)
			case name == "NodeID":
				field.SetInt(1)
			case strings.HasSuffix(name, "Host") && parent.FieldByName("Port").IsValid():
				field.SetString(inside)
				parent.FieldByName("Port").Set(reflect.ValueOf(brokerPort).Convert(parent.FieldByName("Port").Type()))
			}
		})
		return response
	}
	names := func(response kmsg.Response, host string) bool {
		return bytes.Contains(response.AppendTo(nil), []byte(host))
	}
	broker := newStub(t, func(request kmsg.Request) kmsg.Response {
		if response := withAddresses(request); request.Key() != kmsg.Metadata.Int16() && names(response, inside) {
			return response
		}
		return nil
	})
	brokerPort = int64(broker.address.Port)
	r := newRig(t, broker.address.String(), func(r *rig) { r.brokers.endpoints[0].PublicHost = "gateway.example" })
	c, rewritten := dialPort(t, r.port), map[int16]bool{}
	for _, request := range r.everyRequest() {
		if !names(withAddresses(request), inside) {
			continue
		}
		kafkatest.Walk(reflect.ValueOf(request), func(_ reflect.Value, name string, field reflect.Value) {
			if name == "CoordinatorType" || name == "SessionEpoch" || name == "ShareSessionEpoch" {
				field.SetZero()
			}
		})
		requests := []kmsg.Request{request}
		if request.Key() == kmsg.Fetch.Int16() { // a consumer's is relayed, and takes another way back
			plain := fetchFrom("payments")
			plain.Version, plain.Topics = request.GetVersion(), nil
			requests = append(requests, plain)
		}
		for _, request := range requests {
			if response := c.call(request); names(response, inside) || !names(response, "gateway.example") {
				t.Errorf("%T v%d: got %+v", request, request.GetVersion(), response)
			}
		}
		rewritten[request.Key()] = true
	}
	if len(rewritten) < 7 {
		t.Errorf("only the keys %v were found to carry addresses", rewritten)
	}
}

func FuzzRequest(f *testing.F) {
	r, _ := stubbedRig(f, nil)
	for _, request := range r.everyRequest() {
		if request.GetVersion()%4 == 0 || request.GetVersion() == r.apis[request.Key()].max {
			f.Add(wire.EncodeRequest(request, 0, []string{"test", "outsider"}[request.GetVersion()%2])[4:])
		}
	}
	// The gateway answers this itself, once it is done with what came before.
	last := wire.EncodeRequest(&kmsg.ApiVersionsRequest{Version: 99}, 0, "test")
	f.Fuzz(func(t *testing.T, request []byte) {
		mark := []byte{0, 0, 0, 1}
		if len(request) >= 8 {
			mark = binary.BigEndian.AppendUint32(nil, ^binary.BigEndian.Uint32(request[4:]))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c := dialPort(t, r.port)
		_ = c.conn.SetLinger(0)
		_, err := c.conn.Write(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request, last[:8], mark, last[12:]))
		for frame := make([]byte, 8); err == nil && !bytes.Equal(frame[4:8], mark); {
			frame, err = readFrame(c.conn, nil)
		}
		runtime.ReadMemStats(&after)
		// Each byte can be an entry that takes a decision.
		if spent := after.TotalAlloc - before.TotalAlloc; spent > uint64(16<<20+len(request)<<18) {
			t.Errorf("%d bytes cost %d", len(request), spent)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) || r.closed(ending.Panic) > 0 {
			t.Fatalf("the request hung, or caused a panic: %v", err)
		}
	})
}
