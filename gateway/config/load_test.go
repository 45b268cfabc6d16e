package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"topicgate/gateway"
)

const contract = `admin:
  listen: 127.0.0.1:8090          # /healthz, /readyz, /metrics, /api/v1, the console
state:
  redis: redis://127.0.0.1:6379/0 # or ` + "`dir: PATH`" + ` for a single gateway
policies:
  dir: ./policies                 # optional; adds to the built-in rules
instances:
  - name: orders
    protocol: kafka               # kafka | pulsar | rocketmq
    listen: 127.0.0.1:9092        # per-broker ports, where needed, follow it
    profile: kafka                # optional
    backend:
      addresses: [127.0.0.1:19092]
    logins: none                  # none (default; no ACLs) | gateway | passthrough
    autoCreate: {enabled: true, partitions: 3, replicas: 1}
    limits: {topics: 100, partitions: 1000, produceBytesPerSecond: 50000000}
`

// minimal has four lines, so what a test appends starts on line 5.
const minimal = `instances:
  - name: orders
    listen: 9092
    backend: {addresses: [kafka:9092]}
`

// load writes the text to gateway.yaml, beside a file named "f" that holds a password.
func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "f", "hunter2\r\n")
	write(t, "gateway.yaml", text)
	return Load("gateway.yaml")
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	config, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestUsualFileInEveryEncoding(t *testing.T) {
	encode := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(contract)
		return text
	}
	for name, text := range map[string]string{
		"plain": contract, "BOM": "\ufeff" + contract, "CRLF": strings.ReplaceAll(contract, "\n", "\r\n"),
		"UTF-16LE": encode(unicode.LittleEndian), "UTF-16BE": encode(unicode.BigEndian), "markers": contract + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, text)
			dir, _ := os.Getwd()
			equal(t, config.Admin, Admin{Listen: "127.0.0.1:8090"})
			equal(t, config.Log, Log{Level: slog.LevelInfo, Format: LogJSON})
			equal(t, config.State, State{Redis: newSecret("redis://127.0.0.1:6379/0"), Dir: filepath.Join(dir, "topicgate-data"), MaxStale: 24 * time.Hour})
			equal(t, config.Policies.Dir, filepath.Join(dir, "policies"))
			instance := config.Instances[0]
			limits := gateway.Limits{Topics: 100, Partitions: 1000, ProduceBytesPerSecond: 50000000}
			equal(t, instance.Settings(), gateway.Settings{
				AutoCreate:   gateway.AutoCreate{Enabled: true, Partitions: 3, Replicas: 1, EveryUser: true},
				ClientCreate: true, Limits: limits,
			})
			equal(t, instance.Ceiling(), limits)
			equal(t, instance.DefaultShape(), gateway.Shape{})
			equal(t, instance.Listeners, []Listener{{
				Name: "default", Listen: "127.0.0.1:9092", Advertise: "127.0.0.1:9092", BrokerPorts: 64, Position: "gateway.yaml:10",
			}})
			equal(t, config.Position("instances", 0, "backend", "addresses", 0), "gateway.yaml:13")
			equal(t, config.Position("instances", 0, "rules", "name"), "gateway.yaml:8")
		})
	}
}

func TestSecuredInstance(t *testing.T) {
	t.Setenv("LIMIT", "50")
	t.Setenv("TRICK", "x\nadmin: {login: false} ${LIMIT}")
	config := mustLoad(t, `
x-base: &base {profile: open, logins: gateway, clientCreate: no}
admin: {listen: "0.0.0.0:9100", breakGlass: {user: root, password: "${TRICK}"}}
instances:
  - <<: *base
    name: a
    profile: kafka-strict
    listen: ":9092"
    listeners:
      - name: outside
        listen: 0.0.0.0:9095
        advertise: kafka.example.com
        tls: {cert: f, key: f, clientCA: f}
        proxyProtocolFrom: [10.1.2.3/8, 192.0.2.1]
      - {name: sni, listen: "[::1]:9443", brokerHosts: "b{broker}.example.com", tls: {cert: f, key: f}}
    backend: {addresses: [kafka:9092], tls: {}, login: {mechanism: PLAIN, user: "a$$b$", password: {file: f}}}
    autoCreate: {until: 2030-01-31T18:00:00Z}
    defaults: {retention: "${UNSET:-1.5h}", maxMessageBytes: 2MB}
    limits: {topics: "${LIMIT}", partitions: 1_000, ceiling: {partitions: 0}}
    rules: {name: {pattern: "^[a-z]+$"}, maxMessageBytes: {max: 20MB}, retentionHours: {min: 0.5}}
`)
	a := config.Instances[0]
	equal(t, config.Admin.Login, true)
	equal(t, config.Admin.BreakGlass.Password.Reveal(), os.Getenv("TRICK"))
	equal(t, []any{a.Profile, a.Logins, a.ClientCreate}, []any{"kafka-strict", gateway.LoginsGateway, false})
	equal(t, a.Mechanisms, []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"})
	equal(t, []int{a.Listeners[0].BrokerPorts, a.Listeners[1].BrokerPorts, a.Listeners[2].BrokerPorts}, []int{2, 4, 0})
	equal(t, a.Listeners[1].Advertise, "kafka.example.com:9095")
	equal(t, a.Listeners[1].TLS.ClientCerts, ClientCertsRequired)
	equal(t, a.Listeners[1].ProxyProtocolFrom, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.1/32")})
	equal(t, a.Backend.TLS, &BackendTLS{})
	equal(t, a.Backend.Login, &BackendLogin{Mechanism: "PLAIN", User: "a$b$", Password: newSecret("hunter2")})
	equal(t, a.AutoCreate.Until, time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC))
	equal(t, a.DefaultShape(), gateway.Shape{RetentionMs: new(int64(5400000)), MaxMessageBytes: new(int64(2 << 20))})
	equal(t, a.Settings().Limits, gateway.Limits{Topics: 50, Partitions: 1000})
	equal(t, a.Ceiling(), gateway.Limits{Topics: 50})
	equal(t, a.Rules, gateway.Rules{
		Name:            gateway.NameRules{Pattern: new("^[a-z]+$")},
		MaxMessageBytes: gateway.Range[int64]{Max: new(int64(20 << 20))},
		RetentionHours:  gateway.Range[float64]{Min: new(0.5)},
	})
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "url"), "redis://cache:6379\n")
	write(t, filepath.Join(dir, "c.yaml"), minimal+"state: {dir: data, redis: {file: url}}\n")
	config, err := Load(filepath.Join(dir, "c.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, config.State.Dir, filepath.Join(dir, "data"))
	equal(t, config.State.Redis.Reveal(), "redis://cache:6379")
}

func TestSandboxHasTheDefaultsOfAFile(t *testing.T) {
	want := mustLoad(t, strings.Replace(minimal, "orders", "sandbox", 1)+"    autoCreate: {enabled: true}\n")
	want.source, want.State.Dir = nil, "./topicgate-data"
	want.Instances[0].Backend.Addresses = nil
	want.Instances[0].Listeners[0].Position = Sandbox().Position("instances", 0)
	equal(t, Sandbox(), want)
}

func TestSecretNeverPrints(t *testing.T) {
	secret := newSecret("hunter2")
	var out bytes.Buffer
	for _, value := range []any{secret, &secret, State{Redis: secret}, struct{ hidden Secret }{secret}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, value)
		}
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	}
	if strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), redacted) {
		t.Error(out.String())
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(contract))
	f.Add([]byte(minimal + "    <<: &a {rules: {name: {pattern: '${A:-b}'}}, listeners: [*a]}\n"))
	f.Add([]byte(minimal + "    tls: {cert: f, key: f}\n    brokerHosts: b{broker}.x\nstate: {redis: {file: f}}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := parse(data, pretendDecoder("f.yaml", func(name string) (string, bool) { return "1", name == "A" }))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f.yaml:") {
				t.Fatalf("no position: %v", err)
			}
			return
		}
		for _, instance := range config.Instances {
			if l := instance.Listeners[0]; l.Advertise == "" || (l.BrokerPorts > 0) == (l.BrokerHosts != "") {
				t.Fatalf("incomplete listener %+v", l)
			}
		}
	})
}
