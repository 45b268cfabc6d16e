package chaos_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"topicgate/gateway"
	"topicgate/test/harness"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults of all kinds to inject for each protocol; with 0, each quick kind comes once")
	seed       = flag.Uint64("seed", 1, "chooses the order of the faults, their victims and their lengths")
)

func TestMain(m *testing.M) {
	harness.IgnoreClientRaces()
	// These tests mostly wait. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

func long() bool { return *faultCount > 0 }

// cluster is real brokers of one kind, which the gateways reach through a network.
type cluster interface {
	// settings returns an instance's keys for the backend and the brokers' ports.
	settings() string
	// topicRequest is how the load's topic is made.
	topicRequest(name string) gateway.CreateRequest
	// topics returns those on the brokers whose names hold the part, as the gateway shows them.
	topics(t *testing.T, part string) []string
	// faults returns the brokers' own, all of them slow.
	faults(topic string) []fault
	// drive starts writers, and a consumer group named liveGroup.
	drive(t *testing.T, address string, l *load)
	// reread reads the topic from its start, as finalGroup.
	reread(t *testing.T, address string, l *load)
	// idempotent reports whether a message that its client repeats is stored once.
	idempotent() bool
}

func TestNothingIsLost(t *testing.T) {
	for protocol, start := range map[string]func(*testing.T, *network) cluster{"kafka": startKafka, "pulsar": startPulsar, "rocketmq": startRocketMQ} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, protocol, start)
			f.rollWithoutErrors()
			injected := f.cutCreations()
			for _, next := range f.schedule() {
				t.Logf("fault %d: %s", injected+1, next.name)
				next.inject(f)
				// A consumer can take half a minute to notice a lost connection, which only a long run waits for.
				if f.load.flows(t); long() {
					f.load.reads(t)
				}
				injected++
			}
			f.judgeMessages()
			f.judgeRecords()
			t.Logf("%d faults with seed %d", injected, *seed)
		})
	}
}

// schedule deals from shuffled decks, so that no kind is left out.
func (f *fleet) schedule() (all []fault) {
	deck := slices.Clone(quickFaults)
	if long() {
		deck = append(deck, f.cluster.faults(f.load.topic)...)
	}
	for len(all) == 0 || len(all) < *faultCount {
		f.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		all = append(all, deck...)
	}
	return all[:max(len(deck), *faultCount)]
}

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

var check = harness.Check
