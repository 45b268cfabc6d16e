package main

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"

	"topicgate/quota"
)

func TestTheCountOfReplicasIsReadByItsFormat(t *testing.T) {
	const one, three, later = `{"format":1,"replicas":1}`, `{"format":1,"replicas":3}`, `{"format":2,"replicas":{"a":3}}`
	for stored, want := range map[string]struct {
		replicas int
		after    string
	}{three: {3, three}, later: {1, later}, "damaged": {1, one}} {
		path, logger := filepath.Join(t.TempDir(), "replicas"), slog.New(slog.DiscardHandler)
		if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
			t.Fatal(err)
		}
		unused := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0"})
		rates := quota.NewShared(unused, logger)
		ended, end := context.WithCancel(t.Context())
		end()
		rememberReplicas(rates, path, logger)(ended)
		unused.Close()
		after, _ := os.ReadFile(path)
		if replicas, _ := rates.Sharing(); replicas != want.replicas || string(after) != want.after {
			t.Errorf("%s: counted %d replicas, and left %s", stored, replicas, after)
		}
	}
}
