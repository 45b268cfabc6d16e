package policies

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"topicgate/internal/files"
)

// The limits of a policy folder.
const (
	maxFiles      = 1000
	maxEntries    = 20000 // files of any kind, and folders
	maxDepth      = 16
	maxRegoBytes  = 1 << 20
	maxDataBytes  = 16 << 20
	maxTotalBytes = 64 << 20
)

// file is one Rego or data file.
type file struct {
	// name is the path that an operator knows the file by.
	name string
	// folders lead from the policy folder to the file.
	folders []string
	text    []byte
}

type folderReader struct {
	fsys    fs.FS
	root    string
	tests   bool
	files   []file
	entries int
	bytes   int
}

// readFolder returns the policy files below a folder, in the order of their names.
func readFolder(fsys fs.FS, root string, tests bool) ([]file, error) {
	reader := folderReader{fsys: fsys, root: root, tests: tests}
	if err := reader.walk(nil); err != nil {
		return nil, err
	}
	return reader.files, nil
}

// walk follows links, which fs.WalkDir does not: Kubernetes mounts every file as one.
func (r *folderReader) walk(folders []string) error {
	dir := path.Join(".", path.Join(folders...))
	if len(folders) > maxDepth {
		return r.fail(dir, fmt.Errorf("folders nest more than %d deep, or a link leads in a circle", maxDepth))
	}
	entries, err := fs.ReadDir(r.fsys, dir)
	if err != nil {
		return r.fail(dir, err)
	}
	if r.entries += len(entries); r.entries > maxEntries {
		return r.fail(".", fmt.Errorf("more than %d files and folders", maxEntries))
	}
	for _, entry := range entries {
		// Hidden names include Kubernetes' ..data, which holds every file a second time.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(r.fsys, name)
		switch {
		case err != nil:
			err = r.fail(name, err)
		case info.IsDir():
			err = r.walk(append(folders[:len(folders):len(folders)], entry.Name()))
		case sizeLimit(entry.Name()) > 0 && (r.tests || !isTest(name)):
			err = r.add(name, folders, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sizeLimit is zero for a file that is no part of the policy.
func sizeLimit(name string) int {
	switch {
	case name == "data.json", name == "data.yaml", name == "data.yml":
		return maxDataBytes
	case strings.HasSuffix(name, ".rego"):
		return maxRegoBytes
	default:
		return 0
	}
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") }

func (r *folderReader) add(name string, folders []string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return r.fail(name, errors.New("not a regular file"))
	}
	if len(r.files) == maxFiles {
		return r.fail(".", fmt.Errorf("more than %d policy files", maxFiles))
	}
	text, err := readAtMost(r.fsys, name, sizeLimit(path.Base(name)))
	if err != nil {
		return r.fail(name, err)
	}
	if r.bytes += len(text); r.bytes > maxTotalBytes {
		return r.fail(".", fmt.Errorf("the policy files hold more than %d MiB", maxTotalBytes>>20))
	}
	r.files = append(r.files, file{name: r.shown(name), folders: folders, text: plain(text)})
	return nil
}

// plain undoes what editors on Windows add.
func plain(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

func readAtMost(fsys fs.FS, name string, limit int) ([]byte, error) {
	opened, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	return files.ReadAtMost(opened, "it", int64(limit))
}

func (r *folderReader) shown(name string) string {
	return filepath.Join(r.root, filepath.FromSlash(name))
}

func (r *folderReader) fail(name string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // Its path is relative, and says less than ours.
	}
	return fmt.Errorf("read %s: %w", r.shown(name), err)
}
