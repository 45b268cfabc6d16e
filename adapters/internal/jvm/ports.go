package jvm

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"topicgate/internal/wait"
)

// Picked ports lie below the ephemeral range, where no outgoing connection takes them between runs.
const (
	firstPickedPort = 12000
	pickedPorts     = 6000
)

// claimed holds the ports of this process's brokers, which bind them only seconds after NewBroker.
var claimed sync.Map

// claim reports whether all the ports were unclaimed.
func claim(first, count int) bool {
	free := true
	for port := first; port < first+count; port++ {
		if _, taken := claimed.LoadOrStore(port, true); taken {
			free = false
		}
	}
	return free
}

func freePorts(count int) (int, error) {
	for range 100 {
		first := firstPickedPort + count*rand.IntN(pickedPorts/count)
		if claim(first, count) && tryPorts(first, count) == nil {
			return first, nil
		}
	}
	return 0, fmt.Errorf("find %d free ports from %d to %d: none on 127.0.0.1", count, firstPickedPort, firstPickedPort+pickedPorts-1)
}

func (b *Broker) highestPort() int { return math.MaxUint16 + 1 - b.recipe.Ports }

// checkPorts gives a JVM that was just killed a few seconds to let go.
func (b *Broker) checkPorts(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		err := tryPorts(b.recipe.Port, b.recipe.Ports)
		if err == nil {
			return nil
		}
		if attempt == 30 {
			return fmt.Errorf("%w; free that port, or choose another (%s remembers it)", err, b.Path(stateFile))
		}
		if !wait.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func tryPorts(first, count int) error {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
