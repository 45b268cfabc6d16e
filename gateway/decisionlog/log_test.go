package decisionlog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"topicgate/gateway"
)

func TestARecordHasTheFieldsOfOPA(t *testing.T) {
	var record map[string]json.RawMessage
	must(t, json.Unmarshal(logged(t, denial("ann", "payments")), &record))
	for key, want := range map[string]string{
		"labels": `{"app":"topicgate","id":"one"}`, "path": `"topicgate/decision"`, "bundles": `{"topicgate":{"revision":"v1"}}`,
		"requested_by": `"192.0.2.7"`, "decision_id": `-4`, "timestamp": `Z"`, "input": `"acls":[]`, "result": `{"allow":false,"outcome":"refused"`,
	} {
		if !strings.Contains(string(record[key]), want) {
			t.Errorf("%s is %s, want %s", key, record[key], want)
		}
		delete(record, key)
	}
	if len(record) > 0 {
		t.Errorf("there is more: %s", record)
	}
}

func TestOutcomes(t *testing.T) {
	waived, warned, failed, quota := allow("ann", "a"), change("ann", "a"), allow("ann", "a"), allow("ann", "a")
	waived.Verdict.Decision.Waived = []gateway.Finding{{Rule: "trial"}}
	warned.Warnings = []gateway.Finding{{Rule: "owner"}}
	failed.Verdict.Decision = gateway.Decision{}
	failed.Refusal = gateway.Refuse(gateway.CauseTimeout, "policy", "late").Wrapping(errors.New("took too long"))
	quota.Refusal = gateway.Refuse(gateway.CauseBackendError, "backend", "failed").Wrapping(errors.New("dial 10.0.0.1:9092"))
	var got []string
	for _, r := range readAll(t, logged(t, waived, warned, change("ann", "a"), failed, quota, gateway.Event{Action: "topic.delete"}, gateway.Event{Action: "login"})) {
		got = append(got, fmt.Sprint(r.Result.Outcome, " ", r.Result.Changed, " ", r.Judged(), " ", gateway.Value(r.Error).Message))
	}
	want := []string{
		"waived false true ", "warned true true ", "changed true true ", "refused false true took too long",
		"refused false true ", "changed true false ", "allowed false false ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSecretsAreMasked(t *testing.T) {
	event := denial("ann", "payments")
	configs := map[string]string{"remote/S3.Secret.Key": "hush-1", "segment.ms": "60000"}
	input := event.Verdict.Input
	input.Topic.Configs, input.Topic.Tags = configs, map[string]string{"api_key": "hush-2"}
	input.Requested, input.Previous = &gateway.Shape{Configs: configs}, &gateway.Shape{Configs: map[string]string{"sasl.jaas.config": "hush-3"}}
	event.Refusal.Message, event.Verdict.Decision.Denials[0].Message = "hush-1 is weak", "hush-1 is weak"
	event.Detail = `{"set":{"password":"hush-\"4","team":"cards"}}`

	text := logged(t, event)
	if bytes.Contains(text, []byte("hush")) || !bytes.Contains(text, []byte("60000")) || !bytes.Contains(text, []byte("cards")) {
		t.Errorf("got %s", text)
	}
	if masked := readAll(t, text)[0].Masked; len(masked) != 5 || !slices.Contains(masked, "/input/topic/configs/remote~1S3.Secret.Key") {
		t.Errorf("got %q", masked)
	}
	if configs["remote/S3.Secret.Key"] != "hush-1" || input.Topic.Tags["api_key"] != "hush-2" || event.Verdict.Decision.Denials[0].Message != "hush-1 is weak" {
		t.Error("masking changed the event")
	}
}

func TestARecordIsOneLineOfBoundedSize(t *testing.T) {
	event := denial("ann\n{}", strings.Repeat("é", 30000))
	event.Verdict.Input.ACLs = make([]gateway.ACL, 10000)
	text := logged(t, event)
	records := readAll(t, text)
	if len(text) > maxRecordBytes || len(records) != 1 || records[0].Input.Principal.Name != "ann\n{}" {
		t.Fatalf("%d records in %d bytes", len(records), len(text))
	}
	if want := []string{"/input/resource/name", "/input/topic/name", "/input/acls"}; !slices.Equal(records[0].Erased, want) {
		t.Errorf("erased %q", records[0].Erased)
	}
}

func TestAStalledSinkHoldsNothingUp(t *testing.T) {
	var stalled, healthy syncBuffer
	stalled.gate.Lock()
	log := New(Options{Sinks: []Sink{Stream(&stalled), Stream(&healthy)}})
	log.outlets[0].waiting.limit = 20_000
	const allows = 200
	for i := range allows {
		log.Routine().Audit(allow("ann", fmt.Sprint("topic-", i)))
	}
	log.Audit(denial("bob", "refused"))
	log.Audit(change("bob", "changed"))
	stopped := make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	go func() { log.Run(ctx); close(stopped) }()
	eventually(t, "the other sink has all", func() bool {
		healthy.gate.Lock()
		defer healthy.gate.Unlock()
		return bytes.Count(healthy.Bytes(), []byte("\n")) == allows+2
	})
	stalled.gate.Unlock()
	stop()
	<-stopped

	records, dropped := readAll(t, stalled.Bytes()), counted(t, log.outlets[0].overflow)
	if dropped == 0 || len(records)+dropped != allows+2 {
		t.Fatalf("%d were written and %d counted as dropped", len(records), dropped)
	}
	if last := records[len(records)-2:]; last[0].topic() != "refused" || last[1].topic() != "changed" {
		t.Error("allows crowded out a denial or a change")
	}
}

func TestOneClientsFloodIsThrottledAndCounted(t *testing.T) {
	log := New(Options{})
	for range 2 * noticeBurst {
		log.Audit(denial("noisy", "payments"))
	}
	dropped := counted(t, log.throttle) + counted(t, log.overflow)
	if queued := len(log.intake.items); dropped == 0 || queued < noticeBurst || queued+dropped != 2*noticeBurst {
		t.Errorf("%d are queued and %d counted as dropped", queued, dropped)
	}
}

func TestReadTakesEveryFormOfTheLog(t *testing.T) {
	text := logged(t, denial("ann", "a"), change("ann", "b"))
	records := readAll(t, text)
	array, err := json.Marshal(records)
	must(t, err)
	page, err := json.MarshalIndent(Page{Decisions: []Record{*records[0], *records[1]}}, "", "  ")
	must(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(array)
	must(t, errors.Join(err, packer.Close()))
	windows := append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n"))...)
	for name, form := range map[string][]byte{"array": array, "page": page, "gzip": packed.Bytes(), "windows": windows} {
		if got := readAll(t, form); len(got) != 2 || got[1].ID != records[1].ID {
			t.Errorf("%s: got %d records", name, len(got))
		}
	}

	var got []string
	for record, err := range Read(bytes.NewReader(slices.Concat(text[:40], []byte("\n{\"msg\":\"listening\"}\n"), text))) {
		if errors.Is(err, ErrDamaged) {
			got = append(got, err.Error()[:6])
		} else {
			got = append(got, record.topic())
		}
	}
	if want := []string{"line 1", "line 2", "a", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestReadEndsAtALaterVersion(t *testing.T) {
	text := logged(t, denial("ann", "a"), change("ann", "b"))
	var got []error
	for _, err := range Read(bytes.NewReader(bytes.Replace(text, []byte(`"version":0`), []byte(`"version":2,"action":{}`), 1))) {
		got = append(got, err)
	}
	if len(got) != 1 || errors.Is(got[0], ErrDamaged) || !strings.Contains(fmt.Sprint(got[0]), "line 1: the input has version 2") {
		t.Errorf("got %v", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"path":"topicgate/event","input":{"action":"login"}}`))
	f.Add([]byte("[\n{}\n]\n{\n"))
	f.Add([]byte{0x1f, 0x8b, 8})
	f.Fuzz(func(t *testing.T, text []byte) {
		for record, err := range Read(bytes.NewReader(text)) {
			if (err == nil) == (record == nil) || err == nil && record.Input.Action == "" {
				t.Errorf("got %v with %v", record, err)
			}
		}
	})
}

func BenchmarkAudit(b *testing.B) {
	log, event := New(Options{}), allow("ann", "payments")
	b.ReportAllocs()
	for b.Loop() {
		log.Routine().Audit(event)
		log.drain()
	}
}
