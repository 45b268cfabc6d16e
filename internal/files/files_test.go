package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadingStopsAtTheLimit(t *testing.T) {
	for _, c := range []struct {
		size, limit int
		want        string
	}{{1 << 10, 1 << 10, "<nil>"}, {1<<10 + 1, 1 << 10, "it is larger than 1 KiB"}, {2 << 20, 1 << 20, "it is larger than 1 MiB"}} {
		data, err := ReadAtMost(strings.NewReader(strings.Repeat("x", c.size)), "it", int64(c.limit))
		if fmt.Sprint(err) != c.want || err == nil && len(data) != c.size {
			t.Errorf("of %d bytes, got %d and %v", c.size, len(data), err)
		}
	}
}

func TestAFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	path, full := filepath.Join(t.TempDir(), "state", "file"), errors.New("the disk is full")
	if err := Keep(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := Replace(path, func(to io.Writer) error {
		fmt.Fprint(to, "half")
		return full
	})
	kept, _ := Read(path, 1<<10)
	if entries, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, full) || string(kept) != "old" || len(entries) != 1 {
		t.Errorf("got %v, and the folder has %v with %q", err, entries, kept)
	}
}
