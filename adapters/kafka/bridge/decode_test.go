package bridge

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"topicgate/gateway"
)

var codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

var sample = []gateway.Message{
	{Key: []byte("key"), Value: []byte("value"), Time: time.UnixMilli(1000), Partition: 3, Headers: []gateway.Header{{Key: "a", Value: []byte{}}, {Key: "a"}}},
	{Key: []byte{}, Time: time.UnixMilli(900), Partition: 3},
	{Value: []byte{}, Partition: 3},
}

func batchOf(t testing.TB, codec kgo.CompressionCodec, messages ...gateway.Message) kmsg.RecordBatch {
	t.Helper()
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: int32(len(messages)), LastOffsetDelta: int32(len(messages) - 1), ProducerID: -1, FirstTimestamp: 1000}
	for i, m := range messages {
		record := kmsg.Record{OffsetDelta: int32(i), Key: m.Key, Value: m.Value, TimestampDelta64: -1001}
		if !m.Time.IsZero() {
			record.TimestampDelta64 = m.Time.UnixMilli() - 1000
		}
		for _, header := range m.Headers {
			record.Headers = append(record.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		t.Fatal(err)
	}
	if compressor != nil {
		packed, used := compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Records, batch.Attributes = packed, int16(used)
	}
	return batch
}

func sealed(batch kmsg.RecordBatch) []byte {
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-lengthEnd))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func TestDecodeKeepsEveryPartWithEveryCodec(t *testing.T) {
	for i, codec := range codecs {
		one := sealed(batchOf(t, codec, sample...))
		got, err := Decode(slices.Concat(one, one), 3)
		if want := slices.Concat(sample, sample); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("codec %d: got %+v (error: %v), want %+v", i, got, err, want)
		}
	}
}

func TestDecodeRefusesBadBatches(t *testing.T) {
	edited := func(edit func(*kmsg.RecordBatch)) []byte {
		batch := batchOf(t, codecs[0], sample...)
		edit(&batch)
		return sealed(batch)
	}
	good := edited(func(*kmsg.RecordBatch) {})
	for name, c := range map[string]struct {
		records []byte
		want    error
	}{
		"cut short":      {good[:len(good)-1], kerr.CorruptMessage},
		"changed":        {append(slices.Clone(good[:len(good)-1]), 2), kerr.CorruptMessage},
		"old format":     {edited(func(b *kmsg.RecordBatch) { b.Magic = 1 }), kerr.UnsupportedForMessageFormat},
		"control":        {edited(func(b *kmsg.RecordBatch) { b.Attributes = controlBit }), kerr.InvalidRecord},
		"unknown codec":  {edited(func(b *kmsg.RecordBatch) { b.Attributes = 7 }), kerr.InvalidRecord},
		"not gzip":       {edited(func(b *kmsg.RecordBatch) { b.Attributes = 1 }), kerr.InvalidRecord},
		"hidden record":  {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }), kerr.InvalidRecord},
		"missing record": {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }), kerr.InvalidRecord},
		"many headers":   {sealed(batchOf(t, codecs[2], gateway.Message{Headers: make([]gateway.Header, maxUnpacked/entryCost)})), kerr.MessageTooLarge},
	} {
		if _, err := Decode(c.records, 0); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestDecodeBoundsWhatABatchUnpacksTo(t *testing.T) {
	for i, codec := range codecs {
		if _, err := Decode(sealed(batchOf(t, codec, gateway.Message{Value: make([]byte, maxUnpacked)})), 0); !errors.Is(err, kerr.MessageTooLarge) {
			t.Errorf("codec %d: got %v", i, err)
		}
	}
	half := sealed(batchOf(t, codecs[2], gateway.Message{Value: make([]byte, maxUnpacked/2)}))
	if _, err := Decode(half, 0); err != nil {
		t.Errorf("half the limit: %v", err)
	}
	if _, err := Decode(slices.Concat(half, half), 0); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("two halves: got %v", err)
	}
}

// FuzzDecode also seals its input into a batch, since few inputs would get past the checksum.
func FuzzDecode(f *testing.F) {
	for _, codec := range codecs {
		batch := batchOf(f, codec, sample...)
		f.Add(batch.Records, batch.Attributes, batch.NumRecords)
		f.Add(sealed(batch), batch.Attributes, batch.NumRecords)
	}
	f.Fuzz(func(t *testing.T, data []byte, attributes int16, count int32) {
		for i, records := range [][]byte{data, sealed(kmsg.RecordBatch{Magic: 2, Attributes: attributes, NumRecords: count, LastOffsetDelta: count - 1, Records: data})} {
			messages, err := Decode(records, 0)
			if _, clear := errors.AsType[*refusal](err); err != nil && !clear {
				t.Fatalf("got %v, which is no refusal", err)
			}
			if err != nil || i == 0 {
				continue
			}
			again, err := Decode(sealed(batchOf(t, codecs[0], messages...)), 0)
			if len(messages) != int(count) || err != nil || !reflect.DeepEqual(again, messages) {
				t.Fatalf("%d records came as %+v, and then as %+v (error: %v)", count, messages, again, err)
			}
		}
	})
}
