// Package e2e_test drives the built binary against real brokers and a real Redis, with no logins.
//
// Most tests share one cluster and run in parallel, each on topics and gateways of its own.
// Those that count all topics or change the brokers are not parallel, and so run first and alone.
package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"topicgate/test/harness"
)

var brokerIDs = []int32{1001, 1002, 1003}

var sharedCluster = harness.SharedKafka(harness.KafkaOptions{IDs: []int{1001, 1002, 1003}})

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than a small machine has cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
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

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// together runs a subtest in parallel with its siblings.
func together(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
