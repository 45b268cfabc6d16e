package rocketmq_test

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"topicgate/test/harness"
)

// TestGRPC runs the official Java client. Those of the instance "main" pass a forwarder, which sees all that they are told.
func TestGRPC(t *testing.T) {
	t.Parallel()
	front := harness.Ports(t, listenerPorts)
	r := startRig(t, 2, map[string]string{
		"main": fmt.Sprintf("logins: gateway, advertise: %q, autoCreate: {enabled: true, partitions: 4}", harness.Address(front)),
		"tls":  "logins: gateway, rules: {maxDelayHours: 1}",
		"open": "logins: none",
	})
	f := newForwarder(t, front, r.replicas[0].ports["main"])
	driver := harness.StartGRPCDriver(t, "clients/grpc", harness.Address(front))
	t.Cleanup(func() {
		grpcWantOnlyTheFront(t, f, front, append([]int{r.replicas[0].ports["main"]}, r.cluster.Ports...))
		if runtime.GOOS == "linux" {
			grpcWantNoBackendPeer(t, driver.Process, r.cluster.Ports)
		}
	})

	for _, c := range []struct {
		name, instance string
		run            func(*grpcUser)
	}{
		{"permissions", "main", grpcPermissions},
		{"retries", "main", grpcRetries},
		{"ordered-dead-letters", "main", grpcOrderedDeadLetters},
		{"transactions", "main", grpcTransactions},
		{"revocation", "main", grpcRevocation},
		{"restart", "tls", grpcRestart},
		{"sends", "main", grpcSends},
		{"invisibility", "main", grpcInvisibility},
		{"order", "main", grpcOrder},
		{"delays", "main", grpcDelays},
		{"types", "main", grpcWrongTypes},
		{"auto-create", "main", grpcAutoCreate},
		{"auto-create-off", "tls", grpcAutoCreateOff},
		{"logins", "main", grpcLogins},
		{"no-logins", "open", grpcWithoutLogins},
		{"tls", "tls", grpcTLS},
		{"quotas", "main", grpcQuotas},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			u := &grpcUser{user: r.newUser(t, c.instance), driver: driver, endpoint: harness.Address(front)}
			if c.instance != "main" {
				u.endpoint = u.nameServer()
			}
			c.run(u)
		})
	}
}

// grpcWantOnlyTheFront looks for each port as text, as the start of a message's id, and as an address in a route.
func grpcWantOnlyTheFront(t *testing.T, f *forwarder, front int, hidden []int) {
	t.Helper()
	routed := func(port int) string { return string(binary.AppendUvarint([]byte("127.0.0.1\x10"), uint64(port))) }
	if f.saw("broker-a") && !f.saw(routed(front)) {
		t.Error("no route named the advertised address")
	}
	for _, port := range hidden {
		for _, form := range []string{harness.Address(port), idPrefix(harness.Address(port)), routed(port)} {
			if f.saw(form) {
				t.Errorf("the clients saw port %d as %q", port, form)
			}
		}
	}
}

// grpcWantNoBackendPeer reads the JVM's sockets. A client keeps each connection for half an hour, and the tests leave most clients running.
func grpcWantNoBackendPeer(t *testing.T, driver *harness.Process, backend []int) {
	t.Helper()
	peers := 0
	for line := range strings.Lines(harness.MustRun(t, exec.Command("ss", "--tcp", "--numeric", "--processes", "--no-header"))) {
		if !strings.Contains(line, fmt.Sprintf("pid=%d,", driver.PID())) {
			continue
		}
		peers++
		if peer := strings.Fields(line)[4]; slices.ContainsFunc(backend, func(port int) bool { return peer == harness.Address(port) }) {
			t.Errorf("a client is connected to the backend at %s", peer)
		}
	}
	if peers == 0 {
		t.Error("the clients have no connections")
	}
}
