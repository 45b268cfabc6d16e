package chaos_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"topicgate/gateway"
	"topicgate/test/harness"
)

// judgeMessages allows the live group duplicates, which a lost commit brings. The final one reads what is stored.
func (f *fleet) judgeMessages() {
	l := f.load
	l.endWriting()
	l.writers.Wait()
	for client, count := range l.aborts {
		if f.t.Logf("%s aborted %d transactions", client, count.Load()); count.Load() == 0 {
			f.t.Errorf("%s aborted no transaction, so none could have been read", client)
		}
	}
	f.cluster.reread(f.t, f.address, l)
	for group, duplicatesAllowed := range map[string]bool{liveGroup: true, finalGroup: !f.cluster.idempotent()} {
		// A long run leaves more than a slow reader gets through in one wait, so each wait is for headway.
		for missing := len(l.Check(group).Lost); missing > 0; missing = len(l.Check(group).Lost) {
			harness.Eventually(f.t, func() error {
				report := l.Check(group)
				return harness.Unless(len(report.Lost) < missing, "group %s: %s", group, report)
			})
			time.Sleep(200 * time.Millisecond)
		}
		report := l.Check(group)
		if err := report.Err(duplicatesAllowed); err != nil {
			f.t.Errorf("group %s: %v", group, err)
		}
		f.t.Logf("group %s: %d acknowledged, %d failed, %d duplicates", group, report.Acknowledged, report.Failed, len(report.Duplicates))
	}
}

// judgeRecords waits until each replica has exactly the brokers' topics, and counts nothing else against the limits.
func (f *fleet) judgeRecords() {
	for _, end := range slices.Backward(f.load.closers) {
		end()
	}
	f.front.Reset() // RocketMQ's client leaves connections open
	for _, r := range f.replicas {
		harness.Eventually(f.t, func() error { return f.compareRecords(r) })
	}
}

func (f *fleet) compareRecords(r *replica) error {
	records, err := r.api.ListTopics(f.t.Context(), instance)
	state, failure := r.api.DescribeInstance(f.t.Context(), instance)
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	records = slices.DeleteFunc(records, func(record gateway.Topic) bool { return !strings.Contains(record.Name, f.prefix) })
	var recorded []string
	var partitions int64
	for _, record := range records {
		recorded, partitions = append(recorded, record.Name), partitions+gateway.Value(record.Partitions)
	}
	existing := f.cluster.topics(f.t, f.prefix)
	slices.Sort(recorded)
	if slices.Sort(existing); !slices.Equal(recorded, existing) {
		return fmt.Errorf("the records have %v, and the brokers %v", recorded, existing)
	}
	for _, topic := range f.created {
		if !slices.ContainsFunc(existing, func(name string) bool { return strings.HasSuffix(name, topic) }) {
			return fmt.Errorf("topic %s was created, and is gone", topic)
		}
	}
	type usage struct{ topics, partitions, connections, producers, consumers int64 }
	used := usage{state.Topics.Used, state.Partitions.Used, state.Connections.Used, state.Producers.Used, state.Consumers.Used}
	wanted := usage{topics: int64(len(existing)), partitions: partitions}
	return harness.Unless(used == wanted, "the limits count %+v, want %+v", used, wanted)
}
