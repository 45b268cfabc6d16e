package listen

import (
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"

	dto "github.com/prometheus/client_model/go"

	"topicgate/adapters/internal/ending"
	"topicgate/adapters/internal/socket"
	"topicgate/adapters/internal/traffic"
)

func TestAPanicInAHandshakeEndsOneConnection(t *testing.T) {
	port, err := Bind("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host := Host{Running: new(sync.WaitGroup), Logger: slog.New(slog.DiscardHandler), Metrics: traffic.New(nil, "events")}
	host.Serve(port, func(client *socket.Conn) {
		first := make([]byte, 1)
		if _, _ = client.Read(first); first[0] == '!' {
			panic("as planned")
		}
		_, _ = client.Write(first)
	})
	for _, c := range []struct{ sent, answer string }{{"!", ""}, {"a", "a"}} {
		conn, err := net.Dial("tcp", port.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, c.sent)
		if answer, err := io.ReadAll(conn); err != nil || string(answer) != c.answer {
			t.Errorf("%q was answered %q (error: %v)", c.sent, answer, err)
		}
		conn.Close()
	}
	port.Close()
	host.Running.Wait()
	var panics dto.Metric
	if err := host.Metrics.Closed.WithLabelValues(string(ending.Panic)).Write(&panics); err != nil || panics.GetCounter().GetValue() != 1 {
		t.Errorf("counted %v (error: %v)", &panics, err)
	}
}
