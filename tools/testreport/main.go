// Command testreport reads the output of `go test -json`. It prints what plain `go test` would, and then what was skipped.
// It exits with 1 unless some package passed and none failed. In CI on Linux, where every program is installed, a skip fails too.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// An event is described by `go doc test2json`.
type event struct{ Action, Package, Test, Output string }

// logLine matches a line that a test logged. The last one is its reason for skipping.
var logLine = regexp.MustCompile(`(?m)^ +\S+\.go:\d+: (.*)`)

func main() {
	maySkip := os.Getenv("CI") == "" || runtime.GOOS != "linux"
	if !report(os.Stdin, os.Stdout, maySkip) {
		os.Exit(1)
	}
}

func report(in io.Reader, out io.Writer, maySkip bool) (ok bool) {
	// pending has the output of each test that has not ended, by package.
	pending := map[string]map[string]string{}
	skipped := map[string][]string{}
	var passed, failed bool
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Fprintln(out, lines.Text())
			continue
		}
		if pending[e.Package] == nil {
			pending[e.Package] = map[string]string{}
		}
		tests := pending[e.Package]
		switch e.Action {
		case "output":
			if e.Output != "PASS\n" && !strings.HasPrefix(e.Output, "=== ") {
				tests[e.Test] += e.Output
			}
			continue
		case "build-output":
			fmt.Fprint(out, e.Output)
		case "skip":
			if e.Test != "" {
				reason := lastLogged(tests[e.Test])
				skipped[reason] = append(skipped[reason], e.Test)
				failed = failed || !maySkip
			}
		case "pass", "fail":
			passed, failed = true, failed || e.Action == "fail"
			if e.Test == "" { // a panic or a timeout leaves tests that never ended
				for _, name := range slices.Backward(slices.Sorted(maps.Keys(tests))) {
					fmt.Fprint(out, tests[name])
				}
			} else if e.Action == "fail" {
				fmt.Fprint(out, tests[e.Test])
			}
		default:
			continue
		}
		delete(tests, e.Test)
	}
	printSkipped(out, skipped)
	return passed && !failed && lines.Err() == nil
}

func lastLogged(output string) string {
	reason := "no reason was given"
	for _, match := range logLine.FindAllStringSubmatch(output, -1) {
		reason = match[1]
	}
	return reason
}

func printSkipped(out io.Writer, skipped map[string][]string) {
	if len(skipped) == 0 {
		fmt.Fprintln(out, "\nNo test skipped.")
		return
	}
	fmt.Fprintln(out, "\nSkipped:")
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		names := skipped[reason]
		list := names[0]
		if len(names) > 1 {
			list += fmt.Sprintf(" and %d more", len(names)-1)
		}
		fmt.Fprintf(out, "  %s: %s\n", reason, list)
	}
	fmt.Fprintln(out, "On Debian or Ubuntu, `. .ci/tools` installs every program and puts it on PATH. "+
		"See docs/development.md for the rest.")
}
