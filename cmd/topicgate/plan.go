package main

import (
	"context"

	"github.com/spf13/cobra"

	"topicgate/gateway"
)

func newPlanCommand() *cobra.Command {
	return withManifestFlags(&cobra.Command{
		Use:   "plan PATH...",
		Short: "Show what it would take to make topics, ACLs and quotas as files want them",
		Long: `Show what 'topicgate apply' would change, and change nothing. A folder stands for the files in and below it.
The exit status is 0 when nothing would change, 2 when something would, and 1 on any error.`,
		Example: "  topicgate plan topics/ --instance orders --prune",
		RunE: remotely(func(ctx context.Context, r *remote, args []string) error {
			w, err := r.readWanted(ctx, args)
			if err != nil {
				return err
			}
			report, err := w.send(ctx, r, true)
			if err = r.printReport(w.Instance, report, err, w.files); err == nil && hasChanges(report) {
				return errChangesPending
			}
			return err
		}),
	})
}

func newApplyCommand() *cobra.Command {
	cmd := withManifestFlags(&cobra.Command{
		Use:   "apply PATH...",
		Short: "Make topics, ACLs and quotas as files want them",
		Long: `Make topics, ACLs and quotas as files want them. A folder stands for the files in and below it.
All is judged first. Applying twice changes nothing, and nothing is deleted without --prune.
With --prune it asks before deleting, when standard input is a terminal.`,
		Example: "  topicgate apply topics/ --instance orders",
		RunE: remotely(func(ctx context.Context, r *remote, args []string) error {
			w, err := r.readWanted(ctx, args)
			if err != nil {
				return err
			}
			if w.Prune && r.asks() {
				if err := w.review(ctx, r); err != nil {
					return err
				}
			}
			report, err := w.send(ctx, r, false)
			return r.printReport(w.Instance, report, err, w.files)
		}),
	})
	cmd.Flags().BoolP("yes", "y", false, "do not ask")
	return cmd
}

func withManifestFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Args = takesNames(0, maxManifestFiles)
	cmd.Flags().StringArrayP("file", "f", nil, "a `path`, as an argument would give it")
	cmd.Flags().Bool("prune", false, "delete the topics, ACLs and quotas that the files leave out, of each kind that they list")
	return withInstanceFlag(withRemoteFlags(cmd))
}

func (w *wanted) send(ctx context.Context, r *remote, dryRun bool) (gateway.BatchReport, error) {
	bar := newProgressBar(r.notes)
	defer bar.clear()
	w.DryRun, w.Progress = dryRun, bar.show
	return r.Apply(ctx, w.Instance, w.ApplyRequest)
}

// review shows the plan, asks if it deletes anything, and holds the request to the topics that it showed.
func (w *wanted) review(ctx context.Context, r *remote) error {
	plan, err := w.send(ctx, r, true)
	if err != nil {
		return r.printReport(w.Instance, plan, err, w.files)
	}
	w.MayDelete = []string{}
	for _, row := range plan.Rows {
		if row.Action == gateway.BatchDelete {
			w.MayDelete = append(w.MayDelete, row.Name)
		}
	}
	if len(w.MayDelete)+len(plan.ACLs.Removed)+len(plan.Quotas) == 0 {
		return nil
	}
	if err := (printer{out: r.notes}).print(nil, append(changeRows(plan), []string{summary(w.Instance, plan)})); err != nil {
		return err
	}
	return r.confirm("Make these changes?")
}
