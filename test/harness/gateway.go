package harness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const adminPlaceholder = "{{admin}}"

// Gateway is a `topicgate serve` process. It is stopped when the test ends, and must then exit with 0.
type Gateway struct {
	// Process is the latest run. Its output starts afresh at each Start.
	*Process
	// Dir is the working folder, and holds the config file.
	Dir string
	// URL and HTTP reach the admin API. Change them before Start if it has TLS or a login.
	URL  string
	HTTP *http.Client
	// Env adds NAME=VALUE pairs for the gateway and its commands.
	Env []string

	t     testing.TB
	admin string
	ended bool // by the test, so not by a crash
}

// StartGateway is NewGateway, then Start.
func StartGateway(t testing.TB, config string) *Gateway {
	t.Helper()
	g := NewGateway(t, config)
	g.Start()
	return g
}

// NewGateway prepares a gateway's folder and config; see SetConfig.
func NewGateway(t testing.TB, config string) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Dir: t.TempDir(), admin: Address(Ports(t, 1))}
	g.URL = "http://" + g.admin
	g.HTTP = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	g.SetConfig(config)
	return g
}

// SetConfig writes the config file. {{admin}} in it stands for the admin API's address;
// a config without that gets an admin section at its end.
func (g *Gateway) SetConfig(config string) {
	g.t.Helper()
	if !strings.Contains(config, adminPlaceholder) {
		config += "\nadmin:\n  listen: " + adminPlaceholder + "\n"
	}
	g.WriteFile(filepath.Base(g.ConfigFile()), strings.ReplaceAll(config, adminPlaceholder, g.admin))
}

// ConfigFile returns the config file's path.
func (g *Gateway) ConfigFile() string { return filepath.Join(g.Dir, "topicgate.yaml") }

// WriteFile replaces a file under Dir in one step, and returns its path.
func (g *Gateway) WriteFile(name, text string) string {
	g.t.Helper()
	path, scratch := filepath.Join(g.Dir, name), filepath.Join(g.Dir, Unique(".new"))
	Check(g.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(g.t, os.WriteFile(scratch, []byte(text), 0o600))
	Check(g.t, os.Rename(scratch, path))
	return path
}

// Serve returns the gateway's own command line, for a start that is meant to fail.
func (g *Gateway) Serve() *exec.Cmd {
	g.t.Helper()
	return g.command("serve", "--config", g.ConfigFile())
}

// Start starts the gateway and waits until /readyz answers 200.
func (g *Gateway) Start() {
	g.t.Helper()
	g.Launch()
	Check(g.t, pollFor(startPatience, func() error {
		g.t.Helper()
		if !g.Running() {
			g.t.Fatalf("%s ended before it was ready", g.Process)
		}
		_, err := g.get("/readyz")
		return err
	}))
}

// Launch starts the gateway and does not wait.
func (g *Gateway) Launch() {
	g.t.Helper()
	process := Start(g.t, g.Serve())
	g.Process = process
	g.t.Cleanup(func() {
		if g.Process == process && !g.ended {
			g.Stop()
		}
	})
	g.ended = false
}

// Stop sends SIGTERM. The gateway must have been running, and must exit with 0.
func (g *Gateway) Stop() {
	g.t.Helper()
	if g.Running() {
		g.Signal(syscall.SIGTERM)
	} else {
		g.t.Errorf("%s ended by itself", g.Process)
	}
	if status := g.Wait().ExitCode; status != 0 {
		g.t.Errorf("%s: exit status %d", g.Process, status)
	}
}

// Wait waits for an exit that the test expects.
func (g *Gateway) Wait() Output {
	g.t.Helper()
	g.ended = true
	return g.Process.Wait()
}

// Kill ends the gateway as a crash would.
func (g *Gateway) Kill() {
	g.ended = true
	g.Process.Kill()
}

// Restart stops the gateway, unless the test has ended it, and starts it again.
func (g *Gateway) Restart() {
	g.t.Helper()
	if !g.ended {
		g.Stop()
	}
	g.Start()
}

// Command returns a topicgate command with --server, for Run or MustRun.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.t.Helper()
	cmd := g.command(args...)
	cmd.Args = append(cmd.Args, "--server", g.URL)
	return cmd
}

func (g *Gateway) command(args ...string) *exec.Cmd {
	g.t.Helper()
	cmd := Command(g.t, args...)
	cmd.Dir = g.Dir
	cmd.Env = append(cmd.Env, g.Env...)
	return cmd
}

func (g *Gateway) get(path string) (string, error) {
	response, err := g.HTTP.Get(g.URL + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("get %s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}
