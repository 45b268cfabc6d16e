// Package managed runs a real Apache Pulsar standalone on loopback, for development, tests and rehearsals.
package managed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"topicgate/adapters/internal/jvm"
)

// DefaultVersion is the Pulsar release that runs when none is named.
const DefaultVersion = "4.2.4"

// Offsets from Options.Port.
const (
	adminPort = 1 + iota
	bookiePort
	portCount
)

// Options describes a broker. Only Dir is required.
type Options struct {
	// Dir holds the broker's data, settings and log.
	Dir string
	// Port takes clients; the next two are the admin API's and the storage's. Zero picks free ports once and remembers them in Dir.
	Port int
	// Version is a Pulsar release from 4.2 on.
	Version string
	Logger  *slog.Logger

	// Properties add to and override the broker's settings.
	Properties map[string]string
	// JVMFlags follow the default flags, and so override them.
	JVMFlags []string
}

// Broker is a Pulsar standalone. It runs once: to start it again, call New again.
type Broker struct {
	jvm.Runner
	options Options
	jvm     *jvm.Broker
}

// New settles the broker's ports and locks its folder, until Run returns or Close is called.
func New(options Options) (*Broker, error) {
	options.Version = cmp.Or(options.Version, DefaultVersion)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	err := checkVersion(options.Version)
	if err != nil {
		return nil, fmt.Errorf("prepare managed Pulsar: %w", err)
	}
	b := &Broker{options: options}
	b.jvm, err = jvm.NewBroker(jvm.Recipe{
		Name: "Pulsar", Version: options.Version, Logger: options.Logger,
		Dir: options.Dir, Files: []string{settingsFile, loggingFile, dataDir},
		Port: options.Port, Ports: portCount,
		Jars:    func(ctx context.Context) (string, error) { return Jars(ctx, options.Version, options.Logger) },
		Prepare: b.prepare,
	})
	if err != nil {
		return nil, err
	}
	b.Runner = b.jvm
	return b, nil
}

// Address is where clients reach the broker, as HOST:PORT. It is the same after a restart.
func (b *Broker) Address() string { return jvm.Loopback(b.jvm.Port()) }

// AdminURL is the root of the broker's admin API.
func (b *Broker) AdminURL() string { return "http://" + jvm.Loopback(b.jvm.Port()+adminPort) }

func (b *Broker) prepare(_ context.Context, java, jars string) (jvm.Command, error) {
	flags := []string{
		"-Xmx1g", "-XX:MaxDirectMemorySize=1g", "-XX:+ExitOnOutOfMemoryError", "-Djava.awt.headless=true",
		"-Dlog4j2.configurationFile=" + loggingFile, "-cp", filepath.Join(jars, "*"),
	}
	args := []string{
		"org.apache.pulsar.PulsarStandaloneStarter", "--config", settingsFile, "--no-functions-worker", "--no-stream-storage",
		"--advertised-address", "127.0.0.1", "--bookkeeper-port", strconv.Itoa(b.jvm.Port() + bookiePort),
		// Relative, because the absolute path would have to be a valid URL.
		"--metadata-url", "rocksdb:" + dataDir + "/metadata", "--bookkeeper-dir", dataDir + "/bookkeeper",
	}
	return jvm.Command{
		Path: java, Args: slices.Concat(RequiredJVMFlags(), flags, b.options.JVMFlags, args),
		Dir: b.jvm.Path("."), Log: b.jvm.Path("broker.log"), Probe: b.probe,
	}, b.writeSettings()
}

// probe asks for the default namespace too, since the ports open before it exists.
func (b *Broker) probe(ctx context.Context) error {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, path := range []string{"/admin/v2/brokers/ready", "/admin/v2/namespaces/public/default"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.AdminURL()+path, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("get %s: %s", path, response.Status)
		}
	}
	return nil
}
