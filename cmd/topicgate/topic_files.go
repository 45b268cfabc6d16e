package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"topicgate/gateway/admin/client"
	"topicgate/gateway/topicfile"
)

func newTopicImportCommand() *cobra.Command {
	var request client.Import
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Create the topics of a CSV, XLSX, YAML or JSON file",
		Long: `Create the topics of a file, or of standard input for -. The whole file is judged first, and
nothing is changed unless every row is good. A topic that exists and agrees with its row is left
alone, so an import that stopped part-way can be run again.

Columns: name; optionally partitions, replicas, retention, description, tags, and the other settings of 'topic create'.`,
		Example: "  topicgate topic import topics.csv --instance orders --dry-run",
		Args:    takesNames(1, 1),
		RunE: remotely(func(ctx context.Context, r *remote, args []string) (err error) {
			if request.Content, err = readTopicFile(r.cmd, args[0]); err != nil {
				return err
			}
			instance, err := r.instance(ctx)
			if err != nil {
				return err
			}
			bar := newProgressBar(r.notes)
			request.Format, request.Progress = cmp.Or(request.Format, string(topicfile.FormatOf(args[0]))), bar.show
			report, err := r.ImportTopics(ctx, instance, request)
			bar.clear()
			return r.printReport(instance, report, err, nil)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Format, "format", "", "the file's `format`: csv, xlsx, yaml or json (default: by its name or content)")
	flags.StringVar(&request.Encoding, "encoding", "", "the `name` of the encoding, such as windows-1252, if it is not UTF-8, UTF-16 or GBK")
	flags.StringVar(&request.Sheet, "sheet", "", "the `name` of the sheet, if a workbook has several")
	flags.BoolVar(&request.Update, "update", false, "change existing topics that differ from the file, rather than refuse them")
	flags.BoolVar(&request.Private, "private", false, "do not open new topics to all users")
	flags.BoolVar(&request.DryRun, "dry-run", false, "judge the file, and change nothing")
	return cmd
}

func readTopicFile(cmd *cobra.Command, name string) ([]byte, error) {
	in, err := openInput(name, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, topicfile.MaxBytes+1))
	if err == nil && len(data) > topicfile.MaxBytes {
		err = fmt.Errorf("%s is larger than %d MiB: split it", name, topicfile.MaxBytes>>20)
	}
	return data, err
}

func newTopicExportCommand() *cobra.Command {
	var name, path string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write topics as a CSV, XLSX, YAML or JSON file that imports unchanged",
		Example: `  topicgate topic export --instance orders --format csv > topics.csv
  topicgate topic export --tag team=payments --file topics.xlsx`,
		Args: takesNames(0, 0),
		RunE: remotely(func(ctx context.Context, r *remote, _ []string) error {
			usual := topicfile.CSV
			if r.json {
				usual = topicfile.JSON
			}
			format, err := topicfile.ParseFormat(cmp.Or(name, string(topicfile.FormatOf(path)), string(usual)))
			if err != nil {
				return fmt.Errorf("--format: %w", err)
			}
			onScreen := path == "" && isTerminal(r.out)
			if onScreen && format == topicfile.XLSX {
				return usageError(r.cmd, "a workbook cannot be shown on a terminal: name a file with --file")
			}
			instance, err := r.instance(ctx)
			if err != nil {
				return err
			}
			content, err := r.ExportTopics(ctx, instance, string(format), queryFromFlags(r.cmd))
			switch {
			case err != nil:
				return err
			case path != "":
				return os.WriteFile(path, content, 0o644) //nolint:gosec // it holds no secret
			case onScreen:
				content = []byte(printableLines(string(content)))
			}
			_, err = r.out.Write(content)
			return err
		}),
	}
	addFilterFlags(cmd.Flags())
	cmd.Flags().StringVar(&name, "format", "", "the `format`: csv, xlsx, yaml or json (default: by the name of --file, or csv)")
	cmd.Flags().StringVarP(&path, "file", "f", "", "write to this `path`, not to standard output")
	return cmd
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
