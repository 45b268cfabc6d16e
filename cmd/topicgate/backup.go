package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"topicgate/gateway/catalog"
	"topicgate/gateway/config"
	"topicgate/internal/files"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup --config FILE OUT",
		Short: "Write the stored topics, users, ACL entries, quotas and settings to a file",
		Args:  takesNames(1, 1),
	}
	withConfig(cmd, func(cfg *config.Config, args []string) error {
		state, err := openState(cfg)
		if err != nil {
			return err
		}
		defer state.close()
		if err := files.Replace(args[0], func(out io.Writer) error { return catalog.Backup(cmd.Context(), state.store, out) }); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Wrote", printable(args[0]))
		return nil
	})
	return cmd
}
