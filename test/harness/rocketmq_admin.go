package harness

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// RocketMQCommand is a remoting request or response.
type RocketMQCommand struct {
	Code     int               `json:"code"`
	Language string            `json:"language"`
	Version  int               `json:"version"`
	Flag     int               `json:"flag"`
	Opaque   int               `json:"opaque"`
	Remark   string            `json:"remark,omitempty"`
	Fields   map[string]string `json:"extFields"`
	Body     []byte            `json:"-"`
}

// Frame encodes a request, signed if there is an access key.
func (c RocketMQCommand) Frame(accessKey, secretKey string) ([]byte, error) {
	fields := map[string]string{}
	maps.Copy(fields, c.Fields)
	if accessKey != "" {
		fields["AccessKey"] = accessKey
		mac := hmac.New(sha1.New, []byte(secretKey))
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			mac.Write([]byte(fields[key]))
		}
		mac.Write(c.Body)
		fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	c.Fields, c.Language = fields, "JAVA"
	if c.Version == 0 {
		c.Version = 479
	}
	header, err := json.Marshal(c)
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(c.Body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(header)))
	return slices.Concat(frame, header, c.Body), err
}

// RocketMQCall sends one request on a new connection, signed if there is an access key, and returns the response.
// It shares no code with the gateway's codec.
func RocketMQCall(address, accessKey, secretKey string, request RocketMQCommand) (response RocketMQCommand, err error) {
	frame, err := request.Frame(accessKey, secretKey)
	if err != nil {
		return response, err
	}
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		return response, err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(Patience))
	if _, err := conn.Write(frame); err != nil {
		return response, err
	}
	// A broker's own requests may come first.
	for response.Flag&1 == 0 {
		var lengths [2]uint32
		if err := binary.Read(conn, binary.BigEndian, &lengths); err != nil {
			return response, err
		}
		if lengths[0] > 16<<20 || uint64(lengths[1])+4 > uint64(lengths[0]) {
			return response, fmt.Errorf("read from %s: a frame of %d bytes has a header of %d", address, lengths[0], lengths[1])
		}
		frame = make([]byte, lengths[0]-4)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return response, err
		}
		response = RocketMQCommand{Body: frame[lengths[1]:]}
		if err := json.Unmarshal(frame[:lengths[1]], &response); err != nil {
			return response, err
		}
	}
	return response, nil
}

// Call sends a request to the name server or a master, around the gateway and under the cluster's access key.
func (r *RocketMQ) Call(t testing.TB, address string, code int, fields map[string]string, body []byte) RocketMQCommand {
	t.Helper()
	response, err := RocketMQCall(address, r.AccessKey, r.SecretKey, RocketMQCommand{Code: code, Fields: fields, Body: body})
	Check(t, err)
	return response
}

// Must is Call for a request that must succeed.
func (r *RocketMQ) Must(t testing.TB, address string, code int, fields map[string]string, body []byte) RocketMQCommand {
	t.Helper()
	response := r.Call(t, address, code, fields, body)
	if response.Code != 0 {
		t.Fatalf("request %d to %s: code %d: %s", code, address, response.Code, response.Remark)
	}
	return response
}

// CreateTopic creates a topic with so many queues on each master in turn, and waits for its route.
// The type is RocketMQ's word for it, such as FIFO, or empty for none. A master with no queues is left out.
func (r *RocketMQ) CreateTopic(t testing.TB, name, messageType string, queues ...int) {
	t.Helper()
	for i, count := range queues {
		if count == 0 {
			continue
		}
		fields := map[string]string{
			"topic": name, "defaultTopic": "TBW102", "readQueueNums": strconv.Itoa(count), "writeQueueNums": strconv.Itoa(count),
			"perm": "6", "topicFilterType": "SINGLE_TAG", "order": "false",
		}
		if messageType != "" {
			fields["attributes"] = "+message.type=" + messageType
		}
		r.Must(t, r.Masters[i].Address, 17, fields, nil)
		Eventually(t, func() error {
			if route := r.Call(t, r.NameServer, 105, map[string]string{"topic": name}, nil); !strings.Contains(string(route.Body), r.Masters[i].Name) {
				return fmt.Errorf("the route of %s lacks %s", name, r.Masters[i].Name)
			}
			return nil
		})
	}
}

// DeleteTopic removes a topic from the masters and the name server.
func (r *RocketMQ) DeleteTopic(t testing.TB, name string) {
	t.Helper()
	for _, master := range r.Masters {
		r.Must(t, master.Address, 215, map[string]string{"topic": name}, nil)
	}
	r.Must(t, r.NameServer, 216, map[string]string{"topic": name}, nil)
}

// RocketMQTopic is a topic as the masters have it.
type RocketMQTopic struct {
	// Queues has a count for each master, which is zero on one that lacks the topic.
	Queues []int
	// Type is the message.type attribute.
	Type string
}

// Topics returns, by name, the topics that any master has and whose names hold the part.
func (r *RocketMQ) Topics(t testing.TB, part string) map[string]RocketMQTopic {
	t.Helper()
	topics := map[string]RocketMQTopic{}
	for i, master := range r.Masters {
		var all struct {
			TopicConfigTable map[string]struct {
				WriteQueueNums int
				Attributes     map[string]string
			}
		}
		Check(t, json.Unmarshal(r.Must(t, master.Address, 21, nil, nil).Body, &all))
		for name, config := range all.TopicConfigTable {
			if !strings.Contains(name, part) {
				continue
			}
			if _, seen := topics[name]; !seen {
				topics[name] = RocketMQTopic{Queues: make([]int, len(r.Masters)), Type: config.Attributes["message.type"]}
			}
			topics[name].Queues[i] = config.WriteQueueNums
		}
	}
	return topics
}

// Messages returns how many messages a topic's queues have taken. The count follows a send within moments.
func (r *RocketMQ) Messages(t testing.TB, name string) (total int64) {
	t.Helper()
	for i, count := range r.Topics(t, name)[name].Queues {
		for queue := range count {
			end := r.Must(t, r.Masters[i].Address, 30, map[string]string{"topic": name, "queueId": strconv.Itoa(queue)}, nil)
			offset, err := strconv.ParseInt(end.Fields["offset"], 10, 64)
			Check(t, err)
			total += offset
		}
	}
	return total
}

// CreateGroup creates a group that reads the first queue of a topic from its start. A new group may otherwise start at the end.
func (r *RocketMQ) CreateGroup(t testing.TB, name, topic string, ordered bool) {
	t.Helper()
	const commit, createGroup = 15, 200
	for _, master := range r.Masters {
		r.Must(t, master.Address, createGroup, nil, fmt.Appendf(nil, `{"groupName":%q,"consumeMessageOrderly":%t}`, name, ordered))
		r.Must(t, master.Address, commit, map[string]string{"topic": topic, "consumerGroup": name, "queueId": "0", "commitOffset": "0"}, nil)
	}
}
