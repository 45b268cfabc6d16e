package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"topicgate/gateway"
	"topicgate/gateway/topicfile"
)

const maxManifestFiles = 20_000

// wanted is all that the files of a plan say.
type wanted struct {
	gateway.ApplyRequest
	// files has the file of each topic.
	files []string
}

func (r *remote) readWanted(ctx context.Context, paths []string) (*wanted, error) {
	files, err := manifestFiles(append(paths, repeated(r.cmd, "file")...))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, usageError(r.cmd, "name a file, or a folder that has YAML, JSON, CSV or XLSX files")
	}
	w := new(wanted)
	w.Instance, w.Prune = r.cmd.Flag("instance").Value.String(), gateway.Value(given(r.cmd, "prune", r.cmd.Flags().GetBool))
	var problems []string
	for _, file := range files {
		if err := w.read(r, file); err != nil {
			for line := range strings.Lines(err.Error()) {
				problems = append(problems, file+": "+strings.TrimSpace(line))
			}
		}
	}
	if problems != nil {
		return nil, errors.New(strings.Join(problems, "\n"))
	}
	if w.Instance == "" {
		w.Instance, err = r.instance(ctx)
	}
	return w, err
}

func (w *wanted) read(r *remote, file string) error {
	data, err := readTopicFile(r.cmd, file)
	if err != nil {
		return err
	}
	manifest, notes, err := topicfile.ReadManifest(data, topicfile.Options{Format: topicfile.FormatOf(file)})
	for _, note := range notes {
		r.warn("%s: %s", file, note)
	}
	switch {
	case err != nil:
		return err
	case w.Instance == "":
		w.Instance = manifest.Instance
	case manifest.Instance != "" && manifest.Instance != w.Instance:
		return fmt.Errorf("the file is for instance %.100q, not for %.100q", manifest.Instance, w.Instance)
	}
	w.Topics, w.ACLs, w.Quotas = joined(w.Topics, manifest.Topics), joined(w.ACLs, manifest.ACLs), joined(w.Quotas, manifest.Quotas)
	for range manifest.Topics {
		w.files = append(w.files, file)
	}
	return nil
}

// joined keeps an empty list apart from none.
func joined[T any](list, more []T) []T {
	if list == nil {
		return more
	}
	return append(list, more...)
}

// manifestFiles replaces each folder with the files in and below it, apart from hidden ones.
func manifestFiles(paths []string) (files []string, _ error) {
	seen := map[string]bool{}
	for _, root := range paths {
		if root == "-" {
			files = append(files, root)
			continue
		}
		// A link to a folder is how tools that follow a repository publish its checkout.
		if target, err := os.Stat(root); err == nil && target.IsDir() {
			root += string(filepath.Separator)
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			format := topicfile.FormatOf(path)
			switch below := path != root; {
			case err != nil:
				return err
			case below && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case entry.IsDir() || below && (strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "~$")): // the last is Excel's lock
			case below && format == "" && entry.Type()&fs.ModeSymlink != 0:
				// Passing over a folder's files would have --prune delete their topics.
				if target, err := os.Stat(path); err == nil && target.IsDir() {
					return fmt.Errorf("%s links to a folder, which is not followed: name the folders themselves", path)
				}
			case below && format == "" || seen[filepath.Clean(path)]:
			case len(files) == maxManifestFiles:
				return fmt.Errorf("there are more than %d files", maxManifestFiles)
			default:
				files, seen[filepath.Clean(path)] = append(files, path), true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
