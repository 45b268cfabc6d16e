// Package policy_test shows how a policy is rolled out, logged and explained, through the built binary
// with a real Kafka and a real Redis. Observe mode on each protocol is in test/contract.
package policy_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"topicgate/gateway"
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

// lacks ignores how the columns of a table are padded.
func lacks(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

func isNot(err, want error) error {
	return harness.Unless(errors.Is(err, want), "got %v, want %v", err, want)
}

func wantRules(t *testing.T, findings []gateway.Finding, want ...string) {
	t.Helper()
	if !slices.EqualFunc(findings, want, func(f gateway.Finding, rule string) bool { return f.Rule == rule }) {
		t.Errorf("got %+v, want the rules %q", findings, want)
	}
}
