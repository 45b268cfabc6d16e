// Package console_test uses the console in headless Chromium, through the built binary, against real brokers and a real Redis.
//
// TOPICGATE_CHROMIUM names the browser, if it is not chromium on PATH. With TOPICGATE_SCREENSHOTS
// set to a folder, the pages on the way are saved there, in light, in dark and narrow.
package console_test

import (
	"flag"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"

	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

const (
	password = "correct-horse"
	// hostile breaks out of an element, an attribute and a spreadsheet's cell.
	hostile = `=1+1"'></textarea><img src=x onerror=alert(1)>`
)

var sharedKafka = harness.SharedKafka(harness.KafkaOptions{})

func TestMain(m *testing.M) {
	// The tests mostly wait for their brokers, so more of them fit than a small machine has cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

// site is a gateway's config, for one replica or several.
type site struct {
	redis string
	// instance holds the keys of the one instance, but for its name and listener.
	name, instance string
	login          bool
}

func newSite(t *testing.T, name, instance string) *site {
	t.Helper()
	if testing.Short() {
		t.Skip("needs real brokers and Chromium")
	}
	return &site{redis: redistest.New(t).URL(), name: name, instance: instance}
}

// start also returns the instance's address.
func (s *site) start(t *testing.T) (*harness.Gateway, string) {
	t.Helper()
	address := harness.Address(harness.Ports(t, 40))
	return harness.StartGateway(t, fmt.Sprintf(`admin: {listen: "{{admin}}", login: %t, breakGlass: {user: rescue, password: %s-and-more}}
state: {redis: %q, dir: state}
instances:
  - {name: %s, listen: %q, %s}
`, s.login, password, s.redis, s.name, address, s.instance)), address
}

func kafkaBackend(t *testing.T) string {
	return fmt.Sprintf("backend: {addresses: [%q]}", strings.Join(sharedKafka(t).Addresses(), ""))
}

var check = harness.Check

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
