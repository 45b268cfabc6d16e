package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Output is what a program left behind. ExitCode is -1 after a signal.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Process is a running program. On Linux it dies with the test process.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// Start starts a program, and kills it when the test ends. A race report in its
// output fails the test, and a failed test shows the end of that output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := spawn(cmd)
	Check(t, err)
	p.t = t
	t.Cleanup(func() {
		p.Kill()
		if _, report, found := strings.Cut(p.Stderr(), "WARNING: DATA RACE"); found {
			t.Errorf("%s reports a data race:%s", p, report[:min(len(report), 16<<10)])
		}
		if t.Failed() {
			t.Logf("%s\nstdout:\n%s\nstderr:\n%s", p, lastLines(p.Stdout(), 30), lastLines(p.Stderr(), 150))
		}
	})
	return p
}

// Run runs a program to its end. A non-zero exit status is the caller's to judge.
func Run(t testing.TB, cmd *exec.Cmd) Output {
	t.Helper()
	return Start(t, cmd).Wait()
}

// MustRun runs a program that must succeed, and returns its standard output.
func MustRun(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output := Run(t, cmd)
	if output.ExitCode != 0 {
		t.Fatalf("%s: exit status %d", cmd, output.ExitCode)
	}
	return output.Stdout
}

func spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		defer close(p.done)
		// The parent-death signal follows the thread that forked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState has the outcome
		}
	}()
	return p, <-started
}

// execute runs a program until it or ctx ends. It returns the output also with an error.
func execute(ctx context.Context, cmd *exec.Cmd) (Output, error) {
	p, err := spawn(cmd)
	if err != nil {
		return Output{}, err
	}
	select {
	case <-p.done:
		if !cmd.ProcessState.Success() {
			err = &exec.ExitError{ProcessState: cmd.ProcessState}
		}
	case <-ctx.Done():
		p.Kill()
		err = ctx.Err()
	}
	return p.output(), err
}

func (p *Process) String() string {
	return fmt.Sprintf("%s %.200s (pid %d)", filepath.Base(p.cmd.Path), strings.Join(p.cmd.Args[1:], " "), p.PID())
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal sends a signal to a process that must be running.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Check(p.t, p.cmd.Process.Signal(signal))
}

// Kill kills the process, if it runs, and waits for its end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Wait waits for the process to end.
func (p *Process) Wait() Output {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s still runs after %s", p, Patience)
	}
	return p.output()
}

// WaitForLine returns the first line, of either output, that holds all the parts.
func (p *Process) WaitForLine(parts ...string) string {
	p.t.Helper()
	var found []string
	Eventually(p.t, func() error {
		p.t.Helper()
		running := p.Running()
		if found = append(linesWith(p.Stdout(), parts), linesWith(p.Stderr(), parts)...); len(found) > 0 {
			return nil
		}
		if !running {
			p.t.Fatalf("%s ended with no line that holds %q", p, parts)
		}
		return fmt.Errorf("%s has no line that holds %q", p, parts)
	})
	return found[0]
}

func (p *Process) output() Output {
	return Output{Stdout: p.Stdout(), Stderr: p.Stderr(), ExitCode: p.cmd.ProcessState.ExitCode()}
}
