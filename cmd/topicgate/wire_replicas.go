package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"topicgate/internal/files"
	"topicgate/internal/wait"
	"topicgate/quota"
)

const replicasFormat = 1

type replicasFile struct {
	Format   int `json:"format"`
	Replicas int `json:"replicas"`
}

// rememberReplicas keeps the number of replicas in a file, so that one that starts while Redis
// is down takes its share of each rate and not all of it. It reads at once, and the loop writes.
func rememberReplicas(rates *quota.Shared, path string, logger *slog.Logger) (loop func(context.Context)) {
	var kept replicasFile
	text, err := files.Read(path, 1<<10)
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	switch {
	case kept.Format > replicasFormat:
		logger.Warn("a newer Topicgate has saved the number of replicas, so it is neither used nor kept", "file", path)
		return func(context.Context) {}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		logger.Warn("cannot read the number of replicas, so this one counts alone until Redis answers", "file", path, "error", err)
	}
	rates.Assume(kept.Replicas)
	return func(ctx context.Context) {
		for running, failing := true, false; running; {
			running = wait.Sleep(ctx, time.Second)
			replicas, _ := rates.Sharing()
			if replicas == kept.Replicas {
				continue
			}
			text, _ := json.Marshal(replicasFile{replicasFormat, replicas}) // plain structs always encode
			err := files.Keep(path, text)
			if err == nil {
				kept.Replicas = replicas
			} else if !failing {
				logger.Warn("cannot save the number of replicas", "error", err)
			}
			failing = err != nil
		}
	}
}
