package deploy_test

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"topicgate/test/harness"
)

const unwell = `state: {redis: "redis://:hunter2@%[1]s"}
instances:
  - name: weak
    listen: 0.0.0.0:9092
    advertise: 127.0.0.2
    tls: {cert: %[3]q, key: %[4]q}
    backend: {addresses: [%[2]q], login: {mechanism: PLAIN, user: reader, password: hunter2}}
  - {name: kafka, listen: "127.0.0.1:9200", backend: {addresses: [%[1]q]}}
  - {name: pulsar, protocol: pulsar, listen: "127.0.0.1:9300", backend: {addresses: [%[1]q], adminURL: "http://%[1]s"}}
  - {name: rocketmq, protocol: rocketmq, listen: "0.0.0.0:9400", advertise: 127.0.0.1, logins: gateway, backend: {addresses: [%[1]q], proxies: [%[1]q]}}
`

func TestTheDoctorNamesEachAilment(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs the binary")
	}
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "reader", "hunter2"))
	check(t, err)
	defer brokers.Close()
	nobody, certificate := harness.Address(harness.Ports(t, 1)), harness.NewCA(t).Issue(t, &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(-time.Minute)})
	config := harness.NewGateway(t, fmt.Sprintf(unwell, nobody, brokers.ListenAddrs()[0], certificate.CertFile, certificate.KeyFile)).ConfigFile()
	output := harness.Run(t, harness.Command(t, "doctor", "--config", config))
	if output.ExitCode != 1 || strings.Contains(output.Stdout+output.Stderr, "hunter2") {
		t.Errorf("got %+v", output)
	}
	for _, want := range []string{
		"state: FAILED", "kafka, backend source: FAILED", "pulsar, backend source: FAILED", "rocketmq, backend source: FAILED",
		"proxy " + nobody + ": FAILED", "and replayed", "expired on",
		"asks for no login", "only from this machine", "its certificate does not cover", "may not create a topic", "may not read the settings",
	} {
		if !strings.Contains(output.Stdout, want) {
			t.Errorf("the report lacks %q:\n%s", want, output.Stdout)
		}
	}
}
