package names

import (
	"regexp"
	"strings"
	"testing"
)

func TestWhoseTopicItIs(t *testing.T) {
	type kind struct {
		group            string
		internal, system bool
	}
	for topic, want := range map[string]kind{
		"orders": {}, "ns%orders": {}, "my-TBW102": {},
		"%RETRY%ns%g": {group: "ns%g", system: true}, "%DLQ%g": {group: "g", system: true},
		Trace: {system: true}, "rmq_sys_TRACE_DATA_eu": {system: true},
		Template: {internal: true, system: true}, "rmq_sys_wheel_timer": {internal: true, system: true}, "%LMQ%q": {internal: true, system: true},
	} {
		group, _ := Group(topic)
		if got := (kind{group, IsInternal(topic), IsSystem(topic)}); got != want {
			t.Errorf("%s: got %+v, want %+v", topic, got, want)
		}
	}
}

func TestPopRetry(t *testing.T) {
	for name, want := range map[string]string{"%RETRY%g_a_b": "a_b", "%RETRY%g+a": "a", "%RETRY%g": "", "%RETRY%g_": "", "%RETRY%gx_a": "", "g_a": ""} {
		if got, ok := PopRetry(name, "g"); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzValid(f *testing.F) {
	for _, name := range []string{"", "%|_-aZ09", "a@b", "a b", "a+b", "`", "{", "é", strings.Repeat("x", MaxTopic), strings.Repeat("x", MaxTopic+1)} {
		f.Add(name)
	}
	legal := regexp.MustCompile(`^[%|A-Za-z0-9_-]{1,127}$`)
	f.Fuzz(func(t *testing.T, name string) {
		if got := Valid(name, MaxTopic); got != legal.MatchString(name) {
			t.Fatalf("%q: got %v", name, got)
		}
		if group, ok := Group(name); ok != (name == RetryPrefix+group || name == DeadLetterPrefix+group) {
			t.Fatalf("%q belongs to the group %q: %v", name, group, ok)
		}
		if topic, ok := PopRetry(RetryPrefix+"billing"+name, "billing"); ok && (topic == "" || name != "_"+topic && name != "+"+topic) {
			t.Fatalf("%q holds the retries of %q", name, topic)
		}
	})
}
