package certs

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"topicgate/internal/files"
)

const (
	checkInterval = time.Second
	maxFileBytes  = 4 << 20
)

// watched is the last good value parsed from some files. It compares contents,
// since neither times nor inodes tell every kind of replacement.
type watched[T any] struct {
	subject string
	paths   []string
	parse   func(contents [][]byte, reload bool) (*T, error)
	logger  *slog.Logger
	value   atomic.Pointer[T]

	mu       sync.Mutex
	checked  time.Time
	contents [][]byte // what value was parsed from
	failure  string   // the last one logged
}

func watch[T any](subject string, paths []string, logger *slog.Logger, parse func([][]byte, bool) (*T, error)) (*watched[T], error) {
	w := &watched[T]{subject: subject, paths: paths, parse: parse, logger: logger}
	if err := w.load(); err != nil {
		return nil, fmt.Errorf("load %s: %w", subject, err)
	}
	return w, nil
}

// get never waits for another handshake's check, so a slow disk delays only one.
func (w *watched[T]) get() *T {
	if !w.mu.TryLock() {
		return w.value.Load()
	}
	defer w.mu.Unlock()
	if time.Since(w.checked) >= checkInterval {
		if err := w.load(); err == nil {
			w.failure = ""
		} else if err.Error() != w.failure {
			w.failure = err.Error()
			w.logger.Error("TLS reload failed; the previous files stay in use", "files", w.subject, "error", err)
		}
	}
	return w.value.Load()
}

func (w *watched[T]) load() error {
	w.checked = time.Now()
	contents := make([][]byte, len(w.paths))
	for i, path := range w.paths {
		var err error
		if contents[i], err = files.Read(path, maxFileBytes); err != nil {
			return err
		}
	}
	if slices.EqualFunc(contents, w.contents, bytes.Equal) {
		return nil
	}
	reload := w.contents != nil
	value, err := w.parse(contents, reload)
	if err != nil {
		return err
	}
	w.contents = contents
	w.value.Store(value)
	if reload {
		w.logger.Info("TLS files reloaded", "files", w.subject)
	}
	return nil
}
