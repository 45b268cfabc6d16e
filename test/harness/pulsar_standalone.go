package harness

import (
	"context"
	"log/slog"
	"maps"
	"testing"
	"time"

	"topicgate/adapters/pulsar/managed"
)

// StandaloneOptions describes a Pulsar standalone.
type StandaloneOptions struct {
	// FullSpeed gives the JVM its usual collector and compiler, for benchmarks.
	FullSpeed bool
	// Port, unless 0, fixes the port for clients.
	Port int
	// Properties add to and override its settings.
	Properties map[string]string
}

// StartStandalone starts Pulsar for one test, in one JVM where a cluster takes four. It asks for no
// logins, and its own auto-create is on. The address is HOST:PORT.
func StartStandalone(t testing.TB, options StandaloneOptions) (address string, admin PulsarAdmin) {
	t.Helper()
	broker := RunStandalone(t, options)
	return broker.Address(), PulsarAdmin{URL: broker.AdminURL()}
}

// RunStandalone is StartStandalone for a test that kills the broker, which then starts again by itself.
func RunStandalone(t testing.TB, options StandaloneOptions) *managed.Broker {
	t.Helper()
	skipIfShort(t)
	port, release, err := reserveAround(options.Port, 0, 3)
	Check(t, err)
	t.Cleanup(release)
	settings := managed.Options{
		Dir: t.TempDir(), Port: port, Logger: slog.New(slog.DiscardHandler),
		Properties: map[string]string{"allowAutoTopicCreation": "true", "numHttpServerThreads": "32"},
	}
	maps.Copy(settings.Properties, options.Properties)
	if !options.FullSpeed {
		settings.JVMFlags = quickJVM
	}
	broker, err := managed.New(settings)
	Check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	var ended error
	go func() {
		defer close(done)
		ended = broker.Run(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		broker.Kill()
		<-done
	})
	select {
	case <-broker.Ready():
	case <-done:
		t.Fatal(ended)
	case <-time.After(10 * time.Minute): // the first start fetches the jars
		t.Fatal("start Pulsar: not ready after 10 minutes")
	}
	return broker
}
