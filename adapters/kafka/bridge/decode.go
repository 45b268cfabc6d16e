package bridge

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
)

const (
	// maxUnpacked bounds one partition's records once unpacked, with entryCost for each message and each header.
	maxUnpacked = 16 << 20
	entryCost   = 64

	// A batch's length counts from lengthEnd, and its checksum from checksumEnd.
	lengthEnd, magicAt, checksumEnd = 12, 16, 21

	codecBits, transactionalBit, controlBit = 0x07, 0x10, 0x20
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errTooLarge = refuse(kerr.MessageTooLarge, "a batch may unpack to %d bytes at most", maxUnpacked)
	errBroken   = refuse(kerr.InvalidRecord, "the batch's records are malformed")
)

// refusal is a Kafka error with a reason that a client may read.
type refusal struct {
	code   *kerr.Error
	reason string
}

func (r *refusal) Error() string { return r.reason }
func (r *refusal) Unwrap() error { return r.code }

func refuse(code *kerr.Error, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// decompressor is taken from a client that never connects, as franz-go bounds no other.
var decompressor = sync.OnceValues(func() (kgo.Decompressor, error) {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxUnpacked), kgo.DisableClientMetrics(),
		kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil
})

// Decode returns the messages in a partition's record batches, as a producer sends them. They may point into records.
func Decode(records []byte, partition int32) ([]gateway.Message, error) {
	u := unpacker{partition: partition}
	for len(records) > 0 {
		batch, rest, err := cut(records)
		if err == nil {
			err = u.unpack(batch)
		}
		if err != nil {
			return nil, err
		}
		records = rest
	}
	return u.messages, nil
}

// cut checks the first batch, without unpacking it.
func cut(records []byte) (batch kmsg.RecordBatch, rest []byte, err error) {
	if len(records) > magicAt && records[magicAt] != 2 {
		return batch, nil, refuse(kerr.UnsupportedForMessageFormat, "only the record format of Kafka 0.11 and later is taken")
	}
	if batch.ReadFrom(records) != nil || batch.Length < checksumEnd || int(batch.Length) > len(records)-lengthEnd {
		return batch, nil, refuse(kerr.CorruptMessage, "the batch is cut short")
	}
	end := lengthEnd + int(batch.Length)
	switch {
	case crc32.Checksum(records[checksumEnd:end], castagnoli) != uint32(batch.CRC):
		err = refuse(kerr.CorruptMessage, "the batch's checksum is wrong")
	case batch.Attributes&controlBit != 0:
		err = refuse(kerr.InvalidRecord, "a producer may not write control records")
	case batch.NumRecords < 1 || batch.LastOffsetDelta != batch.NumRecords-1:
		err = errBroken
	}
	return batch, records[end:], err
}

// unpacker reads records itself, since kmsg would allocate as many headers as a record claims.
type unpacker struct {
	partition int32
	messages  []gateway.Message
	cost      int64
}

func (u *unpacker) afford(bytes int64) bool {
	u.cost += bytes
	return u.cost <= maxUnpacked
}

func (u *unpacker) unpack(batch kmsg.RecordBatch) error {
	codecs, err := decompressor()
	if err != nil {
		return err
	}
	plain, err := codecs.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecBits))
	switch {
	case errors.Is(err, kgo.ErrMaxDecompress) || !u.afford(int64(len(plain))+int64(batch.NumRecords)*entryCost):
		return errTooLarge
	case err != nil:
		return refuse(kerr.InvalidRecord, "the batch cannot be unpacked: %v", err)
	}
	all := kbin.Reader{Src: plain}
	for range batch.NumRecords {
		if err := u.record(kbin.Reader{Src: all.VarintBytes()}, batch.FirstTimestamp); err != nil {
			return err
		}
	}
	if len(all.Src) > 0 {
		return errBroken
	}
	return nil
}

func (u *unpacker) record(r kbin.Reader, firstTimestamp int64) error {
	message := gateway.Message{Partition: u.partition}
	r.Int8() // attributes, of which there are none
	if millis := firstTimestamp + r.Varlong(); millis != -1 {
		message.Time = time.UnixMilli(millis)
	}
	r.Varint() // the offset's delta
	message.Key, message.Value = r.VarintBytes(), r.VarintBytes()
	headers := r.Varint()
	if headers < 0 || int(headers) > len(r.Src) {
		return errBroken
	}
	if !u.afford(int64(headers) * entryCost) {
		return errTooLarge
	}
	for range headers {
		message.Headers = append(message.Headers, gateway.Header{Key: r.VarintString(), Value: r.VarintBytes()})
	}
	if !r.Ok() || len(r.Src) > 0 {
		return errBroken
	}
	u.messages = append(u.messages, message)
	return nil
}
