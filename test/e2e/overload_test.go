package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/test/harness"
)

const largeRecord = 900 << 10

func fetchRequest(topic string, maxBytes int32) *kmsg.FetchRequest {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = maxBytes
	request.Version, request.MaxBytes = 11, maxBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

// writeAndReadLarge needs a large buffer in each direction.
func (r *raw) writeAndReadLarge(t *testing.T, topic string) {
	t.Helper()
	written := ask[*kmsg.ProduceResponse](t, r, produceRequest(-1, topic, 0, make([]byte, largeRecord)))
	check(t, kerr.ErrorForCode(written.Topics[0].Partitions[0].ErrorCode))
	read := ask[*kmsg.FetchResponse](t, r, fetchRequest(topic, 1))
	if size := len(read.Topics[0].Partitions[0].RecordBatches); size < largeRecord {
		t.Fatalf("a fetch brought %d bytes", size)
	}
}

func TestOverloadStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	s := setup{kafka: sharedCluster(t)}.start(t)
	topic := s.newTopic(t, 1, 1)
	healthy := s.dialLeader(t, topic)
	for range 12 {
		healthy.writeAndReadLarge(t, topic)
	}
	for _, crowd := range []struct {
		size int
		sent []byte
	}{{1000, harness.BegunFrame(100 << 20)}, {30, new(raw).frame(fetchRequest(topic, 50<<20))}} { // writers that stall, and consumers that never read
		s.Overload(t, harness.Crowd{Size: crowd.size, Join: func() net.Conn {
			conn := dial(t, healthy.RemoteAddr().String())
			_, err := conn.Write(crowd.sent)
			check(t, err)
			return conn
		}}, func() { healthy.writeAndReadLarge(t, topic) })
	}
}

func TestConnectionsPastTheCapAreRefused(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"connections", "connectionsPerAddress"} {
		s := setup{kafka: sharedCluster(t), process: "{" + key + ": 1}"}.start(t)
		first, versions := dial(t, s.address), &kmsg.ApiVersionsRequest{}
		ask[kmsg.Response](t, first, versions)
		if tryExchange(s.address, versions) == nil {
			t.Fatalf("%s: a second connection was served", key)
		}
		if line := s.WaitForLog("connection closed", "overload"); !regexp.MustCompile(`process\.` + key + `\b`).MatchString(string(line)) {
			t.Errorf("%s is not named in %s", key, line)
		}
		first.Close()
		harness.Eventually(t, func() error { return tryExchange(s.address, versions) })
		s.Kill()
	}
}

func TestStoppingFailsReadinessBeforeItCloses(t *testing.T) {
	t.Parallel()
	s := setup{kafka: sharedCluster(t), process: "{shutdownDelay: 5m}"}.start(t)
	topic := s.newTopic(t, 1, 1)
	s.Signal(syscall.SIGTERM)
	s.WaitForLog(`"stopping"`)
	response, err := http.Get(s.URL + "/readyz")
	check(t, err)
	defer response.Body.Close()
	reason, err := io.ReadAll(response.Body)
	check(t, err)
	equal(t, "readiness", fmt.Sprint(response.StatusCode, " ", string(reason)), "503 not ready: the gateway is stopping\n")
	check(t, s.dialLeader(t, topic).produce(t, topic, 0))
	s.Kill()
}
