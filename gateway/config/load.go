package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"topicgate/internal/files"
)

const (
	maxFileBytes = 1 << 20
	maxDepth     = 32
	defaultDir   = "topicgate-data"
)

// Load reads and checks a file. The error has a line "file:line: key: cause" for each mistake.
func Load(path string) (*Config, error) {
	data, err := files.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("read config: %w", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("locate config %s: %w", path, err)
	}
	return parse(data, &decoder{source: newSource(path, dir), env: os.LookupEnv, readFile: files.Read, stat: os.Stat})
}

// Sandbox returns the configuration of a gateway that is given none. Its
// backend has no addresses, and its state is under the working directory.
func Sandbox() *Config {
	const listen = "127.0.0.1:9092"
	instance := Instance{Name: "sandbox", Backend: Backend{Name: DefaultBackendName, Protocol: ProtocolKafka}}
	instance.setDefaults()
	instance.AutoCreate.Enabled = true
	instance.Listeners = []Listener{{
		Name: defaultListener, Listen: listen, Advertise: listen, BrokerPorts: defaultBrokerPorts, Position: "config",
	}}
	config := &Config{Instances: []Instance{instance}}
	config.setDefaults()
	config.State.Dir = "./" + defaultDir
	return config
}

func parse(data []byte, d *decoder) (*Config, error) {
	config := &Config{source: d.source}
	config.State.Dir = filepath.Join(d.dir, defaultDir)
	if root := d.document(data); root != nil {
		d.decode(root, "", reflect.ValueOf(config).Elem(), "")
		d.check(config)
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return config, nil
}

// toUTF8 drops a byte order mark, and converts the UTF-16 that one announces.
func toUTF8(data []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return data
	}
	return text
}

// document returns the file's one YAML document, or nil after reporting why not.
func (s *source) document(data []byte) *yaml.Node {
	data = toUTF8(data)
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' }) {
			s.report(i+1, "", "this line has a control character or is not UTF-8: save the file as UTF-8")
			return nil
		}
		if pastedSpace.Match(line) {
			s.report(i+1, "", "this line has a no-break space, as text copied from a web page may: replace it with a plain space")
			return nil
		}
	}
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			if root == nil {
				s.report(1, "", "the file is empty: it needs at least a list of instances")
			}
			return root
		case err != nil:
			s.syntaxError(err, string(data))
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
			continue
		case root != nil:
			s.report(document.Line, "", "a second YAML document starts here: the file must hold one")
			return nil
		}
		root = document.Content[0]
		if deep := tooDeep(root, maxDepth); deep != nil {
			s.report(deep.Line, "", "nested more than %d levels deep", maxDepth)
			return nil
		}
	}
}

func tooDeep(node *yaml.Node, left int) *yaml.Node {
	if left < 0 {
		return node
	}
	for _, child := range node.Content {
		if deep := tooDeep(child, left-1); deep != nil {
			return deep
		}
	}
	return nil
}

var (
	syntaxLine    = regexp.MustCompile(`^line (\d+): (.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	bareReference = regexp.MustCompile(`[{\[](?:[^"'\n]*[ ,])?\$\{`)
	pastedSpace   = regexp.MustCompile(`^ *(-|(- +)?\w+:)?\x{a0}`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

func (s *source) syntaxError(err error, text string) {
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(0, offset)], "\n") }
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := syntaxLine.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		// The anchor's name is left out: it may be a password that starts with a star.
		line, message = lineAt(strings.Index(text, "*"+match[1])), "an alias names no anchor: quote a value that starts with *"
	} else if at := bareReference.FindStringIndex(text); at != nil && strings.Contains(message, "expected ','") {
		line, message = lineAt(at[1]), `inside {...} or [...], a reference needs quotes: "${NAME}"`
	} else if at := tabIndent.FindStringIndex(text); at != nil && strings.Contains(message, "character") {
		line, message = lineAt(at[0]), "indent with spaces, not tabs"
	} else if strings.HasPrefix(text, "```") {
		message = "remove the Markdown fence around the text"
	}
	s.report(line, "", "invalid YAML: %s", message)
}
