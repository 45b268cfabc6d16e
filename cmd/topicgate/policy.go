package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

const defaultPolicyDir = "policies"

func newPolicyCommand() *cobra.Command {
	group := withRemoteFlags(newGroup("policy", "Write, test, try, roll out and explain rules",
		newPolicyInitCommand(), newPolicyTestCommand(), newPolicyCheckCommand(), newPolicySchemaCommand(),
		newPolicyEvalCommand(), withInstanceFlag(newPolicyReplayCommand()), withInstanceFlag(newPolicyAuditCommand()),
		newPolicyStatusCommand(), withInstanceFlag(newPolicyDecisionsCommand()), withInstanceFlag(newPolicyExplainCommand())))
	group.Aliases = []string{"policies"}
	return group
}

// locally is remotely for an action that needs no gateway, and so no login.
func locally(action func(ctx context.Context, p printer, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := newPrinter(cmd)
		if err != nil {
			return err
		}
		return action(cmd.Context(), p, args)
	}
}

func policyDir(args []string) string {
	if len(args) == 0 {
		return defaultPolicyDir
	}
	return args[0]
}

func isPolicyDir(dir string) error {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no folder %s: 'topicgate policy init' makes one", dir)
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is a file: name the policy's folder", dir)
	default:
		return err
	}
}
