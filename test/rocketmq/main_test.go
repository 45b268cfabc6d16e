// Package rocketmq_test runs real RocketMQ clients through the built gateway, against two real masters and a real Redis.
package rocketmq_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/rlog"

	"topicgate/test/harness"
)

// The brokers take only the gateway's own key, so a client that reached one directly would fail.
// Their own auto-create is on. Retries come after a second, and the last delay level is the usual two hours.
var sharedCluster = harness.SharedRocketMQ(harness.RocketMQOptions{Logins: true, TLS: true, Properties: map[string]string{
	"messageDelayLevel": strings.Repeat("1s ", 17) + "2h", "timerPrecisionMs": "100", "autoCreateTopicEnable": "true",
	"traceTopicEnable": "true", "enablePropertyFilter": "true", "recallMessageEnable": "true",
}})

func TestMain(m *testing.M) {
	harness.IgnoreClientRaces()
	// These tests mostly wait. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", "10"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	rlog.SetLogger(silent{})
	harness.Main(m)
}

// silent drops the Go client's log.
type silent struct{}

func (silent) Debug(string, map[string]any)   {}
func (silent) Info(string, map[string]any)    {}
func (silent) Warning(string, map[string]any) {}
func (silent) Error(string, map[string]any)   {}
func (silent) Fatal(string, map[string]any)   {}
func (silent) Level(string)                   {}
func (silent) OutputPath(string) error        { return nil }
