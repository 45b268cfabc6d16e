package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// LogLine is one line of a gateway's JSON log.
type LogLine string

// Field returns the value under a path of keys: a string as it is, anything else as JSON, and "" if absent.
func (l LogLine) Field(path ...string) string {
	value := json.RawMessage(l)
	for _, key := range path {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return ""
		}
		value = object[key]
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Logs returns the log lines so far that hold all the parts.
func (g *Gateway) Logs(parts ...string) []LogLine {
	var lines []LogLine
	for _, line := range linesWith(g.Stderr(), parts) {
		lines = append(lines, LogLine(line))
	}
	return lines
}

// WaitForLog returns the first log line that holds all the parts.
func (g *Gateway) WaitForLog(parts ...string) LogLine {
	g.t.Helper()
	return LogLine(g.WaitForLine(parts...))
}

// Metric sums the series of a metric that have all the labels, each written name=value.
// A histogram counts its observations. Found is false when no series matches.
func (g *Gateway) Metric(name string, labels ...string) (sum float64, found bool) {
	g.t.Helper()
	text, err := g.get("/metrics")
	Check(g.t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	Check(g.t, err)
	for _, series := range families[name].GetMetric() {
		if hasLabels(series, labels) {
			found = true
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetUntyped().GetValue() +
				float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum, found
}

func hasLabels(series *dto.Metric, wanted []string) bool {
	var labels []string
	for _, label := range series.GetLabel() {
		labels = append(labels, fmt.Sprintf("%s=%s", label.GetName(), label.GetValue()))
	}
	return !slices.ContainsFunc(wanted, func(label string) bool { return !slices.Contains(labels, label) })
}
