package chaos_test

import (
	"net"
	"strings"
	"syscall"
	"time"

	"topicgate/internal/redistest"
	"topicgate/test/harness"
)

// fault breaks something, and returns once it is repaired.
type fault struct {
	name   string
	inject func(*fleet)
}

var quickFaults = []fault{
	{"a gateway is killed", (*fleet).killReplica},
	{"clients' connections are reset", func(f *fleet) { f.reset(f.front) }},
	{"brokers' connections are reset", func(f *fleet) { f.reset(f.back) }},
	{"clients' connections stall", func(f *fleet) { f.stall(f.front) }},
	{"brokers' connections stall", func(f *fleet) { f.stall(f.back) }},
	{"clients' frames are sliced", func(f *fleet) { f.slice(f.front) }},
	{"brokers' frames are sliced", func(f *fleet) { f.slice(f.back) }},
	{"Redis comes back empty", (*fleet).loseRedis},
	{"Redis fails over", (*fleet).failRedisOver},
	{"policies are reloaded in a storm", (*fleet).reloadStorm},
	{"a disk is full", (*fleet).fillDisk},
}

func (f *fleet) killReplica() {
	r := f.anyReplica()
	r.Kill()
	f.aWhile()
	r.Start()
}

// reset lets frames pile up first, so that some are cut off in flight.
func (f *fleet) reset(n *network) {
	n.stalled.Lock()
	defer n.stalled.Unlock()
	time.Sleep(50 * time.Millisecond)
	if n.Reset() == 0 {
		f.t.Error("no connection passes the relays")
	}
}

func (f *fleet) stall(n *network) {
	n.stalled.Lock()
	defer n.stalled.Unlock()
	f.aWhile()
}

func (f *fleet) slice(n *network) {
	n.slicing.Store(true)
	defer n.slicing.Store(false)
	f.load.flows(f.t)
	f.aWhile()
}

func (f *fleet) loseRedis() {
	f.redis.Load().Kill()
	f.load.flows(f.t)
	f.redis.Load().RestartEmpty()
	f.create(f.anyReplica())
}

// failRedisOver moves one address to a replica, as a hosted Redis does.
func (f *fleet) failRedisOver() {
	master, standby := f.redis.Load(), redistest.New(f.t)
	host, port, err := net.SplitHostPort(master.Addr())
	check(f.t, err)
	check(f.t, master.Client().ConfigSet(f.t.Context(), "repl-diskless-sync-delay", "0").Err())
	client := standby.Client()
	check(f.t, client.Do(f.t.Context(), "replicaof", host, port).Err())
	harness.Eventually(f.t, func() error {
		info := client.Info(f.t.Context(), "replication").Val()
		return harness.Unless(strings.Contains(info, "master_link_status:up"), "the standby has not caught up: %s", info)
	})
	master.Kill()
	f.redis.Store(standby)
	f.aWhile() // it refuses writes meanwhile
	check(f.t, client.Do(f.t.Context(), "replicaof", "no", "one").Err())
	f.create(f.anyReplica())
}

func (f *fleet) reloadStorm() {
	r := f.anyReplica()
	reloads := func(result string) float64 {
		count, _ := r.Metric("topicgate_reloads_total", "result="+result)
		return count
	}
	for _, result := range []string{"success", "failure", "success"} {
		before := reloads(result)
		for range 10 {
			text := policy(f.random.Int())
			if result == "failure" {
				text += "deny contains {"
			}
			r.WriteFile(policyFile, text)
			r.Signal(syscall.SIGHUP)
			time.Sleep(20 * time.Millisecond)
		}
		harness.Eventually(f.t, func() error { return harness.Unless(reloads(result) > before, "no reload ended in %s", result) })
	}
}

func (f *fleet) fillDisk() {
	r := f.anyReplica()
	defer r.FillDisk()()
	f.create(r)
	r.WaitForLog("cannot write the state snapshot")
	r.WaitForLog("the decision log cannot be written")
	f.load.flows(f.t)
}

// cutCreations kills a replica just before, and just after, each request to Redis or a broker that
// a creation makes. A short run takes only the first two, which reserve the topic and then make it.
func (f *fleet) cutCreations() (count int) {
	if !long() {
		if !f.cutCreation(2, true) {
			f.t.Fatal("a creation took fewer than two requests")
		}
		return 1
	}
	for f.cutCreation(int64(1+count/2), count%2 == 1) {
		count++
	}
	return count
}

// cutCreation reports whether the creation came as far as that request.
func (f *fleet) cutCreation(request int64, deliver bool) bool {
	r, topic := f.anyReplica(), harness.Unique(f.prefix)
	f.awaitRunning(r)
	t := &trap{text: []byte(topic), deliver: deliver, sprung: make(chan struct{}), released: make(chan struct{})}
	t.left.Store(request)
	for _, n := range []*network{f.back, f.store} {
		n.trap.Store(t)
		defer n.trap.Store(nil)
	}
	ended := make(chan error, 1)
	go func() { ended <- f.tryCreate(r, topic) }()
	select {
	case err := <-ended:
		close(t.released)
		check(f.t, err)
		f.created = append(f.created, topic)
		return false
	case <-t.sprung:
	}
	f.t.Logf("a gateway is killed at request %d of a creation, delivered: %t", request, deliver)
	r.Kill()
	close(t.released)
	if <-ended == nil {
		f.created = append(f.created, topic)
	}
	r.Start()
	f.load.flows(f.t)
	return true
}
