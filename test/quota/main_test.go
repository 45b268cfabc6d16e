// Package quota_test shows that quotas hold over replicas of the built binary, with a real Kafka
// and real Redis servers, and what happens when those fail. Each protocol's own way to refuse and
// to slow a client is in test/contract.
package quota_test

import (
	"flag"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"topicgate/test/harness"
)

var sharedKafka = harness.SharedKafka(harness.KafkaOptions{})

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than a small machine has cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

var check = harness.Check

// differs is for harness.Eventually.
func differs[T any](what string, got, want T) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	check(t, differs(what, got, want))
}

// contains ignores how the columns of a table are padded.
func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
