package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"topicgate/adapters/pulsar/managed"
)

// PulsarSuperUser is the role that may do anything on a Pulsar cluster, by token or by a certificate of its CA.
const PulsarSuperUser = "admin"

// Pulsar is a real cluster of two brokers on loopback. It asks for logins, and its own auto-create is on.
type Pulsar struct {
	Brokers [2]PulsarBroker
	// CA signed the brokers' certificate, and is the one that they trust.
	CA *CA

	dir, jars string
	secret    string
	servers   []*Process
}

// PulsarBroker has a broker's addresses, each as HOST:PORT.
type PulsarBroker struct{ Address, TLSAddress, Web, TLSWeb string }

// SharedPulsar returns a function that starts a cluster on its first call, for all of a package's tests.
func SharedPulsar() func(testing.TB) *Pulsar {
	var once sync.Once
	var p *Pulsar
	err := errors.New("the shared cluster failed to start in an earlier test")
	return func(t testing.TB) *Pulsar {
		t.Helper()
		skipIfShort(t)
		once.Do(func() {
			p = &Pulsar{CA: NewCA(t), secret: rand.Text() + rand.Text()}
			err = p.start(p.CA.Server(t))
		})
		Check(t, err)
		return p
	}
}

// Token returns a token that the brokers accept.
func (p *Pulsar) Token(role string, lasting time.Duration) string {
	return HMACToken(p.secret, TokenClaims{Subject: role, Expires: time.Now().Add(lasting).Unix()})
}

// Admin returns the first broker's admin API, for the super-user.
func (p *Pulsar) Admin() PulsarAdmin {
	return PulsarAdmin{URL: "http://" + p.Brokers[0].Web, Token: p.Token(PulsarSuperUser, 24*time.Hour)}
}

// Move hands a topic or partition, with all of its bundle, to the broker that does not have it.
func (p *Pulsar) Move(t testing.TB, topic string) {
	t.Helper()
	admin, path := p.Admin(), TopicPath(topic)
	target := p.Brokers[0]
	if admin.Owner(t, topic) == target.Address {
		target = p.Brokers[1]
	}
	parts := strings.Split(path, "/")
	bundle := strings.Trim(admin.Must(t, http.MethodGet, "/lookup/v2/topic/"+path+"/bundle", ""), `"`)
	// A lookup that comes during the unloading can undo the choice of broker.
	Eventually(t, func() error {
		unload := fmt.Sprintf("/admin/v2/namespaces/%s/%s/%s/unload?destinationBroker=%s", parts[1], parts[2], bundle, target.Web)
		_, err := admin.Call(http.MethodPut, unload, "")
		if owner := admin.Owner(t, topic); owner != target.Address {
			return errors.Join(fmt.Errorf("%s is still on %s", topic, owner), err)
		}
		return nil
	})
}

func (p *Pulsar) start(certificate *Certificate) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	if p.jars, err = managed.Jars(ctx, managed.DefaultVersion, slog.Default()); err != nil {
		return err
	}
	if p.dir, err = suiteDir("pulsar"); err != nil {
		return err
	}
	port, release, err := reservePorts(2 + 4*len(p.Brokers))
	if err != nil {
		return err
	}
	afterSuite(func() {
		for _, server := range p.servers {
			server.Kill()
		}
		release()
	})
	for name, text := range p.settings(port, certificate) {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}

	if err := p.serve("org.apache.zookeeper.server.ZooKeeperServerMain", "zookeeper.conf"); err != nil {
		return err
	}
	store := "zk:" + Address(port)
	setup := p.java("org.apache.pulsar.PulsarClusterMetadataSetup", "--cluster", "standalone",
		"--metadata-store", store, "--configuration-metadata-store", store, "--initial-num-transaction-coordinators", "1",
		"--web-service-url", "http://"+p.Brokers[0].Web, "--broker-service-url", "pulsar://"+p.Brokers[0].Address)
	if output, err := execute(ctx, setup); err != nil {
		return fmt.Errorf("set up Pulsar's metadata: %w\n%s", err, lastLines(output.Stderr, 30))
	}
	const broker = "org.apache.pulsar.PulsarBrokerStarter"
	if err := errors.Join(
		p.serve(broker, "--broker-conf", "broker-0.conf", "--run-bookie", "--bookie-conf", "bookie.conf"),
		p.serve(broker, "--broker-conf", "broker-1.conf"),
	); err != nil {
		return err
	}
	if err := poll(p.ready); err != nil {
		return fmt.Errorf("start Pulsar: %w\n%s", err, p.Log())
	}
	return nil
}

func (p *Pulsar) ready() error {
	for _, broker := range p.Brokers {
		admin := p.Admin()
		admin.URL = "http://" + broker.Web
		if _, err := admin.Call(http.MethodGet, "/admin/v2/brokers/ready", ""); err != nil {
			return err
		}
		// The health check writes and reads a message.
		if _, err := admin.Call(http.MethodGet, "/admin/v2/brokers/health?topicVersion=V2", ""); err != nil {
			return err
		}
	}
	return nil
}

// Log returns the last warnings of the cluster's servers.
func (p *Pulsar) Log() string {
	var log strings.Builder
	for _, server := range p.servers {
		fmt.Fprintf(&log, "pid %d:\n%s\n", server.PID(), lastLines(server.Stderr(), 30))
	}
	return log.String()
}

func (p *Pulsar) serve(args ...string) error {
	server, err := spawn(p.java(args...))
	if err == nil {
		p.servers = append(p.servers, server)
	}
	return err
}

func (p *Pulsar) java(args ...string) *exec.Cmd {
	flags := []string{
		"-Xms128m", "-Xmx768m", "-XX:MaxDirectMemorySize=768m", "-Djava.io.tmpdir=" + p.dir,
		"-Dlog4j2.configurationFile=log4j2.properties", "-cp", filepath.Join(p.jars, "*"),
	}
	cmd := exec.Command(javaTool("java"), slices.Concat(quickJVM, managed.RequiredJVMFlags(), flags, args)...)
	cmd.Dir = p.dir
	return cmd
}
