package rocketmq

import (
	"encoding/binary"
	"hash/crc32"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"topicgate/adapters/internal/stream"
	"topicgate/adapters/rocketmq/internal/wire"
)

// The address that the double writes into messages and ids, 10.9.8.7:10911.
const (
	backendIP     = "10.9.8.7"
	backendHost   = "\x0a\x09\x08\x07\x00\x00\x2a\x9f"
	backendDigits = "0A09080700002A9F"
)

// double is a name server and one master, with the topics orders and secret. It
// answers the gateway's own requests, and leaves those of clients to the test.
type double struct {
	testing.TB
	nameServer string
	master     atomic.Pointer[string]
	// log holds the stored messages by their offset.
	log   sync.Map
	heard chan relayed
}

// relayed is a command that has reached the master.
type relayed struct {
	*wire.Command
	conn net.Conn
}

func newDouble(t testing.TB) *double {
	d := &double{TB: t, heard: make(chan relayed, 100)}
	d.nameServer = d.listen()
	d.master.Store(new(d.listen()))
	return d
}

func (d *double) listen() string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(d, err)
	d.Cleanup(func() { socket.Close() })
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go d.serve(conn)
		}
	}()
	return socket.Addr().String()
}

func (d *double) serve(conn net.Conn) {
	defer conn.Close()
	for in := stream.NewReader(conn, wire.MaxFrame, testPatience); ; {
		var request wire.Command
		if frame, err := in.Next(); err != nil || request.Parse(frame) != nil {
			return
		}
		r := relayed{request.Clone(), conn}
		if code, body, own := d.ownAnswer(&request); own {
			r.answer(code, body)
		} else {
			d.heard <- r
		}
	}
}

func (d *double) ownAnswer(request *wire.Command) (code wire.Code, body string, own bool) {
	const config = `{"readQueueNums":1,"writeQueueNums":1,"perm":6,"attributes":{"message.type":"NORMAL"}}`
	group := `{"brokerName":"a","cluster":"Main","brokerAddrs":{0:"` + *d.master.Load() + `"}}`
	topic := request.Text(topicField)
	switch missing := topic != "orders" && topic != "secret" && topic != "%RETRY%billing"; {
	case request.IsResponse():
	case request.Code == wire.GetCluster:
		return wire.Success, `{"brokerAddrTable":{"a":` + group + `}}`, true
	case request.Code == wire.ListTopics || request.Code == wire.ClusterTopics:
		return wire.Success, `{"brokerAddr":"` + backendIP + `:10911","topicList":["orders","secret","TBW102","%RETRY%billing","%RETRY%audit"]}`, true
	case request.Code == wire.BrokerConfig:
		return wire.Success, "", true
	case request.Code == wire.AllTopicConfigs:
		return wire.Success, `{"topicConfigTable":{"orders":` + config + `,"secret":` + config + `}}`, true
	case (request.Code == wire.GetRoute || request.Code == wire.TopicConfig) && missing:
		return wire.NoTopic, "", true
	case request.Code == wire.GetRoute:
		return wire.Success, `{"brokerDatas":[` + group + `],"filterServerTable":{"` + backendIP + `:10911":[]},"queueDatas":[{"brokerName":"a"}]}`, true
	case request.Code == wire.TopicConfig:
		return wire.Success, config, true
	case request.Code == wire.ViewMessage:
		offset, _ := request.Int("offset")
		if message, found := d.log.Load(offset); found {
			return wire.Success, message.(string), true
		}
		return wire.SystemError, "", true
	}
	return 0, "", false
}

// next returns the next command that reaches the master, which must have the code.
func (d *double) next(code wire.Code) relayed {
	d.Helper()
	select {
	case r := <-d.heard:
		equal(d, "the code that reached the master", r.Code, code)
		return r
	case <-time.After(testPatience):
		d.Fatalf("no command %d reached the master", code)
		return relayed{}
	}
}

func (r relayed) answer(code wire.Code, body string, pairs ...string) {
	response := r.Reply(code, "")
	response.Body = []byte(body)
	for i := 0; i < len(pairs); i += 2 {
		response.Set(pairs[i], pairs[i+1])
	}
	r.write(response)
}

func (r relayed) write(command *wire.Command) {
	_, _ = r.conn.Write(command.Append(nil)) // the client's side shows a failure
}

func sized(width int, text string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))[4-width:]) + text
}

func properties(pairs ...string) (all string) {
	for i, text := range pairs {
		all += text + "\x01\x02"[i%2:][:1]
	}
	return all
}

// stored returns a message as a broker keeps it.
func stored(offset int64, topic string, pairs ...string) string {
	const body = "the body"
	raw := append(make([]byte, 48), backendHost+"12345678"+backendHost+"123456789012"+sized(4, body)+sized(1, topic)+sized(2, properties(pairs...))...)
	for i, n := range []uint32{uint32(len(raw)), 0xDAA320A7, crc32.ChecksumIEEE([]byte(body)) &^ (1 << 31)} {
		binary.BigEndian.PutUint32(raw[4*i:], n)
	}
	binary.BigEndian.PutUint64(raw[28:], uint64(offset))
	return string(raw)
}

func (d *double) store(offset int64, topic string, pairs ...string) {
	d.log.Store(offset, stored(offset, topic, pairs...))
}

func batched(pairs ...string) string {
	return string(make([]byte, 16)) + sized(4, "the body") + sized(2, properties(pairs...))
}
