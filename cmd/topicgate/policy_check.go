package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"topicgate/policies"
)

func newPolicyCheckCommand() *cobra.Command {
	var policy candidate
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Compile a policy against the input's schema, so that a mistyped field is an error",
		Args:  takesNames(0, 1),
		RunE: locally(func(ctx context.Context, p printer, args []string) error {
			if len(args) > 0 || policy.configFile == "" {
				policy.dir = policyDir(args)
			}
			if err := policy.load(ctx, p); err != nil {
				return err
			}
			if err := errors.Join(policy.engine.Lint()...); err != nil {
				return err
			}
			return p.print(struct {
				Revision string `json:"revision"`
			}{policy.engine.Revision()}, message("The policy is valid."))
		}),
	}
	cmd.Flags().StringVar(&policy.configFile, "config", "", "also check the overrides, exemptions and enforcement of this configuration `FILE`")
	return cmd
}

func newPolicySchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a policy's input, for editors and 'opa check --schema'",
		Args:  takesNames(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), policies.InputSchema)
			return err
		},
	}
}
