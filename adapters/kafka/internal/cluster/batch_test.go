package cluster

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
)

var _ gateway.BatchReporter = (*Cluster)(nil)

func TestABatchHasAnOutcomeForEachTopic(t *testing.T) {
	brokers, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.DefaultNumPartitions(5), kfake.SeedTopics(1, "taken"))
	if err != nil {
		t.Fatal(err)
	}
	defer brokers.Close()
	var requests atomic.Int64
	brokers.ControlKey(kmsg.CreateTopics.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	c, err := New(Options{Addresses: brokers.ListenAddrs(), OnMetadata: func(context.Context, *kmsg.MetadataResponse) {}})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	topics := []gateway.BackendTopic{
		{Name: "defaults"},
		{Name: "taken"},
		{Name: "defaults"},
		{Name: "empty", Shape: gateway.Shape{Partitions: new(int64(0))}},
		{Name: "wide", Shape: gateway.Shape{Replicas: new(int64(4))}},
	}
	want := []error{nil, gateway.ErrExists, gateway.ErrRejected, gateway.ErrRejected, gateway.ErrRejected}
	for i := range 3 {
		topics = append(topics, gateway.BackendTopic{Name: "large-" + strconv.Itoa(i), Shape: gateway.Shape{Partitions: new(int64(maxBatchRecords/2 - 100))}})
		want = append(want, nil)
	}
	for i, err := range c.CreateTopics(t.Context(), topics) {
		if !errors.Is(err, want[i]) {
			t.Errorf("topic %d, %s: got %v, want %v", i, topics[i].Name, err, want[i])
		}
	}
	if partitions, err := c.Partitions(t.Context(), "defaults"); len(partitions) != 5 || requests.Load() != 2 {
		t.Errorf("got %d partitions (error: %v) after %d requests", len(partitions), err, requests.Load())
	}
}

func TestAnAnswerIsReportedOnlyWithItsIdAndSettings(t *testing.T) {
	answer := kmsg.CreateTopicsResponseTopic{Topic: "new", TopicID: [16]byte{1}, NumPartitions: 2, ReplicationFactor: 3, Configs: []kmsg.CreateTopicsResponseTopicConfig{
		{Name: storageSetting, Value: new("true"), Source: int8(kmsg.ConfigSourceDefaultConfig)},
		{Name: "segment.ms", Value: new("7200000"), Source: int8(kmsg.ConfigSourceDynamicTopicConfig)},
		{Name: "flush.ms", Value: new("1"), Source: int8(kmsg.ConfigSourceDefaultConfig)},
	}}
	want := gateway.Shape{Partitions: new(int64(2)), Replicas: new(int64(3)), Storage: new(gateway.StorageTiered), Configs: map[string]string{"segment.ms": "7200000"}}
	if got := gateway.Value(reported(&answer)); got.Name != "new" || got.ID != "AQAAAAAAAAAAAAAAAAAAAA" || !got.Shape.Equal(want) {
		t.Errorf("got %+v", got)
	}
	failed, old, hidden := answer, answer, answer
	failed.ErrorCode, old.TopicID, hidden.Configs = kerr.TopicAlreadyExists.Code, [16]byte{}, nil
	for name, lacking := range map[string]*kmsg.CreateTopicsResponseTopic{"failed": &failed, "old": &old, "hidden": &hidden} {
		if got := reported(lacking); got != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnotherProtocolsSettingIsRefused(t *testing.T) {
	for _, shape := range []gateway.Shape{{MessageType: new(gateway.MessageNormal)}, {Isolation: new(true)}} {
		if _, err := new(Cluster).Normalize(shape); err == nil {
			t.Errorf("%+v passed", shape)
		}
	}
}
