package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"topicgate/gateway"
	"topicgate/test/harness"
	"topicgate/test/ledger"
)

// promise is what a kind of consumer guarantees without a gateway, beyond losing nothing.
type promise struct{ ordered, once bool }

// load is keyed traffic on a topic, over both replicas.
type load struct {
	ledger.Ledger
	u      *user
	groups map[string]promise
	// catchUp brings the ledger up to date, and stop returns when nothing more is sent.
	catchUp, stop func()

	mu         sync.Mutex
	lastAck    map[string]time.Time
	longestGap time.Duration
}

func (u *user) newLoad(groups map[string]promise) *load {
	return &load{u: u, groups: groups, catchUp: func() {}, lastAck: map[string]time.Time{}}
}

func (l *load) sent(entry ledger.Entry, err error, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Sent(entry, err); err == nil {
		if last, known := l.lastAck[entry.Key]; known {
			l.longestGap = max(l.longestGap, at.Sub(last))
		}
		l.lastAck[entry.Key] = at
	}
}

// gap returns the longest time between two acknowledgements of a key since it was last asked.
func (l *load) gap() (longest time.Duration) {
	l.catchUp()
	l.mu.Lock()
	defer l.mu.Unlock()
	longest, l.longestGap = l.longestGap, 0
	return longest.Round(time.Millisecond)
}

// flow returns once some more has been acknowledged, and every group has read all up to there.
func (l *load) flow() {
	l.u.t.Helper()
	const more = 12
	l.catchUp()
	wanted := l.Check("").Acknowledged + more
	harness.Eventually(l.u.t, func() error {
		l.catchUp()
		return harness.Unless(l.Check("").Acknowledged >= wanted, "fewer than %d messages are acknowledged", wanted)
	})
	// No group of this name reads, so it lacks all that was acknowledged.
	due := l.Check("").Lost
	for group := range l.groups {
		harness.Eventually(l.u.t, func() error {
			l.catchUp()
			report := l.Check(group)
			return harness.Unless(!slices.ContainsFunc(report.Lost, func(body string) bool { _, is := slices.BinarySearch(due, body); return is }), "group %s: %s", group, report)
		})
	}
}

// judge stops the writers, and holds each group to its promise. After a gateway's end, any client may repeat itself.
func (l *load) judge(interrupted bool) {
	l.u.t.Helper()
	l.stop()
	for group, promised := range l.groups {
		harness.Eventually(l.u.t, func() error {
			l.catchUp()
			report := l.Check(group)
			return harness.Unless(len(report.Lost) == 0, "group %s: %s", group, report)
		})
		report := l.Check(group)
		if l.u.t.Logf("group %s: %s", group, report); !promised.ordered {
			report.Reordered = nil
		}
		if err := report.Err(interrupted || !promised.once); err != nil {
			l.u.t.Errorf("group %s: %v", group, err)
		}
	}
}

// goLoad uses the client's own timeouts, and no retries.
func (u *user) goLoad(topic string) *load {
	l := u.newLoad(map[string]promise{"orderly": {ordered: true, once: true}, "concurrent": {once: true}})
	l.goConsumer(topic, "orderly", 0, consumer.WithConsumerOrder(true))
	l.goConsumer(topic, "concurrent", 1)
	ctx, cancel := context.WithCancel(u.ctx)
	var writers sync.WaitGroup
	for i, gate := range u.replicas {
		p := u.producer(producer.WithNameServer([]string{gate.address(u.instance)}), producer.WithQueueSelector(producer.NewHashQueueSelector()),
			producer.WithSendMsgTimeout(3*time.Second))
		for key := range 3 {
			writers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
					entry := l.Next(fmt.Sprintf("k%d", 3*i+key))
					_, err := u.try(p, text(topic, entry.Value()).WithShardingKey(entry.Key))
					l.sent(entry, err, time.Now())
				}
			})
		}
	}
	l.stop = func() { cancel(); writers.Wait() }
	u.t.Cleanup(l.stop)
	return l
}

func (l *load) goConsumer(topic, group string, replica int, options ...consumer.Option) {
	u := l.u
	options = append(options, consumer.WithNameServer([]string{u.replicas[replica].address(u.instance)}))
	c, err := rocketmq.NewPushConsumer(u.consumerOptions(u.named(group), options...)...)
	check(u.t, err)
	check(u.t, c.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, message := range messages {
			l.Read(group, string(message.Body))
		}
		return consumer.ConsumeSuccess, nil
	}))
	u.t.Cleanup(func() { _ = c.Shutdown() })
	check(u.t, c.Start())
}

func (m *mover) grpcLoad(program *harness.RocketMQProgram, ordered bool) (string, *load) {
	ending, messageType, group := "unordered", gateway.MessageNormal, m.named("push")
	if ordered {
		ending, messageType = "fifo", gateway.MessagePartitionOrder
	}
	topic := m.create(ending, messageType, 2)
	m.cluster.CreateGroup(m.t, group, topic, ordered)
	return topic, m.javaLoad(program, topic, map[string]promise{"push": {ordered: ordered}})
}

// javaLoad runs a Load of clients/, and follows what it prints.
func (u *user) javaLoad(program *harness.RocketMQProgram, topic string, groups map[string]promise) *load {
	l, stop := u.newLoad(groups), filepath.Join(u.t.TempDir(), "stop")
	process := harness.Start(u.t, program.Command(u.nameServer(), u.name, u.secret, topic, stop, u.replicas[1].address(u.instance)))
	// A JVM's start is all on one thread, which a busy machine leaves little time.
	for giveUp := time.Now().Add(3 * harness.Patience); !strings.Contains(process.Stdout(), "started\n"); time.Sleep(100 * time.Millisecond) {
		if !process.Running() || time.Now().After(giveUp) {
			u.t.Fatal("the Java clients did not start")
		}
	}
	var done int
	l.catchUp = func() {
		out := process.Stdout()
		out = out[done : strings.LastIndexByte(out, '\n')+1]
		done += len(out)
		for line := range strings.Lines(out) {
			switch words := strings.Fields(line); {
			case len(words) == 3 && words[0] == "read":
				l.Read(words[1], words[2])
			case len(words) == 4 && words[0] == "sent":
				key, _, _ := strings.Cut(words[1], "#")
				ms, err := strconv.ParseInt(words[3], 10, 64)
				check(u.t, err)
				if words[2] != "ok" {
					err = errors.New(words[2])
				}
				l.sent(l.Next(key), err, time.UnixMilli(ms))
			}
		}
	}
	l.stop = func() {
		check(u.t, os.WriteFile(stop, nil, 0o600))
		process.WaitForLine("stopped")
	}
	return l
}
