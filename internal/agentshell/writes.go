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

// readers change no file that they are given. Any other program may.
var readers = strings.Fields("grep egrep fgrep rg cat head tail wc diff cmp ls")

// MayWrite returns the files that a script redirects to, and all that it names to a program that is not a reader.
func MayWrite(script, here string) (paths []string) {
	user, _ := os.UserHomeDir()
	var calls callList
	r := shell.NewReader(context.Background(), &calls)
	r.Script("bash", script, shell.Call{Args: shell.Words("bash"), Dir: here, Env: shell.NewEnv(map[string]string{"HOME": user})})
	add := func(dir, text string) {
		// A path may be inside a word, as in python -c "open('config.json')".
		parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`=,;:()<>|&", r) })
		for _, name := range append(parts, text) {
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				name = filepath.Join(user, rest)
			}
			paths = append(paths, shell.Within(cmp.Or(dir, here), name))
		}
	}
	for _, write := range r.Writes {
		add(write.Dir, write.File.Text)
	}
	for _, call := range calls {
		if !slices.Contains(readers, call.Name()) {
			for _, text := range append(shell.Texts(call.Args[1:]), call.Input.Text) {
				add(call.Dir, text)
			}
		}
	}
	if r.Skipped != "" {
		add(here, script)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// A callList notes the programs that a script starts, and follows none of them.
type callList []shell.Call

func (l *callList) Start(alternatives []shell.Call) { *l = append(*l, alternatives...) }

func (*callList) Source(shell.Call) (path, text string) { return "", "" }

func (*callList) Computed(string) {}
