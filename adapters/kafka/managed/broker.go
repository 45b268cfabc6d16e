// Package managed runs a real Apache Kafka broker on loopback, for development, tests and rehearsals.
package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"topicgate/adapters/internal/jvm"
)

// DefaultVersion is the Kafka release that runs when none is named.
const DefaultVersion = "4.3.2"

// Options describes a broker. Only Dir is required.
type Options struct {
	// Dir holds the broker's data, settings and log.
	Dir string
	// Port takes clients, and the next port is the controller's. Zero picks free ports once and remembers them in Dir.
	Port int
	// Version is a Kafka release from 3.9 on.
	Version string
	Logger  *slog.Logger

	// NodeID defaults to 1.
	NodeID int
	// ClusterID is shared by the nodes of a cluster; see NewClusterID. It defaults to a new one.
	ClusterID string
	// Quorum lists the cluster's controllers as ID@HOST:PORT. It defaults to this node alone.
	Quorum []string
	// BrokerOnly leaves out the controller role, and needs a Quorum.
	BrokerOnly bool
	// Properties add to and override the broker's settings, except log.dirs.
	Properties map[string]string
	// FormatArgs go to Kafka's storage tool on first start, such as --add-scram.
	FormatArgs []string
	// JVMFlags follow the default flags, and so override them.
	JVMFlags []string
}

// Broker is one Kafka node. It runs once: to start it again, call New again.
type Broker struct {
	jvm.Runner
	options Options
	jvm     *jvm.Broker
}

// New settles the broker's ports and locks its folder, until Run returns or Close is called.
func New(options Options) (*Broker, error) {
	options.Version = cmp.Or(options.Version, DefaultVersion)
	options.NodeID = cmp.Or(options.NodeID, 1)
	options.ClusterID = cmp.Or(options.ClusterID, NewClusterID())
	options.Logger = cmp.Or(options.Logger, slog.Default())
	err, ports := checkVersion(options.Version), 2
	if options.BrokerOnly {
		if ports = 1; len(options.Quorum) == 0 {
			err = errors.New("a node without the controller role needs a quorum")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("prepare managed Kafka: %w", err)
	}
	b := &Broker{options: options}
	b.jvm, err = jvm.NewBroker(jvm.Recipe{
		Name: "Kafka", Version: options.Version, Logger: options.Logger,
		Dir: options.Dir, Files: []string{settingsFile, loggingFile, dataDir, scratchDir},
		Port: options.Port, Ports: ports,
		Jars:    func(ctx context.Context) (string, error) { return Jars(ctx, options.Version, options.Logger) },
		Prepare: b.prepare,
	})
	if err != nil {
		return nil, err
	}
	b.Runner = b.jvm
	return b, nil
}

// Address is where clients reach the broker. It is the same after a restart.
func (b *Broker) Address() string { return jvm.Loopback(b.jvm.Port()) }
