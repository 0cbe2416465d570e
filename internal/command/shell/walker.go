package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxDirs limits how many directories a command could be in. With more, the directory counts as unknown.
const maxDirs = 16

// A walker goes through one shell's text from top to bottom. It holds the state that sh, cmd and PowerShell have in common.
type walker struct {
	*Reader
	// at is the template for the next call: its shell, variables and input, and whether it depends on a condition.
	at Call
	// dirs are the directories that the shell could be in now, and visited are all those that it could have been in.
	// They are as the shell names them, with links. An empty one stands for any directory.
	dirs, visited []string
	// mayHaveEnded is set once the rest of the script may be skipped without any failure, as after a conditional exit.
	mayHaveEnded bool
}

func (r *Reader) newWalker(shell string, call Call) *walker {
	w := &walker{Reader: r, at: call}
	w.at.Shell = shell
	dir := call.Dir
	for _, pwd := range []string{call.Env.Lookup("PWD").Text, call.pwd} {
		if pwd != dir && Resolve("", pwd) == call.Dir {
			dir = pwd
		}
	}
	w.moveTo(dir)
	return w
}

func (w *walker) moveTo(dirs ...string) {
	w.dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	if len(w.dirs) > maxDirs || !w.Spend(len(dirs)) {
		w.dirs = []string{""}
	}
	w.visited = append(w.visited, w.dirs...)
}

// cd changes the directory. It assumes success if the directory can be entered now.
func (w *walker) cd(to Word) {
	var dirs []string
	w.Spend(200 * len(w.dirs))
	for _, dir := range w.dirs {
		physical := Resolve(dir, to.Text)
		if _, err := os.Stat(physical + "/."); err != nil || !to.Fixed || physical == "" {
			dirs = append(dirs, "", dir) // an unknown target, such as the project's root, is often the current directory
			continue
		}
		// Shells and their options differ on what link/.. means.
		logical := filepath.Clean(Abs(dir, to.Text))
		dirs = append(dirs, logical)
		if Resolve("", logical) != physical {
			dirs = append(dirs, physical)
		}
	}
	w.moveTo(dirs...)
}

// changeDir handles cd, pushd and popd. Going back may lead to any directory that the shell has been in.
func (w *walker) changeDir(verb string, args []Word) {
	args = slices.DeleteFunc(slices.Clone(args), func(arg Word) bool {
		return OneOf(strings.ToLower(arg.Text), "-p", "-l", "--", "/d", "-path", "-literalpath")
	})
	hasMoved := !slices.Contains(w.dirs, w.visited[0]) && !w.at.Env.IsChanged("OLDPWD")
	switch {
	case verb == "popd", JoinWords(args).Text == "-" && hasMoved:
		w.moveTo(w.visited...)
	case len(args) != 1, strings.IndexAny(args[0].Text, "-+") == 0:
		w.cd(Unknown)
	case w.at.Env.Lookup("CDPATH").Text != "" && strings.IndexAny(args[0].Text, "./") != 0:
		w.cd(Unknown)
	default:
		w.cd(args[0])
	}
}

// calls returns a call for each directory that the shell could be in.
func (w *walker) calls(args []Word) (calls []Call) {
	for _, dir := range w.dirs {
		call := w.at.With(args...)
		if call.pwd = dir; dir != w.at.Dir {
			call.Dir = Resolve("", dir)
		}
		call.Maybe = call.Maybe || w.mayHaveEnded || len(w.dirs) > 1
		call.IsVariant = call.IsVariant || dir != "" && w.dirs[0] == ""
		calls = append(calls, call)
	}
	return calls
}

func (w *walker) recordWrite(file Word) {
	if !file.Fixed && !file.Splits && !w.at.Env.IsDynamic(file) { // as in > "$LOG"
		file = Literal(os.Expand(file.Text, func(name string) string { return w.at.Env.inherited[name] }))
	}
	for _, dir := range w.dirs {
		w.Writes = append(w.Writes, Write{dir, file})
	}
}

// assign sets a variable. A variable that is set twice becomes unknown.
// PATH always counts as exported, because the shell itself uses it to find programs.
func (w *walker) assign(name string, value Word, exports bool) {
	if !w.Spend(w.at.Env.size / 16) {
		return
	}
	owner := w
	if exports || name == "PATH" {
		owner = nil
	}
	if old := w.at.Env.find(name); old != nil && (name != "PATH" || !old.value.Fixed) {
		value = variableWord(name)
	}
	w.at.Env = w.at.Env.put(name, value, owner)
}

func (w *walker) markUnknown(names ...string) {
	for _, name := range names {
		w.assign(name, variableWord(name), false)
	}
}

// mayStopEarly calls walk for text that may stop at any point.
// Afterwards the shell could be in any directory that the text entered, and the variables that it set are unknown.
func (w *walker) mayStopEarly(walk func()) {
	before, dirs, visits := w.at.Env.latest, w.dirs, len(w.visited)
	walk()
	var names []string
	for v := w.at.Env.latest; v != before && v != nil; v = v.earlier {
		names = append(names, v.name)
	}
	if w.Spend(len(names)) {
		w.markUnknown(slices.Compact(slices.Sorted(slices.Values(names)))...)
	}
	if len(w.visited) > visits {
		w.moveTo(slices.Concat(dirs, w.visited[visits:])...)
	}
}

// conditionally calls walk for text that may not run at all.
func (w *walker) conditionally(walk func()) {
	outer := w.at.Maybe
	w.at.Maybe = true
	w.mayStopEarly(walk)
	w.at.Maybe = outer
}

// inLoop calls walk for text that may run many times.
// If that changes the shell's state, it calls walk again, because the next round starts from that state.
func (w *walker) inLoop(walk func()) {
	size, visits := w.at.Env.size, len(w.visited)
	w.conditionally(walk)
	if len(w.visited) > visits {
		w.MarkUnpinned("it changes its directory in a loop")
		w.cd(Unknown)
	}
	if w.at.Env.size > size || len(w.visited) > visits {
		w.conditionally(walk)
	}
}
