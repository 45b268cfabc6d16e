package harness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"topicgate/adapters/rocketmq/managed"
)

// RocketMQOptions describes a cluster. The zero value has two masters, no logins, and the broker's own auto-create on.
type RocketMQOptions struct {
	Masters int
	// MasterPort, unless 0, fixes the port of the first master.
	MasterPort int
	// Logins makes the masters and the proxy ask for the cluster's access key.
	Logins bool
	// TLS gives every server a certificate of the cluster's CA. RocketMQ takes plaintext on the same ports.
	TLS bool
	// Properties add to the masters' settings, and ProxyProperties to the proxy's.
	Properties, ProxyProperties map[string]string
	// FullSpeed lets the JVM optimize, for benchmarks.
	FullSpeed bool
}

// RocketMQ is a real cluster on loopback: a name server, masters and a proxy. Addresses are HOST:PORT.
type RocketMQ struct {
	NameServer string
	// Proxy is the proxy's gRPC port.
	Proxy   string
	Masters []RocketMQMaster
	// Ports are all that the cluster listens on.
	Ports []int
	// AccessKey and SecretKey are empty without logins.
	AccessKey, SecretKey string
	// CA is nil without TLS.
	CA *CA

	dir    string
	broker *managed.Broker
}

// RocketMQMaster is one broker.
type RocketMQMaster struct{ Name, Address string }

// SharedRocketMQ returns a function that starts a cluster on its first call, for all of a package's tests.
func SharedRocketMQ(options RocketMQOptions) func(testing.TB) *RocketMQ {
	var once sync.Once
	r := &RocketMQ{}
	err := errors.New("the shared cluster failed to start in an earlier test")
	return func(t testing.TB) *RocketMQ {
		t.Helper()
		skipIfShort(t)
		once.Do(func() { err = r.start(r.configure(t, options), options.MasterPort) })
		Check(t, err)
		return r
	}
}

// RocketMQProxy is a proxy in a JVM of its own. Addresses are HOST:PORT.
type RocketMQProxy struct {
	*Process
	GRPC, Remoting string
}

// StartProxy starts one more proxy, whose CPU time can be told from the brokers'.
func (r *RocketMQ) StartProxy(t testing.TB) RocketMQProxy {
	t.Helper()
	var settings map[string]string
	text, err := os.ReadFile(filepath.Join(r.dir, "proxy.json"))
	Check(t, errors.Join(err, json.Unmarshal(text, &settings)))
	port, file := Ports(t, 2), filepath.Join(t.TempDir(), "proxy.json")
	settings["proxyName"], settings["grpcServerPort"], settings["remotingListenPort"] = Unique("proxy"), strconv.Itoa(port), strconv.Itoa(port+1)
	text, err = json.Marshal(settings)
	Check(t, errors.Join(err, os.WriteFile(file, text, 0o600)))
	jars, err := rocketMQJars(t.Context(), slog.Default())
	Check(t, err)
	cmd := exec.Command(javaTool("java"), append(r.broker.RequiredJVMFlags(),
		"-Xms1g", "-Xmx1g", "-cp", filepath.Join(jars, "*"), "org.apache.rocketmq.proxy.ProxyStartup", "-pc", file)...)
	cmd.Dir = r.dir
	process := Start(t, cmd)
	process.WaitForLine("rocketmq-proxy startup successfully")
	return RocketMQProxy{Process: process, GRPC: Address(port), Remoting: Address(port + 1)}
}

// Kill ends all of the cluster's servers as a crash would. They start again by themselves.
func (r *RocketMQ) Kill() { r.broker.Kill() }

// Log returns the cluster's last warnings.
func (r *RocketMQ) Log() string {
	log, _ := os.ReadFile(filepath.Join(r.dir, "broker.log"))
	return lastLines(string(log), 40)
}

func (r *RocketMQ) configure(t testing.TB, options RocketMQOptions) managed.Options {
	// A second serves where users would wait for a minute, or for ten seconds.
	broker := map[string]string{"transactionTimeOut": "1000", "transactionCheckInterval": "1000", "transactionCheckMax": "120", "enableMixedMessageType": "true"}
	proxy := map[string]string{"minInvisibleTimeMillsForRecv": "1000", "grpcClientConsumerMinLongPollingTimeoutMillis": "1000"}
	var flags []string
	if !options.FullSpeed {
		flags = slices.Clone(quickJVM)
	}
	if options.Logins {
		r.AccessKey, r.SecretKey = "gateway", rand.Text()
		for _, settings := range []map[string]string{broker, proxy} {
			settings["authenticationEnabled"] = "true"
			settings["innerClientAuthenticationCredentials"] = fmt.Sprintf(`{"accessKey":%q,"secretKey":%q}`, r.AccessKey, r.SecretKey)
		}
		// Authorization stays off on the masters, where it starves the proxy's consumers.
		broker["initAuthenticationUser"] = fmt.Sprintf(`{"username":%q,"password":%q}`, r.AccessKey, r.SecretKey)
		broker["authenticationMetadataProvider"] = "org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider"
		broker["authorizationMetadataProvider"] = "org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider"
		proxy["enableAclRpcHookForClusterMode"], proxy["authorizationEnabled"] = "true", "true"
		proxy["authenticationMetadataProvider"] = "org.apache.rocketmq.proxy.auth.ProxyAuthenticationMetadataProvider"
		proxy["authorizationMetadataProvider"] = "org.apache.rocketmq.proxy.auth.ProxyAuthorizationMetadataProvider"
	}
	if options.TLS {
		r.CA = NewCA(t)
		certificate := r.CA.Server(t)
		flags = append(flags, "-Dtls.test.mode.enable=false", "-Dtls.server.certPath="+certificate.CertFile, "-Dtls.server.keyPath="+certificate.KeyFile)
		proxy["tlsTestModeEnable"], proxy["tlsCertPath"], proxy["tlsKeyPath"] = "false", certificate.CertFile, certificate.KeyFile
	}
	maps.Copy(broker, options.Properties)
	maps.Copy(proxy, options.ProxyProperties)
	if options.Masters == 0 {
		options.Masters = 2
	}
	return managed.Options{Masters: options.Masters, Properties: broker, ProxyProperties: proxy, JVMFlags: flags, Logger: slog.New(slog.DiscardHandler)}
}

func (r *RocketMQ) start(options managed.Options, masterPort int) (err error) {
	if r.dir, err = suiteDir("rocketmq"); err != nil {
		return err
	}
	count := 3 + 3*options.Masters
	const firstMasterOffset = 5
	port, release, err := reserveAround(masterPort, firstMasterOffset, count)
	if err != nil {
		return err
	}
	options.Dir, options.Port = r.dir, port
	options.JVMFlags = append(options.JVMFlags, "-Djava.io.tmpdir="+r.dir)
	if r.broker, err = managed.New(options); err != nil {
		release()
		return err
	}
	r.NameServer, r.Proxy = r.broker.Address(), r.broker.ProxyAddress()
	for i := range options.Masters {
		r.Masters = append(r.Masters, RocketMQMaster{Name: "broker-" + string(rune('a'+i)), Address: r.broker.MasterAddress(i)})
	}
	for i := range count {
		r.Ports = append(r.Ports, port+i)
	}

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	var ended error
	go func() {
		defer close(done)
		ended = r.broker.Run(ctx)
	}()
	afterSuite(func() {
		cancel()
		r.broker.Kill()
		<-done
		release()
	})
	select {
	case <-r.broker.Ready():
		return nil
	case <-done:
		return ended
	case <-time.After(10 * time.Minute):
		return fmt.Errorf("start RocketMQ: not ready after 10 minutes\n%s", r.Log())
	}
}
