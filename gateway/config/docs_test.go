package config

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"
)

// anySecret is both a Redis URL and long enough for a signing key.
const anySecret = "redis://a-value-that-fits-every-secret:6379"

// pretendDecoder finds every file that a config names, and touches none.
func pretendDecoder(file string, env func(string) (string, bool)) *decoder {
	return &decoder{
		source:   newSource(file, "/config"),
		env:      env,
		readFile: func(string, int64) ([]byte, error) { return []byte(anySecret), nil },
		stat:     func(string) (fs.FileInfo, error) { return fstest.MapFS{"f": {}}.Stat("f") },
	}
}

// leastInstance stands in for what an excerpt leaves out.
const leastInstance = `{name: orders, listen: "127.0.0.1:9092", backend: {addresses: ["127.0.0.1:19092"]}}`

// completed gives an excerpt an instance, or gives its instances the keys that they must have.
func completed(t *testing.T, block string) []byte {
	var config map[string]any
	if err := yaml.Unmarshal([]byte(block), &config); err != nil {
		t.Fatalf("%v in\n%s", err, strings.TrimSpace(block))
	}
	instances, _ := config["instances"].([]any)
	if len(instances) == 0 {
		return []byte(block + "instances: [" + leastInstance + "]\n")
	}
	if strings.Contains(block, "listen:") && strings.Contains(block, "backend:") {
		return []byte(block)
	}
	for _, instance := range instances {
		var least map[string]any
		_ = yaml.Unmarshal([]byte(leastInstance), &least)
		if instance.(map[string]any)["protocol"] == ProtocolPulsar {
			least["backend"].(map[string]any)["adminURL"] = "http://127.0.0.1:18080"
		}
		maps.Copy(least, instance.(map[string]any))
		maps.Copy(instance.(map[string]any), least)
	}
	text, _ := yaml.Marshal(config)
	return text
}

// Every YAML block is a config that must load, but for the topic files, which package topicfile reads.
func TestConfigsInTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	readme, _ := filepath.Glob("../../README.md")
	blocks := regexp.MustCompile("(?ms)^```yaml\r?\n(.*?)^```")
	loaded := 0
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range blocks.FindAllSubmatchIndex(text, -1) {
			// Blank lines make an error's line that of the page, for a whole config.
			block := strings.Repeat("\n", strings.Count(string(text[:at[2]]), "\n")) + string(text[at[2]:at[3]])
			if filepath.Base(page) == "topic-files.md" {
				continue
			}
			d := pretendDecoder(page, func(name string) (string, bool) {
				if strings.Contains(block, "${"+name+":-") {
					return "", false
				}
				return anySecret, true
			})
			config := completed(t, block)
			if _, _ = parse(config, d); string(config) == block {
				loaded++
			}
			if err := d.err(); err != nil {
				t.Errorf("%v in\n%s", err, bytes.TrimSpace(config))
			}
		}
	}
	if loaded == 0 {
		t.Error("the manual has no complete config")
	}
}
