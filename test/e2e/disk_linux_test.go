package e2e_test

import (
	"errors"
	"testing"

	"topicgate/gateway"
	"topicgate/gateway/admin/api"
	"topicgate/test/harness"
)

func TestAFullDiskUnderTheEmbeddedStoreRefusesOnlyChanges(t *testing.T) {
	t.Parallel()
	brokers := sharedCluster(t)
	s := setup{kafka: brokers}.start(t)
	topic, refused := s.newTopic(t, 1, 1), harness.Unique("refused")
	free := s.FillDisk()
	err := s.create(t, refused, counts(1, 1))
	if refusal, ok := errors.AsType[*api.Problem](err); !ok || refusal.Cause != gateway.CauseStoreUnavailable || !refusal.Retriable {
		t.Fatalf("a creation got %v", err)
	}
	check(t, s.dialLeader(t, topic).produce(t, topic, 0))

	free()
	harness.Eventually(t, func() error { return s.create(t, refused, counts(1, 1)) })
	s.Kill()
	s.Start()
	for _, name := range []string{topic, refused} {
		described, err := s.api.DescribeTopic(patient(t), instance, name)
		check(t, err)
		equal(t, "origin", described.Origin, gateway.TopicManual)
	}
}
