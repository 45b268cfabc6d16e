package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"topicgate/test/harness"
)

// systemd only warns of a misspelled key, so any word about the unit fails the test.
func TestTheUnitIsOneThatSystemdReads(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs systemd-analyze")
	}
	unit := filepath.Join(t.TempDir(), "topicgate.service")
	text := strings.ReplaceAll(read(t, "deploy/systemd/topicgate.service"), "/usr/local/bin/topicgate", harness.Command(t).Path)
	check(t, os.WriteFile(unit, []byte(text), 0o600))
	if output := harness.Run(t, exec.Command("systemd-analyze", "verify", unit)); output.ExitCode != 0 || strings.Contains(output.Stderr, "topicgate.service:") {
		t.Errorf("got %+v", output)
	}
}
