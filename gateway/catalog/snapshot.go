package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"topicgate/internal/files"
	"topicgate/internal/wait"
)

const (
	snapshotInterval = time.Second
	// snapshotRefresh is how often an unchanged snapshot is written again, so
	// that after a crash it does not look staler than it is.
	snapshotRefresh = 5 * time.Minute
)

func (c *Catalog) loadSnapshot(ctx context.Context) error {
	if c.snapshotPath == "" {
		return nil
	}
	header, s, err := readSnapshot(c.snapshotPath)
	if err == nil {
		c.install(header.Head, s)
		c.forked = header.Forked
		c.status.Store(&status{confirmed: header.ConfirmedAt})
		return nil
	}
	if _, statErr := os.Stat(c.snapshotPath); statErr != nil {
		if !errors.Is(statErr, fs.ErrNotExist) {
			c.log.Warn("cannot look for a state snapshot", "error", statErr)
		}
		return nil
	}
	err = fmt.Errorf("read snapshot %s: %w", c.snapshotPath, err)
	if errors.Is(err, ErrNewerFormat) {
		return err
	}
	// Starting afresh over a damaged snapshot would hide the loss of both copies.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if head, storeErr := readHead(ctx, c.store); storeErr != nil || head.empty() {
		return fmt.Errorf("the state store is down or empty, and the snapshot is unusable (remove it to start afresh): %w", err)
	}
	c.log.Warn("ignoring an unusable state snapshot", "error", err)
	return nil
}

func readSnapshot(path string) (dumpHeader, *state, error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return dumpHeader{}, nil, err
	}
	defer func() { _ = file.Close() }()
	return readDump(file)
}

func (c *Catalog) keepSnapshot(ctx context.Context) {
	if c.snapshotPath == "" {
		return
	}
	var (
		saved   uint64
		savedAt time.Time
		frozen  bool
		last    error
	)
	for running := true; running; {
		running = wait.Sleep(ctx, snapshotInterval)
		version, frozenNow := c.Version(), errors.Is(c.Health(), ErrFrozen)
		if running && last == nil && version == saved && frozenNow == frozen && time.Since(savedAt) < snapshotRefresh {
			continue
		}
		err := c.saveSnapshot()
		c.reportSnapshot(err, last)
		saved, savedAt, frozen, last = version, time.Now(), frozenNow, err
	}
}

// reportSnapshot logs the first of a run of failures.
func (c *Catalog) reportSnapshot(err, previous error) {
	if err != nil && previous == nil {
		c.log.Warn("cannot write the state snapshot", "path", c.snapshotPath, "error", err)
	}
}

func (c *Catalog) saveSnapshot() error {
	if c.snapshotPath == "" {
		return nil
	}
	c.mu.RLock()
	header := dumpHeader{Head: c.head, Forked: c.forked, ConfirmedAt: c.status.Load().confirmed.UTC()}
	records := c.view.base.encode()
	c.mu.RUnlock()
	if supersedes(c.snapshotPath, header) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(c.snapshotPath), 0o700); err != nil {
		return err
	}
	return files.Replace(c.snapshotPath, func(to io.Writer) error { return writeDump(to, header, records) })
}

// supersedes reports whether another process has left a later state in the file, or a later release has written it.
func supersedes(path string, own dumpHeader) bool {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	other, err := readDumpHeader(json.NewDecoder(file))
	return errors.Is(err, ErrNewerFormat) || err == nil && other.Token != own.Token && other.ConfirmedAt.After(own.ConfirmedAt) &&
		other.ConfirmedAt.Before(time.Now()) // a time in the future is a clock that was set back
}
