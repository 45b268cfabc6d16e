package harness

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"topicgate/adapters/pulsar/managed"
)

// pulsarPeer finds the other end of a connection in the log of the Go, the Java and the C++ client.
var pulsarPeer = regexp.MustCompile(`(?:remote_addr=pulsar(?:\+ssl)?://| R:[^/ ]*/|:\d+ -> )([^\s\]"]+:\d+)`)

// WantPulsarPeer fails the test unless a client's log shows connections to its service URLs, and to nothing else.
func WantPulsarPeer(t testing.TB, clientLog string, serviceURLs ...string) {
	t.Helper()
	var peers, wanted []string
	for _, match := range pulsarPeer.FindAllStringSubmatch(clientLog, -1) {
		peers = append(peers, match[1])
	}
	for _, url := range serviceURLs {
		_, addresses, _ := strings.Cut(url, "://")
		wanted = append(wanted, strings.Split(addresses, ",")...)
	}
	if len(peers) == 0 || slices.ContainsFunc(peers, func(peer string) bool { return !slices.Contains(wanted, peer) }) {
		t.Errorf("the client connected to %s, want only %s", distinct(peers), wanted)
	}
}

// NewPulsarClient returns a Go client that lasts as long as the test, and must connect to its URL alone.
func NewPulsarClient(t testing.TB, options pulsar.ClientOptions) pulsar.Client {
	t.Helper()
	var lines buffer
	options.Logger = log.NewLoggerWithSlog(slog.New(slog.NewTextHandler(&lines, nil)))
	options.MetricsRegisterer = prometheus.NewRegistry()
	if options.OperationTimeout == 0 {
		options.OperationTimeout, options.ConnectionTimeout = Patience, Patience
	}
	client, err := pulsar.NewClient(options)
	Check(t, err)
	t.Cleanup(func() {
		client.Close()
		WantPulsarPeer(t, lines.String(), options.URL)
		if t.Failed() {
			t.Logf("Go client of %s:\n%s", options.URL, lastLines(lines.String(), 25))
		}
	})
	return client
}

// CompilePulsarJava compiles a folder of sources against Pulsar's Java client, with warnings as errors.
func CompilePulsarJava(t testing.TB, mainClass, folder string) *JavaProgram {
	t.Helper()
	skipIfShort(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	lib, err := managed.ClientJars(ctx, managed.DefaultVersion, slog.Default())
	Check(t, err)
	dir, err := suiteDir("java")
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(dir, "log4j2.properties"), []byte(pulsarLogging), 0o600))
	sources, err := filepath.Glob(filepath.Join(folder, "*.java"))
	Check(t, err)
	program := &JavaProgram{class: mainClass, dir: dir, classPath: dir + string(os.PathListSeparator) + filepath.Join(lib, "*")}
	flags := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all", "-Werror", "-cp", program.classPath, "-d", dir}
	MustRun(t, exec.Command(javaTool("javac"), append(flags, sources...)...))
	return program
}

// Python returns a call of the interpreter that has the packages of test/requirements.txt, and installs them on first use.
func Python(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	skipIfShort(t)
	root := strings.TrimSpace(MustRun(t, exec.Command("go", "list", "-m", "-f", "{{.Dir}}")))
	venv := strings.TrimSpace(MustRun(t, exec.Command(filepath.Join(root, "test", "venv"))))
	return exec.Command(filepath.Join(venv, "bin", "python"), append([]string{"-B"}, args...)...)
}
