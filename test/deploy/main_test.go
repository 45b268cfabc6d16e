// Package deploy_test checks what is under deploy/, as far as that goes without a container engine or a cluster.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"topicgate/test/harness"
)

const root = "../.."

func TestMain(m *testing.M) { harness.Main(m) }

var toolDir = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("./tools")
	cmd.Stderr = os.Stderr
	return cmd.Output()
})

func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + name)
	}
	dir, err := toolDir()
	check(t, err)
	return exec.Command(filepath.Join(strings.TrimSpace(string(dir)), name), args...)
}

var check = harness.Check

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	check(t, err)
	return string(text)
}

func validate(t *testing.T, config string, env ...string) {
	t.Helper()
	cmd := harness.Command(t, "validate", "--config", config)
	cmd.Env = append(cmd.Env, env...)
	harness.MustRun(t, cmd)
}

func TestCompose(t *testing.T) {
	t.Parallel()
	const password = "TOPICGATE_PASSWORD=a long enough password"
	compose := tool(t, "docker-compose", "--file", root+"/deploy/compose/compose.yaml", "config")
	compose.Env = append(os.Environ(), password)
	resolved := harness.MustRun(t, compose)
	if ports := strings.Count(resolved, "published:"); ports == 0 || ports != strings.Count(resolved, "host_ip: 127.0.0.1") {
		t.Errorf("not every port is published on loopback:\n%s", resolved)
	}
	validate(t, root+"/deploy/compose/topicgate.yaml", password)
}

func TestSystemdConfig(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs the binary")
	}
	validate(t, root+"/deploy/systemd/topicgate.yaml")
	if got := harness.MustRun(t, harness.Command(t, "version")); !regexp.MustCompile(`^topicgate \S+ \(go1\.`).MatchString(got) {
		t.Errorf("the version is %q", got)
	}
}

func TestTheImageIsBuiltWithTheModulesGo(t *testing.T) {
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, "go.mod"))[1]
	if !strings.Contains(read(t, "Dockerfile"), "golang:"+release+" ") {
		t.Errorf("the Dockerfile does not build with Go %s", release)
	}
}
