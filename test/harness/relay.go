package harness

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// overlap is how much of a client's earlier bytes Link.Sent sees, for a text that two reads cut apart.
const overlap = 256

// Relay passes TCP connections on, as a load balancer does. Its zero value changes nothing.
type Relay struct {
	// Dial replaces net.Dial.
	Dial func(network, address string) (net.Conn, error)
	// Request and Response write a client's and a server's bytes in the relay's place. An error resets the link.
	Request, Response func(l *Link, data []byte) error
	// Abrupt resets a client's connection however its server ended.
	Abrupt bool
	// Accepted counts the connections.
	Accepted atomic.Int64

	links sync.Map
}

// Link is one relayed connection.
type Link struct {
	Client, Server net.Conn
	// Dead drops all that comes from now on, until either side ends.
	Dead atomic.Bool

	sent []byte
}

// Serve passes each connection to the first of the servers that answers. They take turns at being first.
func (r *Relay) Serve(t testing.TB, address string, servers ...string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	Check(t, err)
	t.Cleanup(func() {
		listener.Close()
		r.Reset()
	})
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.Accepted.Add(1)
			go r.connect(client, servers, turn)
		}
	}()
}

// Reset ends every connection without a goodbye, and returns their number.
func (r *Relay) Reset() (count int) {
	for l := range r.links.Range {
		l.(*Link).reset()
		count++
	}
	return count
}

func (r *Relay) connect(client net.Conn, servers []string, turn int) {
	dial := r.Dial
	if dial == nil {
		dial = net.Dial
	}
	for i := range servers {
		if server, err := dial("tcp", servers[(turn+i)%len(servers)]); err == nil {
			r.carry(&Link{Client: client, Server: server})
			return
		}
	}
	reset(client)
}

func (r *Relay) carry(l *Link) {
	r.links.Store(l, nil)
	defer r.links.Delete(l)
	go func() {
		if !l.pass(l.Client, l.Server, r.Request) {
			l.reset()
		} else if half, ok := l.Server.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // it may be closed already
		}
	}()
	if !l.pass(l.Server, l.Client, r.Response) || r.Abrupt {
		l.reset()
	}
	l.Client.Close()
	l.Server.Close()
}

// pass carries one direction, and reports whether it came to an orderly end.
func (l *Link) pass(from, to net.Conn, write func(*Link, []byte) error) bool {
	for buffer := make([]byte, 32<<10); ; {
		size, err := from.Read(buffer)
		switch data := buffer[:size]; {
		case size == 0 || l.Dead.Load():
		case write == nil:
			_, err = to.Write(data)
		default:
			if from == l.Client {
				l.sent = append(l.sent[max(0, len(l.sent)-overlap):], data...)
			}
			err = write(l, data)
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// Sent tells a Request function whether the client's latest bytes hold the text.
func (l *Link) Sent(text string) bool { return bytes.Contains(l.sent, []byte(text)) }

// Write writes all of the data, for a Request or Response function.
func Write(to net.Conn, data []byte) error {
	_, err := to.Write(data)
	return err
}

func (l *Link) reset() {
	reset(l.Client)
	reset(l.Server)
}

func reset(conn net.Conn) {
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0) // it may be closed already
	}
	conn.Close()
}
