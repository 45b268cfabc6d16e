package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// Command returns a call of the topicgate binary, for Start or Run. The binary is built once,
// with the race detector if the tests have it, unless TOPICGATE_BINARY names another.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path := os.Getenv("TOPICGATE_BINARY")
	if path == "" {
		var err error
		path, err = buildBinary()
		Check(t, err)
	}
	cmd := exec.Command(path, args...)
	// By default the race detector delays each exit by a second.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

var buildBinary = sync.OnceValues(func() (string, error) {
	dir, err := suiteDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "topicgate")
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-buildvcs=false", "-o", path, "topicgate/cmd/topicgate")
	cmd.Dir = suite.workDir
	if output, err := execute(context.Background(), cmd); err != nil {
		return "", fmt.Errorf("build topicgate: %w\n%s", err, output.Stderr)
	}
	return path, nil
})
