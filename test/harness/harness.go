// Package harness gives end-to-end tests real brokers, gateway processes and Kafka clients.
//
// A suite calls Main from its TestMain. Whatever needs more than Go skips the test
// under -short, and otherwise fails it when a tool is missing.
package harness

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, since a passing test never uses it up.
const Patience = 2 * time.Minute

// startPatience is for a JVM that starts while two suites keep every core busy.
const startPatience = 3 * Patience

// suite is what outlives single tests.
var suite struct {
	dir, workDir string

	mu       sync.Mutex
	cleanups []func()
}

// Main runs the tests, stops what they shared, and exits.
func Main(m *testing.M) {
	var err error
	if suite.workDir, err = os.Getwd(); err == nil {
		suite.dir, err = os.MkdirTemp("", "topicgate-test-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "set up the harness:", err)
		os.Exit(1)
	}
	status := m.Run()
	for _, cleanup := range suite.cleanups {
		cleanup()
	}
	_ = os.RemoveAll(suite.dir)
	os.Exit(status)
}

func afterSuite(cleanup func()) {
	suite.mu.Lock()
	defer suite.mu.Unlock()
	suite.cleanups = append(suite.cleanups, cleanup)
}

// suiteDir returns a new folder that lasts as long as the suite.
func suiteDir(name string) (string, error) {
	if suite.dir == "" {
		return "", fmt.Errorf("make a folder for %s: TestMain must call harness.Main", name)
	}
	return os.MkdirTemp(suite.dir, name+"-")
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs real brokers and clients")
	}
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls until the condition returns nil, and fails the test with its last error after Patience.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	Check(t, poll(condition))
}

// Unless returns that error if the condition does not hold, for Eventually.
func Unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func poll(condition func() error) error { return pollFor(Patience, condition) }

func pollFor(patience time.Duration, condition func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := condition()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		time.Sleep(pause)
	}
}

// Unique returns the prefix with a random ending, for a topic or group on a shared cluster.
func Unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
