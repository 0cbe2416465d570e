package agentshell

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

// readOnlyPrograms never change the files in their arguments. Any other program may.
var readOnlyPrograms = strings.Fields("grep egrep fgrep rg cat head tail wc diff cmp ls")

const maxStars = 3

// MayWrite returns the files that a script may change: its redirection targets, and every path that it passes to a program
// that is not known to be read-only.
func MayWrite(script, cwd string) (paths []string) {
	user, _ := os.UserHomeDir()
	var calls callList
	dirsWithVariables := map[string]bool{}
	r := shell.NewReader(context.Background(), &calls)
	r.Script("bash", script, shell.Call{Args: shell.Words("bash"), Dir: cwd, Env: shell.NewEnv(map[string]string{"HOME": user})})
	add := func(dir string, word shell.Word) {
		dir = cmp.Or(dir, cwd)
		paths = append(paths, namedPaths(dir, word.Text)...)
		if !word.Fixed {
			dirsWithVariables[dir] = true
		}
	}
	for _, write := range r.Writes {
		add(write.Dir, write.File)
	}
	for _, call := range calls {
		if !slices.Contains(readOnlyPrograms, call.Name()) {
			add(call.Dir, shell.Literal(call.Input.Text))
			for _, word := range call.Args[1:] {
				add(call.Dir, word)
			}
		}
	}
	if r.Skipped != "" {
		add(cwd, shell.Unknown)
	}
	// A computed word may be any file that the script names or matches, as in: for f in *.conf.
	for dir := range dirsWithVariables {
		for _, pattern := range namedPaths(dir, script) {
			paths = append(paths, pattern)
			// Each further * reads a whole level of directories.
			if strings.Count(pattern, "*") <= maxStars {
				matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
				paths = append(paths, matches...)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// namedPaths returns text and each word in it as a path. A path may be inside a word, as in python -c "open('config.json')".
func namedPaths(dir, text string) (paths []string) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`=,;:()<>|&", r) })
	for _, name := range append(words, text) {
		paths = append(paths, ResolvePath(dir, name))
	}
	return paths
}

// ResolvePath returns the file that an agent working in dir means by name. It expands a leading ~/.
func ResolvePath(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		user, _ := os.UserHomeDir()
		return filepath.Join(user, rest)
	}
	return shell.Abs(dir, name)
}

// A callList records the programs that a script starts. It does not read the scripts that those run.
type callList []shell.Call

func (l *callList) Start(alternatives []shell.Call) { *l = append(*l, alternatives...) }

func (*callList) Source(shell.Call) (path, text string) { return "", "" }

func (*callList) MarkDynamic(string) {}
