package kafka

import (
	"flag"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"topicgate/gateway"
)

func FuzzLoginMessages(f *testing.F) {
	for _, message := range []string{
		"\x00ann\x00secret", "ann\x00ann\x00secret", "bob\x00ann\x00secret", "n,,n=a=2Cb,r=nonce", "n,,n=id,r=nonce,tokenauth=true",
		"n,a=ann,\x01auth=Bearer e30.eyJzdWIiOiJhbm4ifQ.\x01\x01", "n,,\x01auth=Bearer a\x01auth=Bearer b\x01\x01",
	} {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		if user, password, err := parsePlain(message); err == nil {
			if rest := "\x00" + user + "\x00" + password; user == "" || password == "" || message != rest && message != user+rest {
				t.Errorf("PLAIN gives %q and %q", user, password)
			}
		}
		if _, token, err := parseBearer(message); err == nil && (token == "" || !strings.Contains(message, token) || strings.Count(message, "\x01auth=") != 1) {
			t.Errorf("OAUTHBEARER gives %q", token)
		}
		for _, mechanism := range []string{gateway.MechanismPlain, gateway.MechanismOAuthBearer, gateway.MechanismSCRAMSHA256} {
			if name, err := claimedName(mechanism, message); err == nil && name == "" && mechanism != gateway.MechanismSCRAMSHA256 {
				t.Errorf("%s claims an empty name", mechanism)
			}
		}
	})
}

func FuzzServerName(f *testing.F) {
	for _, name := range []string{"b7.kafka.example", "B7.Kafka.Example", "b-1.kafka.example", "b2147483648.kafka.example", "b7.kafka.example.org", ""} {
		f.Add(name, uint32(7))
	}
	e := &endpoint{Listener: gateway.Listener{BrokerHosts: "b{broker}.Kafka.example"}}
	model := regexp.MustCompile(`^b([0-9]+)\.kafka\.example$`)
	f.Fuzz(func(t *testing.T, name string, id uint32) {
		want := int32(anyBroker)
		if match := model.FindStringSubmatch(strings.ToLower(name)); match != nil {
			if node, err := strconv.ParseInt(match[1], 10, 32); err == nil {
				want = int32(node)
			}
		}
		if got := e.nodeOf(name); got != want {
			t.Errorf("got broker %d, want %d", got, want)
		}
		if host, _, _ := e.advertised(int32(id>>1), 0); e.nodeOf(host) != int32(id>>1) {
			t.Errorf("%s leads to broker %d", host, e.nodeOf(host))
		}
	})
}

// checkBeginnings fails if the pattern matches a whole name that none of its beginnings covers.
func checkBeginnings(t rapid.TB, pattern string, names ...string) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	matcher, compileErr := regexp.Compile(pattern)
	if err != nil || compileErr != nil {
		return
	}
	matcher.Longest()
	starts := beginnings(parsed)
	if len(starts) > maxBeginnings {
		t.Fatalf("%q has %d beginnings", pattern, len(starts))
	}
	for _, name := range names {
		covered := slices.ContainsFunc(starts, func(b beginning) bool { return name == b.text || !b.whole && strings.HasPrefix(name, b.text) })
		if !covered && slices.Equal(matcher.FindStringIndex(name), []int{0, len(name)}) {
			t.Fatalf("%q matches %q, which %+v does not cover", pattern, name, starts)
		}
	}
}

func TestEveryMatchStartsWithABeginning(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	names := []string{""}
	for i := 0; len(names[i]) < 4; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"A", names[i]+".")
	}
	var pattern func(t *rapid.T, depth int) string
	pattern = func(t *rapid.T, depth int) string {
		if depth == 0 {
			return rapid.SampledFrom([]string{"a", "b", "ab", `\.`, ".", "[ab]", "[^a]", "[a-z]", "", "^", "$", `\b`}).Draw(t, "atom")
		}
		form := rapid.SampledFrom([]string{"X", "XY", "XY", "(X|Y)", "(X)*Y", "(X)+", "(X)?Y", "(X){0,2}", "(?i:X)Y"}).Draw(t, "form")
		return strings.NewReplacer("X", pattern(t, depth-1), "Y", pattern(t, depth-1)).Replace(form)
	}
	rapid.Check(t, func(t *rapid.T) {
		for depth := range 4 {
			checkBeginnings(t, pattern(t, depth), names...)
		}
	})
}

func TestCommonPatternsKeepTheirPrefixes(t *testing.T) {
	for pattern, want := range map[string][]beginning{
		`^pay\..*`: {{text: "pay."}}, `(ab|cd)-\d+`: {{text: "ab-"}, {text: "cd-"}}, `pay`: {{text: "pay", whole: true}}, `pay.*|.*`: {{text: "pay"}, {}},
	} {
		parsed, err := syntax.Parse(pattern, syntax.Perl)
		must(t, err)
		same := func(a, b beginning) bool { return a.text == b.text && a.whole == b.whole }
		if got := beginnings(parsed); !slices.EqualFunc(got, want, same) {
			t.Errorf("%s: got %+v", pattern, got)
		}
	}
}

func FuzzBeginnings(f *testing.F) {
	f.Add(`(pay|re)[a-c]\..*`, "paya.x")
	f.Add(`(?i)pay`, "PAY")
	f.Fuzz(func(t *testing.T, pattern, name string) { checkBeginnings(t, pattern, strings.ToValidUTF8(name, "")) })
}
