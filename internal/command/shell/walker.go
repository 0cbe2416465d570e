package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxDirs bounds the directories that one command could be in. Past it, the directory is unknown.
const maxDirs = 16

// A walker goes through a shell's text once, from top to bottom, with the set of directories that it could be in.
//
// It has one rule for all flow: after text that need not run to its end, the set has every
// directory that the text named, and every variable that the text set is unknown.
type walker struct {
	*Reader
	// at has the shell's name, variables and input, and says whether the next command only may run.
	at Call
	// dirs are those that the shell could be in, and visited all that it could have been in. An empty one stands for any.
	dirs, visited []string
	// anywhere also has those that its subshells could have been in.
	anywhere []string
	// values holds the variables that have been given one written-out value, once.
	values map[string]Word
	// mayHaveEnded is set once the rest need not run, although nothing failed.
	mayHaveEnded bool
}

func (r *Reader) newWalker(shell string, call Call) *walker {
	call.Shell = shell
	return &walker{Reader: r, at: call, dirs: []string{call.Dir}, visited: []string{call.Dir}, values: map[string]Word{}}
}

func (w *walker) moveTo(dirs ...string) {
	w.dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	if len(w.dirs) > maxDirs || !w.Spend(200*len(w.dirs)+len(dirs)) {
		w.dirs = []string{""}
	}
	w.visited, w.anywhere = append(w.visited, w.dirs...), append(w.anywhere, w.dirs...)
}

// isBehindLink reports whether the shell may name its directory by a symbolic link. Shells differ on what .. then means.
func (w *walker) isBehindLink() bool {
	pwd := w.at.Env.Setting("PWD")
	return !pwd.Fixed || filepath.IsAbs(pwd.Text) && pwd.Text != Resolve("", pwd.Text)
}

// changeDir follows cd, pushd or popd. It takes a change to a directory that exists now as one that succeeds.
func (w *walker) changeDir(verb string, args []Word) {
	hasMoved := !slices.Contains(w.dirs, w.visited[0]) && !w.at.Env.IsChanged("OLDPWD")
	if verb == "popd" || Joined(args).Text == "-" && hasMoved {
		w.moveTo(w.visited...)
		return
	}
	to := Joined(slices.DeleteFunc(slices.Clone(args), func(arg Word) bool {
		return Among(strings.ToLower(arg.Text), "-p -l -- /d -path -literalpath")
	}))
	isSearched := w.at.Env.Setting("CDPATH").Text != "" && strings.IndexAny(to.Text, "./") != 0
	var dirs []string
	for _, dir := range w.dirs {
		target := Resolve(dir, to.Text)
		if target != filepath.Clean(Within(dir, to.Text)) && target != "" {
			w.forget("PWD")
		}
		_, err := os.Stat(target + "/.")
		isPlain := to.Fixed && !isSearched && strings.IndexAny(to.Text+"-", "-+") != 0
		isFound := isPlain && err == nil && target != ""
		if isFound {
			dirs = append(dirs, target)
		}
		if !isFound || strings.Contains(to.Text, "..") && w.isBehindLink() {
			dirs = append(dirs, "", dir) // as for the project's root, it is often where the shell is already
		}
	}
	w.moveTo(dirs...)
}

// calls returns a call for each directory that the shell could be in.
func (w *walker) calls(args []Word) (calls []Call) {
	for _, dir := range w.dirs {
		call := w.at.With(args...)
		call.Dir, call.Maybe = dir, call.Maybe || w.mayHaveEnded || len(w.dirs) > 1
		call.IsExample = call.IsExample || dir != "" && w.dirs[0] == ""
		calls = append(calls, call)
	}
	return calls
}

func (w *walker) write(file Word) {
	if !file.Fixed && !file.Splits && !w.at.Env.IsBuilt(file) { // as in > "$LOG"
		file = Literal(os.Expand(file.Text, func(name string) string { return w.at.Env.inherited[name] }))
	}
	for _, dir := range w.dirs {
		w.Writes = append(w.Writes, Write{dir, file})
	}
}

// assign sets a variable. One that is set twice is unknown, but for PATH, which counts whether it is exported or not.
func (w *walker) assign(name string, value Word, exports bool) {
	env, unknown := w.at.Env, variableWord(name)
	if env.IsChanged(name) && (name != "PATH" || !env.Setting(name).Fixed) {
		value = unknown
	}
	exports = exports || name == "PATH" || env.changed[name].isExported
	if w.values[name] = value; !exports {
		value = unknown
	}
	if w.Spend(4 * len(env.changed)) {
		w.at.Env = env.put(name, variable{value, exports})
	}
}

func (w *walker) forget(names ...string) {
	for _, name := range names {
		w.assign(name, variableWord(name), false)
	}
}

// mark returns a function that applies the walker's rule to all that is read from here on.
func (w *walker) mark() (widen func()) {
	before := *w
	return func() {
		w.Spend(len(w.at.Env.changed))
		for name, v := range w.at.Env.changed {
			if v != before.at.Env.changed[name] {
				w.forget(name)
			}
		}
		if since := w.visited[min(len(before.visited), len(w.visited)):]; len(since) > 0 {
			w.moveTo(slices.Concat(before.dirs, since)...)
		}
	}
}

// maybe walks text that need not run at all.
func (w *walker) maybe(walk func()) {
	defer w.mark()()
	outer := w.at.Maybe
	w.at.Maybe = true
	walk()
	w.at.Maybe = outer
}

// repeated walks text that may run many times, and so twice: its start may follow on its end.
func (w *walker) repeated(walk func()) {
	dirs := w.dirs
	if w.maybe(walk); !slices.Equal(dirs, w.dirs) {
		w.Doubt("it changes its directory in a loop or a function")
		w.changeDir("cd", nil)
	}
	w.maybe(walk)
}
