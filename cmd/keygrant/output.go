package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"keygrant/broker"
	"keygrant/internal/approval"
	"keygrant/internal/plainjson"
	"keygrant/internal/redact"
)

// note writes one of keygrant's messages to standard error, on one line. Untrusted text in it cannot add lines or hide
// characters.
func note(format string, args ...any) { noteLine(fmt.Sprintf(format, args...)) }

func noteLine(text string) { notePrintable(approval.Line(text)) }

func notePrintable(text string) { fmt.Fprintln(os.Stderr, "keygrant:", redact.Scrub(text)) }

func noteAll(lines []string) {
	for _, line := range lines {
		noteLine(line)
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// noteSuccess writes a note if err is nil, and returns err.
func noteSuccess(err error, format string, args ...any) error {
	if err == nil {
		note(format, args...)
	}
	return err
}

func printJSON(v any) error {
	text, err := plainjson.MarshalIndent(v, "", "  ")
	if err == nil {
		_, err = fmt.Println(redact.Scrub(string(text)))
	}
	return err
}

// printTable prints rows of any text in columns.
func printTable(indent string, rows [][]string) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(table.String()) {
		fmt.Println(indent + strings.TrimRight(line, " \n"))
	}
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return formatDuration(time.Since(t)) + " ago"
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", max(0, d.Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

var count = approval.Count

// noteProgress says where a request is waiting, unless the person can already see that.
func noteProgress(text string) {
	if text != broker.AtDialog && text != broker.AtTerminal && text != broker.Running {
		noteLine(text)
	}
}
