package manage_test

import (
	"fmt"
	"sync"
	"testing"

	"topicgate/gateway"
	"topicgate/test/harness"
)

// startTripwire starts a proxy to Redis that passes nothing more of a connection once that sends the text.
func startTripwire(t *testing.T, redis, text string) (address string, tripped <-chan struct{}) {
	t.Helper()
	signal := make(chan struct{})
	trip := sync.OnceFunc(func() { close(signal) })
	relay := &harness.Relay{Request: func(l *harness.Link, data []byte) error {
		if !l.Sent(text) {
			return harness.Write(l.Server, data)
		}
		l.Dead.Store(true)
		trip()
		return nil
	}}
	address = harness.Address(harness.Ports(t, 1))
	relay.Serve(t, address, redis)
	return address, signal
}

// importAfterACrash kills a replica when the brokers have made an import's topics, and Redis has yet to hear of it.
func importAfterACrash(o *operator) {
	o.newUser("~ann")
	o.create(gateway.CreateRequest{Name: "~2"})
	o.write("~.csv", "name,partitions,description\n~0,2,Row 0\n~1,2,Row 1\n~2,4,Row 2\n")
	importing := harness.Start(o.t, o.command("topic import ~.csv --update --instance orders --server", o.doomed.URL))
	select {
	case <-o.storingGrants:
	case <-o.ctx.Done():
		o.t.Fatal("the import never came to its grants")
	}
	o.doomed.Kill()
	output := importing.Wait()
	equal(o.t, "exit status", output.ExitCode, 1)
	o.sees(output.Stderr, "the same command again takes up the rest")
	o.wantOnBrokers("0:2x2 1:2x2 2:2x2")

	output = o.exits(0, "topic import ~.csv --update")
	o.sees(output.Stdout, "1 topic updated, 2 topics unchanged")
	o.sees(output.Stderr, "~0, ~1: an earlier creation was cut off")
	o.wantOnBrokers("0:2x2 1:2x2 2:4x2")
	page, err := o.api.FindTopics(o.ctx, orders, gateway.TopicQuery{Search: o.prefix})
	check(o.t, err)
	equal(o.t, "listed", len(page.Topics), 3)
	for i, topic := range page.Topics {
		equal(o.t, "record", fmt.Sprint(topic.Origin, " ", topic.Description), fmt.Sprint("manual Row ", i))
		check(o.t, o.send("~ann", topic.Name))
	}
}
