package decisionlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDocumentBytes is far above a record, and above an upload or a page of them.
const maxDocumentBytes = 64 << 20

// ErrDamaged marks a line that is no record, such as one that a crash cut short. The reading goes on after it.
var ErrDamaged = errors.New("not a decision")

// Read returns the records of a log, gzipped or not: one on each line as File and Stream
// write them, arrays as Upload posts them, or pages as queries return them.
func Read(from io.Reader) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		text, err := unpacked(from)
		if err != nil {
			yield(nil, err)
			return
		}
		lines := bufio.NewScanner(text)
		lines.Buffer(nil, maxDocumentBytes)
		for number := 1; lines.Scan(); number++ {
			document, start := bytes.TrimSpace(lines.Bytes()), number
			if len(document) == 0 {
				continue
			}
			if opensDocument(document) {
				document, number = gather(lines, document, number)
			}
			records, newer, err := parse(document)
			if newer != nil {
				yield(nil, fmt.Errorf("line %d: %w", start, newer))
				return
			}
			if err != nil && !yield(nil, fmt.Errorf("line %d: %w: %w", start, ErrDamaged, err)) {
				return
			}
			for i := range records {
				if !yield(&records[i], nil) {
					return
				}
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("a line is longer than %d MiB", maxDocumentBytes>>20))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

func unpacked(from io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(from)
	from = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if from, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(from, unicode.BOMOverride(transform.Nop)), nil
}

// opensDocument tells the first line of indented JSON.
func opensDocument(line []byte) bool { return len(line) == 1 && (line[0] == '{' || line[0] == '[') }

// gather reads indented JSON up to the line that closes it.
func gather(lines *bufio.Scanner, first []byte, number int) ([]byte, int) {
	document := bytes.Clone(first)
	for len(document) < maxDocumentBytes && lines.Scan() {
		number++
		document = append(document, lines.Bytes()...)
		if line := bytes.TrimRight(lines.Bytes(), " \t"); len(line) == 1 && (line[0] == '}' || line[0] == ']') && json.Valid(document) {
			break
		}
	}
	return document, number
}

// parse tells a record of a later version from a damaged one, also when it does not decode.
func parse(document []byte) (_ []Record, newer, damaged error) {
	var either struct {
		Record
		Decisions []Record `json:"decisions"`
	}
	var into any = &either
	if document[0] == '[' {
		into = &either.Decisions
	}
	damaged = json.Unmarshal(document, into)
	if either.Decisions == nil {
		either.Decisions = []Record{either.Record}
	}
	for _, record := range either.Decisions {
		if newer = record.Input.CheckVersion(); newer != nil {
			return nil, newer, nil
		}
		if damaged == nil && (record.Path != pathDecision && record.Path != pathEvent || record.Input.Action == "") {
			damaged = fmt.Errorf("it lacks an input.action, or the path %s", pathDecision)
		}
	}
	if damaged != nil {
		return nil, nil, damaged
	}
	return either.Decisions, nil, nil
}
