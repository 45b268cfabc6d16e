package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// Recipe says how to run one kind of broker.
type Recipe struct {
	// Name and Version appear in logs and errors.
	Name, Version string
	// Dir holds the broker's data, settings and log.
	Dir string
	// Files are what the broker keeps in Dir. A folder that holds one before its first use is another program's.
	Files []string
	// Port is the first of Ports consecutive ones. Zero picks free ports once and remembers them in Dir.
	Port, Ports int
	Logger      *slog.Logger
	// Jars returns the folder of the broker's jars; see Fetch.
	Jars func(context.Context) (string, error)
	// Prepare fills Dir, and returns the command that starts the broker.
	Prepare func(ctx context.Context, java, jars string) (Command, error)
}

// Broker supervises one broker's JVM. It runs once: to start it again, call NewBroker again.
type Broker struct {
	recipe  Recipe
	lock    *flock.Flock
	ready   chan struct{}
	used    atomic.Bool
	process atomic.Pointer[Process]
}

// NewBroker settles the broker's ports and locks its folder, until Run returns or Close is called.
func NewBroker(recipe Recipe) (*Broker, error) {
	recipe.Logger = cmp.Or(recipe.Logger, slog.Default())
	b := &Broker{recipe: recipe, ready: make(chan struct{})}
	if err := b.open(); err != nil {
		return nil, fmt.Errorf("prepare managed %s: %w", recipe.Name, err)
	}
	return b, nil
}

func (b *Broker) open() (err error) {
	r := &b.recipe
	switch {
	case r.Dir == "":
		return errors.New("no folder given")
	case r.Port < 0 || r.Port > b.highestPort():
		return fmt.Errorf("port %d is not between 1 and %d (the broker takes %d ports in a row)", r.Port, b.highestPort(), r.Ports)
	}
	if r.Dir, err = filepath.Abs(r.Dir); err != nil {
		return err
	}
	if b.lock, err = lockDir(r.Dir); err != nil {
		return err
	}
	if err = b.settlePort(); err != nil {
		b.lock.Close()
	}
	return err
}

// Port returns the first of the broker's ports. It is the same after a restart.
func (b *Broker) Port() int { return b.recipe.Port }

// Path returns the absolute path of a file in the broker's folder.
func (b *Broker) Path(name string) string { return filepath.Join(b.recipe.Dir, name) }

// Ready is closed when the broker first serves. It stays open if Run returns before that.
func (b *Broker) Ready() <-chan struct{} { return b.ready }

// Kill ends the broker's JVM as a crash would. Run starts another, unless its context has ended.
func (b *Broker) Kill() {
	if process := b.process.Load(); process != nil {
		process.Stop(0)
	}
}

// Close unlocks the folder of a broker that was never run. Otherwise it does nothing.
func (b *Broker) Close() error {
	if b.used.Swap(true) {
		return nil
	}
	return b.lock.Close()
}

// Runner is the life of a managed broker. It runs once.
type Runner interface {
	// Run fetches, starts and supervises the broker until ctx ends; then it stops
	// the broker and returns nil. It returns an error only for what retrying cannot mend.
	Run(ctx context.Context) error
	// Ready is closed when the broker first serves. It stays open if Run returns before that.
	Ready() <-chan struct{}
	// Kill ends the broker's JVM as a crash would. Run starts another, unless its context has ended.
	Kill()
	// Close unlocks the folder of a broker that was never run. Otherwise it does nothing.
	Close() error
}

// Log4j2Console is the settings with which Log4j 2 writes to standard output.
const Log4j2Console = `shutdownHook=disable
rootLogger.level=info
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1} %m%n
`
