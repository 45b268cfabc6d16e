package harness

import "golang.org/x/sys/unix"

// FillDisk lets the process write to no file until free is called. Unlike a small file system, that needs no root.
func (p *Process) FillDisk() (free func()) {
	p.t.Helper()
	var usual unix.Rlimit
	Check(p.t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	Check(p.t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil))
	return func() { Check(p.t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &usual, nil)) }
}
