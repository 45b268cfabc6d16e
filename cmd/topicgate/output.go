package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"topicgate/gateway/topicfile"
)

// printer keeps results, on standard output, apart from remarks, on standard error.
type printer struct {
	out, notes io.Writer
	json       bool
}

// table is rows of cells. A row of one cell stands alone, and starts new columns.
type table [][]string

func (t *table) row(cells ...string) { *t = append(*t, cells) }

func message(format string, args ...any) table { return table{{fmt.Sprintf(format, args...)}} }

// print writes the document or the table, as --output asks.
func (p printer) print(document any, rows table) error {
	if p.json {
		encoder := json.NewEncoder(p.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(document)
	}
	w := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		if _, err := fmt.Fprintln(w, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return w.Flush()
}

func (p printer) warn(format string, args ...any) {
	fmt.Fprintln(p.notes, "Warning:", printable(fmt.Sprintf(format, args...)))
}

// printable spells out every character that could move the cursor, or hide or reorder text.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// optional formats a value, and leaves a missing one empty.
func optional[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func formatCount(n int64) string { return strconv.FormatInt(n, 10) }

func formatSwitch(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func formatYesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Sizes and durations are shown as files and flags take them.
var (
	formatBytes     = topicfile.FormatBytes
	formatRetention = topicfile.FormatRetention
)

func formatPairs(pairs map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		all = append(all, key+"="+pairs[key])
	}
	return strings.Join(all, ", ")
}

func newPrinter(cmd *cobra.Command) (printer, error) {
	format := cmd.Flag("output").Value.String()
	if format != "table" && format != "json" {
		return printer{}, fmt.Errorf("--output: %q is not table or json", format)
	}
	return printer{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), json: format == "json"}, nil
}
