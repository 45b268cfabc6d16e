package harness

import (
	"encoding/binary"
	"fmt"
	"net"
	"testing"
	"time"
)

// Crowd is connections that would hold a gateway's memory.
type Crowd struct {
	Size int
	// Join opens one of them.
	Join func() net.Conn
}

// Overload has a crowd join, and stay until the gateway turns some out. All the while the healthy client
// must be served, and memory stay within process.memory. Afterwards the gateway must be as it was.
func (g *Gateway) Overload(t testing.TB, crowd Crowd, healthy func()) {
	t.Helper()
	metric := func(name string) float64 {
		value, found := g.Metric(name)
		Check(t, Unless(found, "there is no metric %s", name))
		return value
	}
	healthy()
	baseline := map[string]float64{"go_goroutines": metric("go_goroutines"), "process_open_fds": metric("process_open_fds")}
	evicted := func() int { return len(g.Logs("connection closed", "overload", "process.memory")) }
	before, frameLimit := evicted(), metric("topicgate_frame_memory_limit_bytes")
	var conns []net.Conn
	for range crowd.Size {
		conns = append(conns, crowd.Join())
	}
	var held, resident float64
	var longest time.Duration
	measure := func() {
		// Go's own count leaves out the binary's pages, and the race detector's.
		held = max(held, metric("go_memstats_sys_bytes")-metric("go_memstats_heap_released_bytes"))
		if resident = max(resident, metric("process_resident_memory_bytes")); held > 2*frameLimit {
			t.Fatalf("the process holds %.0f bytes, and the budget is %.0f", held, 2*frameLimit)
		}
	}
	Eventually(t, func() error {
		measure()
		began := time.Now()
		healthy()
		longest = max(longest, time.Since(began))
		// Small buffers may overdraw the frames' half, but not once a large one has found room.
		if frames := metric("topicgate_frame_memory_bytes"); frames > frameLimit {
			t.Fatalf("frames hold %.0f bytes, and the limit is %.0f", frames, frameLimit)
		}
		measure()
		return Unless(evicted() > before, "none of the crowd is turned out")
	})
	t.Logf("%d connections, a budget of %.0f MiB: Go held %.0f MiB, %.0f were resident, and the healthy client's slowest turn took %s",
		crowd.Size, 2*frameLimit/(1<<20), held/(1<<20), resident/(1<<20), longest.Round(time.Millisecond))
	for _, conn := range conns {
		conn.Close()
	}
	Eventually(t, func() error {
		// Some slack is for the gateway's own connections to brokers, which come and go.
		for name, atRest := range baseline {
			if now := metric(name); now > atRest+15 {
				return fmt.Errorf("%s is %.0f, and was %.0f", name, now, atRest)
			}
		}
		frames := metric("topicgate_frame_memory_bytes")
		return Unless(frames == 0, "frames hold %.0f bytes", frames)
	})
	if counted, _ := g.Metric("topicgate_connections_closed_total", "cause=overload"); int(counted) <= before {
		t.Errorf("%.0f connections are counted as turned out, and %d were before", counted, before)
	}
}

// BegunFrame announces a frame of that size, and holds enough of it to need a large buffer.
func BegunFrame(size uint32) []byte {
	return append(binary.BigEndian.AppendUint32(nil, size), make([]byte, 70<<10)...)
}
