package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter
var starterFiles embed.FS

func newPolicyInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter policy with its tests, into ./policies by default",
		Args:  takesNames(0, 1),
		RunE: locally(func(_ context.Context, p printer, args []string) error {
			dir := policyDir(args)
			written, err := writeStarter(dir)
			if err != nil {
				return err
			}
			rows := table{}
			for _, name := range written {
				rows.row("Wrote " + name)
			}
			rows.row(fmt.Sprintf("Edit %s, run 'topicgate policy test %s', and name the folder in the config as policies.dir.", filepath.Join(dir, "settings", "data.yaml"), dir))
			return p.print(struct {
				Files []string `json:"files"`
			}{written}, rows)
		}),
	}
}

// writeStarter writes nothing where any of its files is there already.
func writeStarter(dir string) (written []string, _ error) {
	starter, err := fs.Sub(starterFiles, "starter")
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(starter, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := filepath.Join(dir, filepath.FromSlash(name))
		if _, err := os.Lstat(target); err == nil {
			return fmt.Errorf("%s exists, so nothing was written: name another folder", target)
		}
		written = append(written, target)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return written, os.CopyFS(dir, starter)
}
