package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachMistakeGetsOneErrorWithItsLine(t *testing.T) {
	backend := func(text string) string { return strings.Replace(minimal, "{addresses: [kafka:9092]}", text, 1) }
	listen := func(text string) string { return strings.Replace(minimal, "listen: 9092", text, 1) }
	login := func(text string) string { return backend("{addresses: [k:1], login: {" + text + "}}") }
	glass := minimal + "admin:\n  breakGlass:\n    user: root\n    password: "
	bomb := "x-0: &a0 {profile: open}\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, test := range []struct {
		text string
		line int
		want string
	}{
		{"# nothing\n", 1, "the file is empty"},
		{"- a\n", 1, "expected keys and values, found a list"},
		{"instances: []", 1, "needs 1 to 256 instances"},
		{minimal + "---\nlog: {}\n", 5, "a second YAML document"},
		{minimal + "# caf\xe9\n", 5, "not UTF-8"},
		{minimal + "log:\n  level:\u00a0info\n", 6, "no-break space"},
		{"```yaml\n" + minimal + "```\n", 1, "Markdown fence"},
		{minimal + "log:\n\tlevel: info\n", 6, "spaces, not tabs"},
		{minimal + "    limits: {topics: ${N}}\n", 5, "a reference needs quotes"},
		{minimal + "x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), 5, "more than 32 levels"},
		{minimal + "log: &a {<<: *a}\n", 5, "merges itself"},
		{bomb + minimal + "    <<: *a9\n", 0, "expands to more than"},
		{listen("lisen: 9092"), 3, `unknown key "lisen": did you mean "listen"?`},
		{minimal + "    auto_create: {}\n", 5, `did you mean "autoCreate"?`},
		{minimal + "log: {colour: red}\n", 5, "the keys here are level, format"},
		{minimal + "    name: b\n", 5, `key "name" is repeated: it is already on line 2`},
		{minimal + "    limits: {topics: 1.5}\n", 5, `limits.topics: "1.5" is not a whole number`},
		{minimal + "    limits: {topics: 99999999999999999999}\n", 5, "too large"},
		{minimal + "    limits: {topics: -1}\n", 5, "cannot be negative"},
		{minimal + "    limits: {topics: 5, ceiling: {topics: 4}}\n", 5, "4 is below limits.topics, which is 5"},
		{minimal + "    limits: {ceiling: {topics: 4}}\n", 5, "which is no limit"},
		{minimal + "    limits: {partitions: 2}\n    autoCreate: {partitions: 3}\n", 6, "does not fit limits.partitions"},
		{minimal + "    autoCreate: {replicas: 0}\n", 5, "0 is not from 1"},
		{minimal + "    autoCreate: {until: 2030-01-01}\n", 5, "not a time with a zone"},
		{minimal + "    autoCreate: true\n", 5, "expected keys and values"},
		{minimal + "    clientCreate: maybe\n", 5, "not true or false"},
		{minimal + "    reconcileEvery: 5\n", 5, "not a duration"},
		{minimal + "    profile: ${NOT_SET}\n", 5, "environment variable NOT_SET is not set"},
		{minimal + "    profile: strict\n", 5, "not one of kafka, kafka-strict, open"},
		{minimal + "    protocol: rocket\n", 5, `did you mean "rocketmq"`},
		{minimal + "    storageEngines: [local, local]\n", 5, "already used"},
		{minimal + "    exemptions: [{principal: a, rules: [b], topics: []}]\n", 5, "topics: is empty"},
		{minimal + "    mechanisms: [PLAIN]\n", 5, "needs logins: gateway or passthrough"},
		{minimal + "    logins: gateway\n    mechanisms: [OAUTHBEARER]\n", 6, "needs an issuer"},
		{minimal + "    logins: gateway\n    mechanisms: []\n", 6, "clientCA on every listener"},
		{minimal + "    sessionLifetime: 1h\n", 5, "needs logins: gateway"},
		{minimal + "    tls:\n", 5, "tls: has no value"},
		{minimal + "    tls: {cert: f}\n", 5, "tls.key: is required"},
		{minimal + "    tls: {cert: f, key: gone}\n", 5, "no such file"},
		{minimal + "    tls: {cert: f, key: f, clientCerts: required}\n", 5, "needs clientCA"},
		{minimal + "    brokerHosts: b{broker}.x\n", 5, "needs tls"},
		{minimal + "    brokerHosts: b.x\n", 5, "exactly one {broker}"},
		{minimal + "    proxyProtocolFrom: [lb]\n", 5, "not an IP address"},
		{minimal + "    listeners: [{name: default, listen: 9292}]\n", 5, "already used on line 3"},
		{minimal + "    listeners: [{name: b, listen: localhost:9092}]\n", 5, "is taken by instances[0].listen"},
		{minimal + "    brokerPorts: 8\nadmin: {listen: 9100}\n", 5, "there is room for 7"},
		{minimal + "admin: {listen: 9093}\n", 3, "no room before admin.listen"},
		{minimal + "admin: {listen: 0.0.0.0:8090, login: false}\n", 5, "cannot be false"},
		{minimal + "  - {name: Orders, listen: 9292, backend: {managed: true}}\n", 5, "already used on line 2"},
		{minimal + "identity: {tokens: [{issuer: a, audience: b}]}\n", 5, "exactly one of jwksURL, keyFiles, secret"},
		{minimal + "identity: {tokens: [{issuer: a, audience: b, jwksURL: 'http://example.com'}]}\n", 5, "or http:// on loopback"},
		{minimal + "identity: {tokens: [{issuer: a, audience: b, secret: hunter2}]}\n", 5, "at least 32 bytes"},
		{minimal + "state: {redis: 'hunter2@cache:6379'}\n", 5, "expected a URL"},
		{strings.Replace(minimal, "orders", "../x", 1), 2, "1 to 63 letters"},
		{listen("profile: open"), 2, "listen: is required"},
		{listen("listen: 65535"), 3, "no room before the end of the port range"},
		{listen("listen: 65536"), 3, "not a number from 1 to 65535"},
		{listen("listen: 0.0.0.0:9092"), 2, "advertise: must give the host"},
		{backend("{}"), 4, "addresses: is required"},
		{backend("{addresses: kafka:9092}"), 4, "expected a list"},
		{backend("{addresses: ['a:1,b:2']}"), 4, "is not one HOST:PORT"},
		{backend("{addresses: ['kafka://me:hunter2@k:1']}"), 4, "not a URL"},
		{backend("{addresses: [localhost:9092]}"), 4, "the gateway's own listener"},
		{backend("{addresses: [k:1], managed: true}"), 4, "cannot be used with managed"},
		{backend("{managed: true, version: latest}"), 4, "not a release"},
		{login("mechanism: PLAIN, user: a"), 4, "password: is required"},
		{login("mechanism: PLAIN, user: a, password: x,hunter2"), 4, "quote values that hold a comma"},
		{login("mechanism: OAUTHBEARER, token: hunter2, tokenFile: f"), 4, "exactly one of"},
		{login("mechanism: OAUTHBEARER, tokenURL: 'https://a', clientID: b"), 4, "clientSecret: is required"},
		{glass + "*hunter2", 8, "starts with *"},
		{glass + "!hunter2", 8, "starts with !"},
		{glass + "{hunter2}", 8, "{file: PATH}"},
		{glass + "a${hunter2", 8, "write $$"},
		{glass + "''", 8, "the secret is empty"},
		{glass + "{file: gone}", 8, "no such file"},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := load(t, test.text)
			if err == nil {
				t.Fatal("the file loaded")
			}
			got, position := err.Error(), fmt.Sprintf("gateway.yaml:%d: ", test.line)
			if test.line > 0 && !strings.HasPrefix(got, position) || !strings.Contains(got, test.want) ||
				strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want one line with %q and %q", got, position, test.want)
			}
		})
	}
}

func TestMistakesAreReportedTogether(t *testing.T) {
	_, err := load(t, minimal+"    logins: ldap\n    clientCreate: 2\nlogs: {}\n")
	equal(t, fmt.Sprint(err), `gateway.yaml:5: instances[0].logins: "ldap" is not one of none, gateway, passthrough
gateway.yaml:6: instances[0].clientCreate: "2" is not true or false
gateway.yaml:7: unknown key "logs": did you mean "log"?`)
}

func TestFileSizeLimit(t *testing.T) {
	full := minimal + strings.Repeat("#", maxFileBytes-len(minimal))
	mustLoad(t, full)
	_, err := load(t, full+"#")
	equal(t, fmt.Sprint(err), "read config: gateway.yaml is larger than 1 MiB")
}
