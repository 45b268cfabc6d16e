package policies

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/tester"
	"go.yaml.in/yaml/v3"

	"topicgate/gateway"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/" + name)
	must(t, err)
	return string(page)
}

func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readPage(t, page), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

func TestTheManualsRegoWorks(t *testing.T) {
	files := map[string]string{}
	for i, block := range blocks(t, "policy.md", "rego") {
		name := fmt.Sprintf("%d.rego", i)
		if strings.Contains(block, "package topicgate.custom_test") {
			name = fmt.Sprintf("%d_test.rego", i)
		}
		files[name] = block
	}
	dir := writeFolder(t, files)

	results, err := tester.Run(t.Context(), dir)
	must(t, err)
	if len(results) == 0 {
		t.Error("the manual's Rego test did not run")
	}
	for _, result := range results {
		if !result.Pass() {
			t.Error(result)
		}
	}

	engine := newEngine(t, orders(dir))
	wantRules(t, create(t, engine, request(gateway.OpCreate, "payments"), gateway.Shape{}).Denials, "team-prefix")
	input := request(gateway.OpCreate, "team-payments.logs")
	input.Origin, input.Instance.Logins = gateway.OriginAPI, gateway.LoginsGateway
	decision := create(t, engine, input, gateway.Shape{})
	wantRules(t, decision.Denials)
	wantRules(t, decision.Warnings, "owner-tag")
	if got := *input.Topic.Partitions; got != 6 {
		t.Errorf("got %d partitions", got)
	}
}

func TestEveryPagesRegoCompiles(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	engines := map[string]*Engine{}
	for _, page := range append(pages, "../docs/../README.md") {
		if page = strings.TrimPrefix(page, "../docs/"); page == "policy.md" || !strings.Contains(readPage(t, page), "```rego") {
			continue
		}
		files := map[string]string{}
		for i, block := range blocks(t, page, "rego") {
			files[fmt.Sprintf("%d.rego", i)] = block
		}
		engines[page] = newEngine(t, orders(writeFolder(t, files)))
	}
	wantRules(t, create(t, engines["../README.md"], request(gateway.OpCreate, "payments"), gateway.Shape{}).Denials, "team-prefix")
	if team := create(t, engines["quotas.md"], request(gateway.OpCreate, "cards.payments"), gateway.Shape{}).Team; team != "cards" {
		t.Errorf("the team is %q", team)
	}
}

func TestTheManualsOverridesWork(t *testing.T) {
	for _, block := range blocks(t, "topic-rules.md", "yaml") {
		var config struct{ Instances []Instance }
		must(t, yaml.Unmarshal([]byte(block), &config))
		if len(config.Instances) != 1 || reflect.ValueOf(config.Instances[0].Rules).IsZero() && config.Instances[0].Exemptions == nil {
			t.Errorf("nothing was read from\n%s", block)
		}
		newEngine(t, Options{Instances: config.Instances})
	}
}

func TestTheManualNamesEveryInputField(t *testing.T) {
	page := readPage(t, "policy.md")
	var input gateway.Input
	fill(reflect.ValueOf(&input).Elem(), false)
	for _, key := range regexp.MustCompile(`"(\w\w+)": `).FindAllStringSubmatch(inputValue(&input).String(), -1) {
		if !regexp.MustCompile("[`.]" + key[1] + "[`.]").MatchString(page) {
			t.Errorf("docs/policy.md does not name %s", key[1])
		}
	}
}
