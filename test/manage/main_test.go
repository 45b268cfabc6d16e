// Package manage_test follows an operator through the commands and the admin API: replicas
// of the built binary, with real Kafka brokers and a real Redis.
package manage_test

import (
	"flag"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"topicgate/test/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

func TestManage(t *testing.T) {
	s := startSite(t)
	for name, journey := range map[string]func(*operator){
		"everyday-commands": everydayCommands,
		"update":            update,
		"tags":              tagsAndSearch,
		"permissions":       permissions,
		"live":              groupsAndClients,
		"instance":          instanceSettings,
		"terminal":          onATerminal,
		"retries":           safeRetries,
		"editors":           twoEditors,
		"document":          everyReadIsAsDocumented,
		"bad-rows":          importWithBadRows,
		"saved-files":       importAsPeopleSave,
		"crash":             importAfterACrash,
		"export":            exportImportsUnchanged,
		"plan":              planAndApply,
		"migrate":           migrate,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			journey(s.newOperator(t))
		})
	}
}

var check = harness.Check

// differs is for harness.Eventually.
func differs[T any](what string, got, want T) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if err := differs(what, got, want); err != nil {
		t.Error(err)
	}
}

// contains takes any run of spaces for one, so that tests need not count a table's padding.
func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	squeezed := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' }), " ")
	for _, part := range parts {
		if !strings.Contains(squeezed, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
