package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"topicgate/policies"
)

func newPolicyTestCommand() *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "test [DIR]",
		Short: "Run a policy's Rego tests",
		Args:  takesNames(0, 1),
		RunE: locally(func(ctx context.Context, p printer, args []string) error {
			dir := policyDir(args)
			if err := isPolicyDir(dir); err != nil {
				return err
			}
			// Tests can pass on rules that a gateway would refuse to load.
			if _, err := policies.New(ctx, policies.Options{Dir: dir}); err != nil {
				return err
			}
			results, err := policies.RunTests(ctx, dir)
			if err != nil {
				return err
			}
			if len(results) == 0 {
				return fmt.Errorf("%s has no tests: they are rules named test_..., in files named *_test.rego", dir)
			}
			return printTests(p, results, verbose)
		}),
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list the tests that pass too")
	return cmd
}

func printTests(p printer, results []policies.TestResult, verbose bool) error {
	var rows table
	counts := map[string]int{}
	for _, result := range results {
		word := "FAIL"
		if result.Passed {
			word = "PASS"
		} else if result.Skipped {
			word = "SKIP"
		}
		if counts[word]++; result.Passed && !verbose {
			continue
		}
		rows.row(fmt.Sprintf("%s %s (%s)", word, result.Name, result.Place))
		for _, text := range append(result.Reasons, result.Output) {
			for line := range strings.Lines(text) {
				rows.row("  " + strings.TrimRight(line, "\n"))
			}
		}
	}
	rows.row(fmt.Sprintf("PASS: %d/%d", counts["PASS"], len(results)))
	err := p.print(struct {
		Tests []policies.TestResult `json:"tests"`
	}{results}, rows)
	if err == nil && counts["FAIL"] > 0 {
		err = fmt.Errorf("%d of %d tests failed", counts["FAIL"], len(results))
	}
	return err
}
