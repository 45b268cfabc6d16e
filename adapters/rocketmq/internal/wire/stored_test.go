package wire

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"
)

func stored(offset uint64, flags uint32, body, properties string) []byte {
	born, store := "born....", "store..."
	if flags&bornV6 != 0 {
		born += "............"
	}
	if flags&storeV6 != 0 {
		store += "............"
	}
	raw := append(make([]byte, bornAt), born+"12345678"+store+"123456789012"+sized(4, body)+sized(1, "orders")+sized(2, properties)...)
	for at, n := range map[int]uint32{0: uint32(len(raw)), 4: magicV1, 8: crc32.ChecksumIEEE([]byte(body)) &^ (1 << 31), sysFlagAt: flags} {
		binary.BigEndian.PutUint32(raw[at:], n)
	}
	binary.BigEndian.PutUint64(raw[offsetAt:], offset)
	return raw
}

func TestNextStoredFindsHostsOfEitherWidth(t *testing.T) {
	for _, flags := range []uint32{0, bornV6, storeV6, WideHostBits} {
		m, rest, err := NextStored(append(stored(9, flags, "body", "k\x01v\x02"), "next"...))
		if err != nil || string(rest) != "next" || !bytes.HasPrefix(m.BornHost, []byte("born")) || !bytes.HasPrefix(m.StoreHost, []byte("store")) ||
			string(m.Body) != "body" || string(m.Topic) != "orders" || string(m.Properties.Get("k")) != "v" || !m.Whole(9) {
			t.Errorf("with the flags %d: got %+v (error: %v)", flags, m, err)
		}
	}
}

func TestALikenessIsNotWhole(t *testing.T) {
	altered := bytes.Replace(stored(9, 0, "body", ""), []byte("body"), []byte("next"), 1)
	padded := append(stored(9, 0, "body", ""), "next"...)
	binary.BigEndian.PutUint32(padded, uint32(len(padded)))
	for what, raw := range map[string][]byte{
		"another offset": stored(8, 0, "body", ""), "another body": altered, "bytes after it": padded,
		"a message in its properties": stored(9, 0, "body", string(stored(99, 0, "secret", ""))),
	} {
		if m, _, err := NextStored(raw); err != nil || m.Whole(9) {
			t.Errorf("a message with %s passes (error: %v)", what, err)
		}
	}
}

func TestPropertiesAreReadAsABrokerDoes(t *testing.T) {
	p := Properties("a\x011\x02bare\x02\x01v\x02a\x012\x013\x02a\x01\x02xa\x014\x02last\x015")
	if a, last := p.Get("a"), p.Get("last"); string(a) != "2\x013" || string(last) != "5" || p.Get("bare") != nil {
		t.Errorf("got %q and %q", a, last)
	}
	if p.Rename("a", "b"); p.Get("a") != nil || string(p.Get("b")) != "2\x013" || string(p.Get("xa")) != "4" {
		t.Errorf("renamed to %q", p)
	}
}

func batched(body, properties string) string {
	return strings.Repeat("\x00", 16) + sized(4, body) + sized(2, properties)
}

func TestNextBatchedRefusesLyingLengths(t *testing.T) {
	whole := batched("body", "k\x01v")
	if properties, rest, err := NextBatched([]byte(whole + "next")); err != nil || string(properties) != "k\x01v" || string(rest) != "next" {
		t.Errorf("got %q before %q (error: %v)", properties, rest, err)
	}
	for size := range len(whole) {
		if _, _, err := NextBatched([]byte(whole[:size])); err == nil {
			t.Errorf("took the first %d bytes", size)
		}
	}
	if _, _, err := NextBatched([]byte(batched("", strings.Repeat("x", 1<<15)))); err == nil {
		t.Error("took a length that a broker reads as negative")
	}
}

func FuzzNextStored(f *testing.F) {
	f.Add(stored(9, 0, "body", "k\x01v\x02"))
	f.Add(stored(0, WideHostBits, "", ""))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, rest, err := NextStored(body)
		if err != nil {
			return
		}
		if len(m.Raw) == 0 || len(m.Raw)+len(rest) != len(body) {
			t.Fatalf("%x is cut into %d and %d bytes", body, len(m.Raw), len(rest))
		}
		if len(m.StoreHost) == hostV6 {
			return
		}
		host := bytes.Repeat([]byte{6}, hostV6)
		wide, _, err := NextStored(m.AppendWidened(nil, host))
		if err != nil || !bytes.Equal(wide.StoreHost, host) || !bytes.Equal(wide.Body, m.Body) || wide.Sent() != m.Sent() || wide.Whole(m.Offset()) != m.Whole(m.Offset()) {
			t.Fatalf("%x is widened to %x (error: %v)", body, wide.Raw, err)
		}
	})
}

func FuzzNextBatched(f *testing.F) {
	f.Add([]byte(batched("one", "k\x01v\x02k\x01w") + batched("two", "")))
	f.Fuzz(func(t *testing.T, body []byte) {
		properties, rest, err := NextBatched(body)
		if err == nil && len(rest) >= len(body) {
			t.Fatalf("no progress in %x", body)
		}
		for key, value := range properties.All() {
			if bytes.ContainsAny(key, "\x01\x02") || bytes.Contains(value, []byte{2}) || properties.Get(string(key)) == nil {
				t.Fatalf("%q has %q as %q", properties, key, value)
			}
		}
	})
}
