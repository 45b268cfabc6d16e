package catalog_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"topicgate/gateway/catalog"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func downStore() catalog.Store {
	store := catalog.NewMemoryStore()
	store.SetDown(true)
	return store
}

func TestAReplicaStartsFromItsSnapshotWhenTheStoreIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, path := catalog.NewMemoryStore(), filepath.Join(t.TempDir(), "new", "snapshot")
		_, err := tryOpen(downStore(), path)
		wantError(t, err, catalog.ErrUnavailable, "no snapshot")

		c := open(t, store, path)
		stop := run(t, c)
		must(t, addUser(c, "alice"))
		time.Sleep(2 * time.Second)
		equal(t, names(open(t, downStore(), path)), "alice")
		time.Sleep(20 * time.Minute)
		equal(t, open(t, downStore(), path).StaleFor() < 6*time.Minute, true)
		must(t, addTopic(c, "last"))
		stop()

		time.Sleep(time.Hour)
		store.SetDown(true)
		c = open(t, store, path)
		equal(t, names(c), "alice last")
		equal(t, c.StaleFor(), time.Hour)
		wantError(t, c.Health(), catalog.ErrUnavailable, "")
		store.SetDown(false)
		must(t, addTopic(c, "next"))

		info, err := os.Stat(path)
		must(t, err)
		equal(t, info.Mode().Perm(), 0o600)
		files, err := os.ReadDir(filepath.Dir(path))
		must(t, err)
		equal(t, len(files), 1)
	})
}

func TestAReplicaThatIsBehindLeavesASharedSnapshotAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, path := catalog.NewMemoryStore(), filepath.Join(t.TempDir(), "snapshot")
		behind, ahead := open(t, store, path), open(t, store, path)
		time.Sleep(time.Second)
		must(t, addUser(ahead, "alice"))
		run(t, ahead)()
		time.Sleep(time.Second)
		run(t, behind)()
		equal(t, names(open(t, downStore(), path)), "alice")
	})
}

func TestASnapshotOfALaterReleaseIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "snapshot")
		c := open(t, catalog.NewMemoryStore(), path)
		run(t, c)()
		later := bytes.Replace(readFile(t, path), []byte(`"format":1`), []byte(`"format":2`), 1)
		must(t, os.WriteFile(path, later, 0o600))
		must(t, addUser(c, "alice"))
		run(t, c)()
		equal(t, string(readFile(t, path)), string(later))
	})
}

func TestASnapshotThatCannotBeWrittenIsLogged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	var log bytes.Buffer
	c, err := catalog.Open(t.Context(), catalog.NewMemoryStore(), catalog.Options{
		Logger: slog.New(slog.NewTextHandler(&log, nil)), SnapshotPath: filepath.Join(file, "snapshot"),
	})
	must(t, err)
	must(t, addTopic(c, "a"))
	equal(t, strings.Count(log.String(), "cannot write the state snapshot"), 1)
}

func TestADamagedSnapshotMattersOnlyWhenTheStoreHasNothing(t *testing.T) {
	path, store := filepath.Join(t.TempDir(), "snapshot"), catalog.NewMemoryStore()
	must(t, os.WriteFile(path, []byte("{"), 0o600))
	for _, store := range []catalog.Store{store, downStore()} {
		_, err := tryOpen(store, path)
		wantError(t, err, nil, path)
	}
	must(t, addUser(open(t, store, ""), "alice"))
	open(t, store, path)
	equal(t, names(open(t, downStore(), path)), "alice")
}
