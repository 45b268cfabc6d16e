package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"topicgate/gateway"
	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

var everyStage = flag.Bool("every-stage", false, "kill a gateway at every stage of a migration, and run the real MirrorMaker 2")

// The target's broker has the id of one of the source's.
var sharedTarget = harness.SharedKafka(harness.KafkaOptions{IDs: []int{1001}, Properties: map[string]string{"auto.create.topics.enable": "false"}})

// fleet is replicas with a source and a target, and one topic.
type fleet struct {
	source, target *harness.Kafka
	replicas       []*site
	// address is where clients connect: a balancer if there are several replicas.
	address string
	topic   string
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	return &fleet{source: sharedCluster(t), target: sharedTarget(t)}
}

func (f *fleet) setup(redis string, keys ...string) setup {
	return setup{kafka: f.source, redis: redis, keys: append(keys, fmt.Sprintf("target: {addresses: [%s]}", f.target.Addresses()[0]))}
}

// startAlone starts one replica with the embedded store.
func startAlone(t *testing.T, partitions int64) *fleet {
	t.Helper()
	f := newFleet(t)
	f.replicas = []*site{f.setup("").start(t)}
	f.address, f.topic = f.replicas[0].address, f.replicas[0].newTopic(t, partitions, 1)
	return f
}

func startBalanced(t *testing.T) *fleet {
	t.Helper()
	f, port := newFleet(t), harness.Ports(t, 1+brokerPorts)
	f.address = harness.Address(port)
	config := f.setup(redistest.New(t).URL(), "advertise: "+f.address)
	f.replicas = []*site{config.start(t), config.start(t)}
	for offset := range 1 + brokerPorts {
		// franz-go takes an orderly close before the first answer for a mistake in its settings.
		balancer := &harness.Relay{Abrupt: true}
		balancer.Serve(t, harness.Address(port+offset), harness.Address(f.replicas[0].port+offset), harness.Address(f.replicas[1].port+offset))
	}
	f.topic = f.replicas[0].newTopic(t, 3, 1)
	return f
}

// up returns a replica that runs.
func (f *fleet) up() *site { return f.replicas[slices.IndexFunc(f.replicas, (*site).Running)] }

// client returns a franz-go client that must dial no broker.
func (f *fleet) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	var dialer harness.Dialer
	client, err := kgo.NewClient(append(harness.Plaintext(f.address).FranzOptions(&dialer), options...)...)
	check(t, err)
	t.Cleanup(func() {
		client.Close()
		if !t.Failed() {
			f.source.AssertNotDialed(t, dialer.Dialed())
			f.target.AssertNotDialed(t, dialer.Dialed())
		}
	})
	return client
}

func (f *fleet) selection() gateway.Selection { return gateway.Selection{Topics: []string{f.topic}} }

// step has a timeout that no starved machine uses up.
func (f *fleet) step(overrides ...string) gateway.MigrationStep {
	return gateway.MigrationStep{Selection: f.selection(), Overrides: overrides, TimeoutMs: harness.Patience.Milliseconds()}
}

func (f *fleet) start(t *testing.T, options gateway.MigrationOptions) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := f.up().api.StartMigration(t.Context(), instance, gateway.MigrationRequest{Selection: f.selection(), MigrationOptions: options})
		return err
	})
	f.await(t, gateway.StageReady)
}

// ask repeats a cutover or a rollback until it is on record.
func (f *fleet) ask(t *testing.T, want gateway.Stage, step gateway.MigrationStep) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if want == gateway.StageMoved {
			_, err = f.up().api.Cutover(t.Context(), instance, step)
		} else {
			_, err = f.up().api.Rollback(t.Context(), instance, step)
		}
		return err
	})
}

// move cuts over for StageMoved, and rolls back for StageReady.
func (f *fleet) move(t *testing.T, want gateway.Stage, overrides ...string) {
	t.Helper()
	f.ask(t, want, f.step(overrides...))
	equal(t, "failure", f.await(t, want).Failure, "")
}

func (f *fleet) status(t *testing.T, progress bool) (found gateway.Migration) {
	t.Helper()
	harness.Eventually(t, func() error {
		listed, err := f.up().api.Migrations(t.Context(), instance, f.selection(), progress)
		if err == nil && len(listed) == 1 {
			found = listed[0]
			return nil
		}
		return fmt.Errorf("got migrations %+v: %w", listed, err)
	})
	return found
}

// await waits until the migration is at rest, which must be at the given stage.
func (f *fleet) await(t *testing.T, want gateway.Stage) (found gateway.Migration) {
	t.Helper()
	harness.Eventually(t, func() error {
		if found = f.status(t, false); !found.Stage.AtRest() {
			return fmt.Errorf("the migration is at %+v", found)
		}
		return nil
	})
	if found.Stage != want {
		t.Fatalf("got %+v, want stage %s", found, want)
	}
	return found
}

// killAt kills the replica that next takes the migration to a stage, while act runs or after it.
func (f *fleet) killAt(t *testing.T, stage gateway.Stage, act func()) (victim *site) {
	t.Helper()
	entered := func(s *site) int { return strings.Count(s.Stderr(), fmt.Sprintf(`"stage":%q,"backend"`, stage)) }
	ctx, before := patient(t), []int{entered(f.replicas[0]), entered(f.replicas[1])}
	var watching sync.WaitGroup
	if stage == gateway.StageQueued { // no replica drives it there: the one that is asked records it
		victim = f.up()
	} else {
		watching.Go(func() {
			for i := 0; victim == nil && ctx.Err() == nil; i = 1 - i {
				if time.Sleep(time.Millisecond); entered(f.replicas[i]) > before[i] {
					victim = f.replicas[i]
					victim.Signal(os.Kill)
				}
			}
		})
	}
	act()
	if watching.Wait(); victim == nil {
		t.Fatalf("no replica reached stage %s: %+v", stage, f.status(t, false))
	}
	victim.Kill()
	t.Logf("killed a replica on its entering stage %s, and the migration is at %s", stage, f.status(t, false).Stage)
	return victim
}

// retireSource makes the target the backend, one replica at a time.
func (f *fleet) retireSource(t *testing.T, between func()) {
	t.Helper()
	for _, replica := range f.replicas {
		config, err := os.ReadFile(replica.ConfigFile())
		check(t, err)
		lines := slices.DeleteFunc(strings.Split(string(config), "\n"), func(line string) bool { return strings.HasPrefix(line, "    backend:") })
		replica.Stop()
		replica.WriteFile("topicgate.yaml", strings.Replace(strings.Join(lines, "\n"), "target: {", "backend: {name: target, ", 1))
		replica.Start()
		between()
	}
}
