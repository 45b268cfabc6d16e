// Package bench measures what a proxy costs: its process's CPU time for a request, throughput, round trips and memory.
// It knows no protocol: each has a folder below, with its workloads and its benchmarks.
package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"topicgate/test/harness"
)

var (
	rounds    = flag.Int("rounds", 7, "rounds to measure, after one to warm up; at least 5")
	roundTime = flag.Duration("round-time", 3*time.Second, "the longest that one leg carries one workload in a round")
)

const minRounds = 5

// Plan says how long to measure.
type Plan struct {
	Rounds    int
	RoundTime time.Duration
}

// Trial is one workload on one leg.
type Trial struct {
	Workload, Leg string
	// Run takes one sample, and starts no new work after the limit.
	Run func(limit time.Duration) (Sample, error)
}

// Sample is the timed part of one run. CPU and RoundTrip are 0 where they are not measured.
type Sample struct {
	Requests     int64
	CPU, Elapsed time.Duration
	// RoundTrip is the median of the run.
	RoundTrip time.Duration
}

// Result holds the samples of one trial, by round.
type Result struct {
	Workload, Leg string
	Samples       []Sample
}

// Run measures each workload on each leg, and prints the report, with the proxies' memory after the load.
// The first leg is the baseline.
func Run(b *testing.B, legs []Leg, workloads ...Workload) {
	b.Helper()
	RunTrials(b, trials(legs, workloads))
	memory, err := memoryReport(legs)
	Check(b, err)
	fmt.Fprintln(os.Stdout, memory)
}

// RunTrials measures as the flags say, and prints the report. The first trial of each row is its baseline.
func RunTrials(b *testing.B, rows [][]Trial) {
	b.Helper()
	WantNoRaceDetector(b)
	if *rounds < minRounds || *roundTime <= 0 {
		b.Fatalf("-rounds must be at least %d, and -round-time above 0", minRounds)
	}
	var results [][]Result
	for b.Loop() {
		var err error
		results, err = measure(Plan{Rounds: *rounds, RoundTime: *roundTime}, rows)
		Check(b, err)
	}
	b.ReportMetric(0, "ns/op") // the time of the whole plan says nothing
	for _, row := range results {
		headline := figuresOf(row[0])[0]
		for _, result := range row[1:] {
			if headline.isIn(result) {
				unit := fmt.Sprintf("%s/%s@%s", result.Leg, row[0].Leg, result.Workload)
				b.ReportMetric(headline.ratio(result, row[0]).median, strings.ReplaceAll(unit, " ", ""))
			}
		}
	}
	fmt.Fprintf(os.Stdout, "\n%s\n", report(results))
}

// WantNoRaceDetector fails under -race, which would multiply both time and memory.
func WantNoRaceDetector(b *testing.B) {
	b.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		b.Fatal("run without -race, which the gateway would be built with")
	}
}

// Check ends the benchmark on an error.
var Check = harness.Check

func trials(legs []Leg, workloads []Workload) [][]Trial {
	rows := make([][]Trial, len(workloads))
	for w, workload := range workloads {
		for _, leg := range legs {
			rows[w] = append(rows[w], Trial{
				Workload: workload.Name, Leg: leg.Name,
				Run: func(limit time.Duration) (Sample, error) { return workload.run(leg, limit) },
			})
		}
	}
	return rows
}

// measure returns a result for each trial. Those of a row take turns, and
// another goes first in each round, so that drift in the machine favours none.
func measure(plan Plan, rows [][]Trial) ([][]Result, error) {
	results := make([][]Result, len(rows))
	for r, row := range rows {
		for _, trial := range row {
			results[r] = append(results[r], Result{Workload: trial.Workload, Leg: trial.Leg})
		}
	}
	for round := range 1 + plan.Rounds {
		for r, row := range rows {
			for turn := range row {
				l := (round + turn) % len(row)
				sample, err := row[l].Run(plan.RoundTime)
				if err != nil {
					return nil, fmt.Errorf("run %s through %s: %w", row[l].Workload, row[l].Leg, err)
				}
				if round > 0 { // the first warms up
					results[r][l].Samples = append(results[r][l].Samples, sample)
				}
			}
		}
	}
	return results, nil
}
