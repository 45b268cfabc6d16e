// Package files reads within a limit, and replaces a file whole or not at all.
package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// ReadAtMost reads all there is, unless that is more than the limit. The error then starts with what.
func ReadAtMost(from io.Reader, what string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) <= limit:
		return data, nil
	case limit%(1<<20) == 0:
		return nil, fmt.Errorf("%s is larger than %d MiB", what, limit>>20)
	}
	return nil, fmt.Errorf("%s is larger than %d KiB", what, limit>>10)
}

// Read is ReadAtMost for a file.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAtMost(file, path, limit)
}

// Replace puts a new file of mode 0600 in the path's place, once all of it is on disk. Two processes may share the path.
func Replace(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	// Not every system can sync a directory, and without it a crash leaves a whole older file.
	if folder, err := os.Open(dir); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}

// Keep is Replace for a file of the state folder, which it makes if need be.
func Keep(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return Replace(path, func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	})
}
