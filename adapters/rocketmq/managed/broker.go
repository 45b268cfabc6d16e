// Package managed runs a real Apache RocketMQ on loopback, for development, tests and rehearsals:
// a name server, brokers and a proxy, in one JVM.
package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"topicgate/adapters/internal/jvm"
)

// DefaultVersion is the RocketMQ release that runs when none is named.
const DefaultVersion = "5.3.3"

const maxMasters = 8

// Offsets from Options.Port, which is the name server's.
const (
	proxyPort = 1 + iota
	proxyRemotingPort
	firstMasterPort
)

// Offsets within a master's ports. A broker always takes the port two below its own, for "VIP" clients.
const (
	replicationPort = 1 + iota
	brokerPort
	portsPerMaster
)

// Options describes a broker. Only Dir is required.
type Options struct {
	// Dir holds the broker's data, settings and log.
	Dir string
	// Port is the name server's. The next two are the proxy's, and each master takes three more.
	// Zero picks free ports once and remembers them in Dir.
	Port int
	// Version is a RocketMQ 5 release from 5.3.3 on.
	Version string
	Logger  *slog.Logger

	// Masters is how many brokers run, named broker-a, broker-b and so on. Zero is one.
	Masters int
	// Properties add to and override each master's settings, and ProxyProperties the proxy's.
	Properties, ProxyProperties map[string]string
	// JVMFlags follow the default flags, and so override them.
	JVMFlags []string
}

// Broker is a RocketMQ cluster. It runs once: to start it again, call New again.
type Broker struct {
	jvm.Runner
	options Options
	jvm     *jvm.Broker
}

// New settles the broker's ports and locks its folder, until Run returns or Close is called.
func New(options Options) (*Broker, error) {
	options.Version = cmp.Or(options.Version, DefaultVersion)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Masters = cmp.Or(options.Masters, 1)
	err := checkVersion(options.Version)
	if options.Masters < 1 || options.Masters > maxMasters {
		err = fmt.Errorf("%d masters are not between 1 and %d", options.Masters, maxMasters)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare managed RocketMQ: %w", err)
	}
	b := &Broker{options: options}
	b.jvm, err = jvm.NewBroker(jvm.Recipe{
		Name: "RocketMQ", Version: options.Version, Logger: options.Logger,
		Dir: options.Dir, Files: append(b.settingsFiles(), loggingFile, launcherDir, dataDir),
		Port: options.Port, Ports: firstMasterPort + options.Masters*portsPerMaster,
		Jars:    func(ctx context.Context) (string, error) { return Jars(ctx, options.Version, options.Logger) },
		Prepare: b.prepare,
	})
	if err != nil {
		return nil, err
	}
	b.Runner = b.jvm
	return b, nil
}

// Address is where clients reach the name server, as HOST:PORT. It is the same after a restart.
func (b *Broker) Address() string { return jvm.Loopback(b.jvm.Port()) }

// ProxyAddress is where gRPC clients reach the proxy.
func (b *Broker) ProxyAddress() string { return jvm.Loopback(b.jvm.Port() + proxyPort) }

// MasterAddress is where a master listens, counting from zero.
func (b *Broker) MasterAddress(master int) string {
	return jvm.Loopback(b.masterPort(master) + brokerPort)
}

// RequiredJVMFlags returns the flags that keep any of RocketMQ's servers on loopback, beside this
// cluster. They hold once the broker is ready, for a JVM that starts in the broker's folder.
func (b *Broker) RequiredJVMFlags() []string {
	return []string{
		// The paths are relative, because neither flag can quote an "=" or a "%".
		"-javaagent:" + launcherJar, "-Drmq.logback.configurationFile=" + loggingFile,
		"-Djava.net.preferIPv4Stack=true", "-Duser.home=" + b.jvm.Path(dataDir), "-Drocketmq.home.dir=" + b.jvm.Path("."),
		// Without this, RocketMQ asks a public host for its name servers.
		"-Drocketmq.namesrv.addr=" + b.Address(),
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"--add-exports=java.base/sun.nio.ch=ALL-UNNAMED", "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
	}
}

func (b *Broker) masterPort(master int) int {
	return b.jvm.Port() + firstMasterPort + master*portsPerMaster
}

func (b *Broker) prepare(ctx context.Context, java, jars string) (jvm.Command, error) {
	flags := []string{"-Xmx1g", "-XX:+ExitOnOutOfMemoryError", "-Djava.awt.headless=true", "-cp", filepath.Join(jars, "*")}
	return jvm.Command{
		Path: java, Args: slices.Concat(b.RequiredJVMFlags(), flags, b.options.JVMFlags, []string{"Launcher"}, b.settingsFiles()),
		// The proxy starts last, once the masters have registered.
		Dir: b.jvm.Path("."), Log: b.jvm.Path("broker.log"), ReadyText: "rocketmq-proxy startup successfully",
	}, errors.Join(b.writeSettings(), b.buildLauncher(ctx, java, jars))
}
