package filestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"topicgate/gateway"
	"topicgate/gateway/catalog"
	"topicgate/gateway/catalog/internal/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	store, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) catalog.Store {
		store := open(t, t.TempDir())
		store.db.NoSync = true // thousands of commits would wait for the disk
		return store
	})
}

func TestStateIsPrivateAndOutlivesTheProcess(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store := open(t, dir)
	c, err := catalog.Open(t.Context(), store, catalog.Options{})
	must(t, err)
	must(t, c.Update(t.Context(), func(tx *catalog.Tx) error {
		tx.PutUser(catalog.User{User: gateway.User{Name: "alice"}})
		return nil
	}))
	must(t, store.Close())
	c, err = catalog.Open(t.Context(), open(t, dir), catalog.Options{})
	must(t, err)
	c.Read(func(v *catalog.View) {
		if _, ok := v.User("alice"); !ok {
			t.Error("the user is gone")
		}
	})
	for path, want := range map[string]fs.FileMode{dir: 0o700, filepath.Join(dir, fileName): 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
		}
	}
}

func TestAFolderInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := Open(dir); !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("got %v", err)
	}
}

func TestAForeignFileIsLeftAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), fileName), strings.Repeat("not a database\n", 2000)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	if _, err := Open(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v", err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != text {
		t.Fatalf("the file was changed (%v)", err)
	}
}
