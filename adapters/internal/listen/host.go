package listen

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/traffic"
	"topicgate/gateway"
	"topicgate/internal/capacity"
)

// Host runs the connections of one adapter.
type Host struct {
	// Running counts its goroutines.
	Running *sync.WaitGroup
	Gate    *capacity.Gate
	Logger  *slog.Logger
	Metrics *traffic.Metrics
}

// Serve runs serve for each connection to the port, in the background, until the port is closed. The gate's drain closes it.
func (h Host) Serve(port *net.TCPListener, serve func(*socket.Conn)) {
	h.Running.Go(func() {
		defer h.Gate.OnDrain(func() { port.Close() })()
		var pause time.Duration
		for {
			conn, err := port.AcceptTCP()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				// Out of descriptors, most likely: that passes.
				pause = min(2*pause+5*time.Millisecond, time.Second)
				h.Logger.Warn("cannot accept a connection", "listen", port.Addr().String(), "error", err)
				time.Sleep(pause)
			default:
				pause = 0
				client := socket.New(conn, h.Gate)
				h.Running.Go(func() { h.run(client, serve) })
			}
		}
	})
}

// run catches the panics that come before and after an adapter's own guard, as in a handshake.
func (h Host) run(client *socket.Conn, serve func(*socket.Conn)) {
	h.Metrics.Connections.Inc()
	defer h.Metrics.Connections.Dec()
	defer client.Close()
	ending.Guard(func() { serve(client) }, func(err error) {
		ending.Report(h.Logger, h.Metrics, "", gateway.Client{Address: client.RemoteAddr().String()}, err)
	})
}
