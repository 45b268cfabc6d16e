package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"topicgate/internal/wait"
)

const (
	readyTimeout = 5 * time.Minute
	stopGrace    = 30 * time.Second
	firstPause   = time.Second
	longestPause = 30 * time.Second
	// startAttempts bounds the tries of a broker that has never been ready: its settings or data are at fault.
	startAttempts = 3
)

// Run fetches, prepares, starts and supervises the broker until ctx ends; then it stops
// the broker and returns nil. It returns an error only for what retrying cannot mend.
func (b *Broker) Run(ctx context.Context) error {
	if b.used.Swap(true) {
		return fmt.Errorf("run managed %s: already run or closed", b.recipe.Name)
	}
	defer b.lock.Close()
	if err := b.run(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("run managed %s: %w", b.recipe.Name, err)
	}
	return nil
}

func (b *Broker) run(ctx context.Context) error {
	java, err := FindJava(ctx)
	if err != nil {
		return err
	}
	// Say so before a long fetch.
	if err := b.checkPorts(ctx); err != nil {
		return err
	}
	jars, err := b.fetch(ctx)
	if err != nil {
		return err
	}
	command, err := b.recipe.Prepare(ctx, java, jars)
	if err != nil {
		return err
	}
	return b.supervise(ctx, command)
}

func (b *Broker) fetch(ctx context.Context) (string, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		jars, err := b.recipe.Jars(ctx)
		if !errors.Is(err, ErrDownload) {
			return jars, err
		}
		b.recipe.Logger.Warn("could not fetch "+b.recipe.Name+"; trying again", "pause", pause.String(), "error", err)
		if !wait.Sleep(ctx, pause) {
			return "", ctx.Err()
		}
	}
}

func (b *Broker) supervise(ctx context.Context, command Command) error {
	pause := firstPause
	for attempt := 1; ; attempt++ {
		if err := b.checkPorts(ctx); err != nil {
			return err
		}
		uptime, err := b.serve(ctx, command)
		if ctx.Err() != nil || attempt >= startAttempts && !b.wasReady() {
			return err
		}
		if uptime > 2*longestPause {
			pause = firstPause
		}
		b.recipe.Logger.Warn("managed "+b.recipe.Name+" ended; restarting it", "pause", pause.String(), "error", err)
		if !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
		pause = min(2*pause, longestPause)
	}
}

// serve runs one JVM until it or ctx ends, and says how long it served and why it ended.
func (b *Broker) serve(ctx context.Context, command Command) (time.Duration, error) {
	logger := b.recipe.Logger.With("address", Loopback(b.Port()), "version", b.recipe.Version)
	logger.Info("starting managed "+b.recipe.Name, "log", command.Log)
	process, err := Start(command)
	if err != nil {
		return 0, err
	}
	b.process.Store(process)
	defer process.Stop(stopGrace)
	if err := process.WaitReady(ctx, readyTimeout); err != nil {
		return 0, err
	}
	logger.Info("managed " + b.recipe.Name + " is ready")
	if !b.wasReady() {
		close(b.ready)
	}
	since := time.Now()
	select {
	case <-ctx.Done():
		logger.Info("stopping managed " + b.recipe.Name)
		return time.Since(since), ctx.Err()
	case <-process.Done():
		return time.Since(since), cmp.Or(process.Err(), errors.New("exit status 0"))
	}
}

func (b *Broker) wasReady() bool {
	select {
	case <-b.ready:
		return true
	default:
		return false
	}
}
