package pulsar_test

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"topicgate/test/harness"
)

// Command types and error codes of PulsarApi.proto, for what the client libraries do not let a test say or see.
const (
	cmdConnect, cmdConnected             = 2, 3
	cmdProducer, cmdProducerSuccess      = 5, 17
	cmdError                             = 14
	cmdPing, cmdPong                     = 18, 19
	cmdLookup, cmdLookupResponse         = 23, 24
	cmdListTopics, cmdListedTopics       = 32, 33
	cmdGetSchema, cmdSchema              = 34, 35
	cmdAuthChallenge, cmdAuthResponse    = 36, 37
	cmdCreateSchema, cmdCreatedSchema    = 39, 40
	cmdEndTxn, cmdEndedTxn               = 56, 57
	cmdWatch, cmdWatching, cmdWatchEvent = 64, 65, 66

	codeAuthentication, codeAuthorization, codeServiceNotReady = 3, 4, 6
	codeProducerBusy, codeTransactionNotFound                  = 16, 24
)

// proto is an encoded protobuf message.
type proto []byte

func (p proto) text(field protowire.Number, value string) proto {
	return protowire.AppendString(protowire.AppendTag(p, field, protowire.BytesType), value)
}

func (p proto) nest(field protowire.Number, value proto) proto { return p.text(field, string(value)) }

func (p proto) number(field protowire.Number, value uint64) proto {
	return protowire.AppendVarint(protowire.AppendTag(p, field, protowire.VarintType), value)
}

func (p proto) values(field protowire.Number) (found [][]byte) {
	for len(p) > 0 {
		number, _, size := protowire.ConsumeField(p)
		if size < 0 {
			break
		}
		if _, _, tag := protowire.ConsumeTag(p); number == field {
			found = append(found, p[tag:size])
		}
		p = p[size:]
	}
	return found
}

func (p proto) texts(field protowire.Number) (texts []string) {
	for _, value := range p.values(field) {
		text, _ := protowire.ConsumeString(value)
		texts = append(texts, text)
	}
	return texts
}

func (p proto) textAt(field protowire.Number) string { return strings.Join(p.texts(field), "") }

func (p proto) numberAt(field protowire.Number) (number uint64) {
	for _, value := range p.values(field) {
		number, _ = protowire.ConsumeVarint(value)
	}
	return number
}

type rawConn struct {
	net.Conn
	t *testing.T
}

// dialRaw sends CONNECT, as a client that can renew its login. The broker is a logical address, or "".
func dialRaw(t *testing.T, url, token, broker string) *rawConn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(url, "pulsar://"), harness.Patience)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	c := &rawConn{conn, t}
	connect := proto{}.text(1, "raw").text(3, token).number(4, 21).text(5, "token").nest(10, proto{}.number(1, 1))
	if broker != "" {
		connect = connect.text(6, broker)
	}
	c.write(cmdConnect, connect)
	return c
}

func (u *user) raw(broker string) *rawConn {
	u.t.Helper()
	c := dialRaw(u.t, u.replicas[0].url(u.instance), u.token(u.name, time.Hour), broker)
	c.expect(cmdConnected)
	return c
}

// rawTo returns a connection that leads to the topic's broker.
func (u *user) rawTo(topic string) *rawConn {
	u.t.Helper()
	return u.raw(u.ownerOf(topic))
}

// ownerOf returns the logical address of the topic's broker.
func (u *user) ownerOf(topic string) string {
	u.t.Helper()
	found := u.raw("").call(cmdLookup, proto{}.text(1, topic).number(2, 1), cmdLookupResponse)
	return strings.TrimPrefix(found.textAt(1), "pulsar://")
}

func frameOf(kind protowire.Number, body proto) []byte {
	command := proto{}.number(1, uint64(kind)).nest(kind, body)
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(command)+4)), uint32(len(command)))
	return append(frame, command...)
}

func (c *rawConn) write(kind protowire.Number, body proto) {
	c.t.Helper()
	_, err := c.Write(frameOf(kind, body))
	check(c.t, err)
}

// read answers keep-alives, and returns the next other command.
func (c *rawConn) read() (protowire.Number, proto, error) {
	c.SetReadDeadline(time.Now().Add(harness.Patience))
	for {
		var size uint32
		if err := binary.Read(c, binary.BigEndian, &size); err != nil {
			return 0, nil, err
		}
		frame := make(proto, size)
		if _, err := io.ReadFull(c, frame); err != nil {
			return 0, nil, err
		}
		if kind := protowire.Number(frame[4:].numberAt(1)); kind != cmdPing {
			return kind, proto(frame[4:].textAt(kind)), nil
		}
		c.write(cmdPong, nil)
	}
}

func (c *rawConn) expect(want protowire.Number) proto {
	c.t.Helper()
	kind, body, err := c.read()
	if err != nil || kind != want {
		c.t.Fatalf("got command %d %q (error: %v), want %d", kind, body, err, want)
	}
	return body
}

func (c *rawConn) call(kind protowire.Number, body proto, want protowire.Number) proto {
	c.t.Helper()
	c.write(kind, body)
	return c.expect(want)
}

func (c *rawConn) expectEnd() {
	c.t.Helper()
	if kind, _, err := c.read(); err == nil || strings.Contains(err.Error(), "timeout") {
		c.t.Fatalf("got command %d (error: %v), want the connection closed", kind, err)
	}
}

func wantCode(t *testing.T, answer proto, field protowire.Number, want uint64) {
	t.Helper()
	if got := answer.numberAt(field); got != want {
		t.Errorf("got code %d in %q, want %d", got, answer, want)
	}
}
