package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/util"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"topicgate/gateway"
	"topicgate/gateway/config"
	"topicgate/internal/files"
	"topicgate/policies"
)

const maxInputBytes = 16 << 20

// sample is an input to try a policy on.
type sample struct {
	gateway.Input
	// loggedAt is zero unless the input came in a record of the decision log.
	loggedAt time.Time
}

// openInput takes "-" for standard input.
func openInput(name string, stdin io.Reader) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(name)
}

func (c *candidate) readSample(name string, stdin io.Reader) (*sample, error) {
	file, err := openInput(name, stdin)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := files.ReadAtMost(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), "it", maxInputBytes)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	s, err := c.parseSample(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

// parseSample takes JSON or YAML: an input, or a document that has one under "input", as a record of the decision log does.
func (c *candidate) parseSample(text []byte) (*sample, error) {
	var document json.RawMessage
	if err := util.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("it is not one JSON or YAML document: %w", err)
	}
	if !bytes.HasPrefix(document, []byte("{")) {
		return nil, errors.New(`an input is an object, such as {"action": "topic.create", "resource": {"name": "orders"}}`)
	}
	var record struct {
		Input     json.RawMessage `json:"input"`
		Timestamp time.Time       `json:"timestamp"`
	}
	if err := json.Unmarshal(document, &record); err != nil {
		return nil, err
	}
	if record.Input != nil {
		document = record.Input
	}
	// The defaults depend on the action and the instance, so it is read twice.
	var given gateway.Input
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&given)
	if newer := given.CheckVersion(); newer != nil {
		return nil, newer
	}
	if err != nil {
		return nil, fmt.Errorf("%s; 'topicgate policy schema' describes an input", strings.TrimPrefix(err.Error(), "json: "))
	}
	s := &sample{Input: c.defaultsFor(&given), loggedAt: record.Timestamp}
	if err := json.Unmarshal(document, &s.Input); err != nil {
		return nil, err
	}
	if s.Topic != nil {
		s.Topic.Name = cmp.Or(s.Topic.Name, s.Resource.Name)
	}
	// A logged creation with no topic asked only for the right.
	if s.Action == "topic.create" && s.Requested == nil && s.loggedAt.IsZero() {
		s.Requested = new(gateway.Value(s.Topic).Shape)
	}
	if err := policies.CheckValues(&s.Input); err != nil {
		return nil, err
	}
	if s.Resource.Name == "" && !s.Resource.Prefix && s.loggedAt.IsZero() {
		return nil, errors.New("resource.name is missing")
	}
	return s, nil
}

// defaultsFor returns what an input leaves out: an anonymous client, on the config's instance or on a running Kafka one of three brokers.
func (c *candidate) defaultsFor(given *gateway.Input) gateway.Input {
	kind, _, _ := strings.Cut(given.Action, ".")
	input := gateway.Input{
		Version: gateway.InputVersion, Principal: gateway.Anonymous(), Origin: gateway.OriginClient,
		Resource: gateway.Resource{Type: gateway.ResourceType(kind), Name: gateway.Value(given.Topic).Name},
	}
	if input.Resource.Type == gateway.ResourceUser {
		input.Origin = gateway.OriginAPI
		return input
	}
	name := given.Instance.Name
	if name == "" && c.config != nil {
		name = c.config.Instances[0].Name
	}
	input.Instance = gateway.InstanceFacts{
		Name: cmp.Or(name, "example"), Protocol: cmp.Or(given.Instance.Protocol, config.ProtocolKafka), Logins: gateway.LoginsNone,
		Status: gateway.StatusRunning, AutoCreate: gateway.AutoCreate{Enabled: true, EveryUser: true}, ClientCreate: true,
		Backend: gateway.BackendInfo{Brokers: 3},
	}
	facts := &input.Instance
	if profiles := policies.Profiles(facts.Protocol); len(profiles) > 0 {
		facts.Profile = profiles[0]
	}
	if instance := c.configured(name); instance != nil {
		settings := instance.Settings()
		facts.Protocol, facts.Logins, facts.AutoCreate, facts.ClientCreate = instance.Protocol, instance.Logins, settings.AutoCreate, settings.ClientCreate
	}
	if input.Resource.Type == gateway.ResourceInstance {
		input.Resource.Name = facts.Name
	}
	return input
}
