package pulsar_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"topicgate/test/harness"
)

func TestBackendLogins(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	first, certificate := cluster.Brokers[0], cluster.CA.Client(t, harness.PulsarSuperUser)
	tokenFile := filepath.Join(t.TempDir(), "token")
	writeToken := func(lasting time.Duration) {
		check(t, os.WriteFile(tokenFile+".new", []byte(cluster.Token(harness.PulsarSuperUser, lasting)), 0o600))
		check(t, os.Rename(tokenFile+".new", tokenFile))
	}
	writeToken(time.Hour)
	r := startRig(t, 1, map[string]string{
		"certificate": fmt.Sprintf("backend: {addresses: [%q], adminURL: %q, tls: {ca: %q, cert: %q, key: %q}}",
			first.TLSAddress, "https://"+first.TLSWeb, cluster.CA.CertFile, certificate.CertFile, certificate.KeyFile),
		"token": fmt.Sprintf("backend: {addresses: [%q], adminURL: %q, login: {tokenFile: %q}, tls: {ca: %q}}",
			first.TLSAddress, "https://"+first.TLSWeb, tokenFile, cluster.CA.CertFile),
	})

	t.Run("certificate", func(t *testing.T) {
		u := r.newUser(t, "certificate")
		_, prefix := u.namespace(1)
		// On the second broker, the admin calls are redirected too.
		if u.broker.Owner(t, prefix+"t") == first.Address {
			cluster.Move(t, prefix+"t")
		}
		topic := u.create(prefix+"t", plain)
		u.roundTrip(u.client(0), topic)
		check(t, u.api.DeleteTopic(u.ctx, u.instance, topic))
	})

	t.Run("untrusted", func(t *testing.T) {
		port := harness.Ports(t, 1)
		g := launch(t, fmt.Sprintf("instances: [{name: main, protocol: pulsar, listen: %q, backend: {addresses: [%q], adminURL: %q, login: {tokenFile: %q}, tls: {ca: %q}}}]",
			harness.Address(port), first.TLSAddress, "https://"+first.TLSWeb, tokenFile, r.ca.CertFile), map[string]int{"main": port})
		g.awaitStatus(t, "main", "Unavailable")
		wantCode(t, dialRaw(t, g.url("main"), "", "").expect(cmdError), 2, codeServiceNotReady)
		g.awaitLog(t, "connection closed", "unknown authority")
	})

	t.Run("token-renewed", func(t *testing.T) {
		u := r.newUser(t, "token")
		topic, client := u.create(u.topic("t"), plain), u.client(0)
		const lasting = 12 * time.Second
		writeToken(lasting)
		consumer, producer := u.consumer(client, pulsar.ConsumerOptions{Topic: topic}), u.producer(client, pulsar.ProducerOptions{Topic: topic})
		writeToken(time.Hour)
		before := u.memberTimes(topic)
		// The brokers look for expired logins every second, and give one more to answer.
		for end := time.Now().Add(lasting + 4*time.Second); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
			u.send(producer, "m")
			u.expect(consumer, "m")
		}
		if after := u.memberTimes(topic); after != before {
			t.Errorf("the members opened at %v, and again at %v", before, after)
		}
	})
}

func TestSilentBackendLeaksNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for handshakes to time out")
	}
	t.Parallel()
	port := harness.Ports(t, 2)
	silent, err := net.Listen("tcp", harness.Address(port+1))
	check(t, err)
	defer silent.Close()
	var accepted atomic.Int64
	go func() {
		for conn, err := silent.Accept(); err == nil; conn, err = silent.Accept() {
			accepted.Add(1)
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}()
		}
	}()
	g := launch(t, fmt.Sprintf("instances: [{name: main, protocol: pulsar, listen: %q, backend: {addresses: [%q], adminURL: 'http://%[2]s'}}]",
		harness.Address(port), silent.Addr().String()), map[string]int{"main": port})
	g.awaitStatus(t, "main", "Unavailable")
	usage := func() (goroutines, sockets float64) {
		goroutines, _ = g.Metric("go_goroutines")
		sockets, _ = g.Metric("process_open_fds")
		return goroutines, sockets
	}
	goroutines, sockets := usage()

	const clients = 300
	var patient []*rawConn
	for i := range clients {
		if conn := dialRaw(t, g.url("main"), "", ""); i%2 == 0 {
			conn.Close()
		} else {
			patient = append(patient, conn)
		}
	}
	for _, conn := range patient {
		wantCode(t, conn.expect(cmdError), 2, codeServiceNotReady)
		conn.expectEnd()
	}
	if accepted.Load() < clients/2 {
		t.Errorf("the backend was dialed only %d times", accepted.Load())
	}
	harness.Eventually(t, func() error {
		const probes = 10
		nowGoroutines, nowSockets := usage()
		return harness.Unless(nowGoroutines <= goroutines+probes && nowSockets <= sockets+probes,
			"%v goroutines and %v files, after %v and %v", nowGoroutines, nowSockets, goroutines, sockets)
	})
}

func TestTheDoctorSeesATokenWithoutRights(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	config := fmt.Sprintf("instances: [{name: main, protocol: pulsar, listen: %q, backend: {addresses: [%q], adminURL: %q, login: {token: %q}}}]",
		harness.Address(harness.Ports(t, 1)), cluster.Brokers[0].Address, cluster.Admin().URL, cluster.Token("nobody", time.Hour))
	if output := harness.Run(t, harness.Command(t, "doctor", "--config", harness.NewGateway(t, config).ConfigFile())); output.ExitCode != 1 || !strings.Contains(output.Stdout, "(admin-rights)") {
		t.Errorf("got %+v", output)
	}
}
