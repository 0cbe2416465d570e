package layers

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
)

// A layer is one file.
type layer struct {
	// name is its path as a person in the command's directory would write it.
	path, name, env string
	exists          bool
	// references holds each variable's address, and lines the line where a loader finds a value for it.
	references map[string]string
	lines      map[string]int
	// plain holds the text of each value that all loaders read alike.
	plain map[string]string
	// exposed is set if that value is the text of a reference, and inherits if a line passes the variable on.
	exposed, inherits map[string]bool
	// uses is set if another value is made from the variable, and early if that comes before any line for it.
	uses, early map[string]bool
	// verbatim is set if loaders disagree on its value.
	verbatim map[string]bool
	// overrides is set if the command puts its values over the environment.
	overrides bool
}

// files reads each file and directory once.
type files struct {
	query    Query
	projects map[string]project.Project
	dirs     map[string][]string
	layers   map[string]*layer
	marks    map[string][]stacks.Match
	// err is the first file that could not be read.
	err error
	// refused is the first that stops the command, whatever the others say.
	refused error
	// total counts the bytes that were read.
	total int
}

func newFiles(q Query) *files {
	return &files{
		query: q, projects: map[string]project.Project{}, dirs: map[string][]string{},
		layers: map[string]*layer{}, marks: map[string][]stacks.Match{},
	}
}

func (f *files) project(dir string) project.Project {
	if _, known := f.projects[dir]; !known {
		f.projects[dir] = project.Find(dir)
	}
	return f.projects[dir]
}

// inMain returns where a path is in the repository's first checkout, which has the files that git ignores.
func (f *files) inMain(dir, name string) string {
	p := f.project(dir)
	rel, _ := p.Rel(dir)
	return filepath.Join(p.Main, rel, name)
}

// downTo returns the directories from the project's root to dir.
func (f *files) downTo(dir string) []string {
	dirs := []string{dir}
	for root := f.project(dir).Root; dir != root; {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// in returns the env files of a directory, with those that only the store knows.
func (f *files) in(dir string) []string {
	paths, known := f.dirs[dir]
	if known {
		return paths
	}
	for _, each := range slices.Compact([]string{dir, f.inMain(dir, "")}) {
		entries, _ := os.ReadDir(each)
		for _, entry := range entries {
			if path := filepath.Join(each, entry.Name()); project.HoldsVariables(path) && (disk.IsFile(path) || isPipe(path)) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for path := range f.query.Stored {
		if filepath.Dir(path) == dir && project.HoldsVariables(path) && len(f.unlisted(path).references) > 0 {
			paths = append(paths, path)
		}
	}
	f.dirs[dir] = sorted(paths)
	return f.dirs[dir]
}

// isPipe reports whether an env file is a pipe, as a password manager may make it.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe && project.HoldsVariables(path)
}

// home returns the nearest directory at or above dir that has env files, or "".
func (f *files) home(dir string) string {
	for _, dir := range slices.Backward(f.downTo(dir)) {
		if len(f.in(dir)) > 0 {
			return dir
		}
	}
	return ""
}

// above returns the env files from the project's root down to dir.
func (f *files) above(dir string) (paths []string) {
	for _, dir := range f.downTo(dir) {
		paths = append(paths, f.in(dir)...)
	}
	return paths
}

// marked returns the stacks that are marked at or above dir. A lock file lists too much that the project never calls.
func (f *files) marked(dir string) (found []stacks.Match) {
	for _, dir := range f.downTo(dir) {
		if _, known := f.marks[dir]; !known {
			f.marks[dir] = nil
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if strings.Contains(entry.Name(), "lock") || entry.IsDir() {
					continue
				}
				more, _ := stacks.Detect(filepath.Join(dir, entry.Name())) // with no marker, any order is possible
				f.marks[dir] = append(f.marks[dir], more...)
			}
		}
		found = append(found, f.marks[dir]...)
	}
	return found
}

// IsDeployed reports whether an environment is other than development and test.
func IsDeployed(env string) bool { return env != "" && !IsDevelopment(env) && !IsTest(env) }

// checkOwnFile keeps a deployed environment from getting the common secret only because its own file or line has been deleted.
func (f *files) checkOwnFile(dir, env, variable string, a answer) error {
	if !IsDeployed(env) || a.address == "" || a.from.env != "" {
		return nil
	}
	dirs := f.downTo(dir)
	for _, dir := range dirs[max(0, slices.Index(dirs, filepath.Dir(a.from.path))):] {
		for _, name := range []string{".env." + env, ".env." + env + ".local"} {
			path := filepath.Join(dir, name)
			if f.query.Stored[path][variable] && f.read(path).references[variable] == "" && f.read(path).lines[variable] == 0 {
				rel, _ := f.project(dir).Rel(path)
				address := rel + "/" + variable
				return fmt.Errorf("%s would get the %s of %s, though its own is stored: "+
					"put the line #%s=%s back in %s, or run `keygrant rm %s`",
					env, variable, a.from.name, variable, dotenv.Scheme+address, rel, address)
			}
		}
	}
	return nil
}

// refuse stops the command if err is set. A file that was not read must not pass for one that needs nothing.
func (f *files) refuse(err error) {
	if err != nil && f.refused == nil {
		f.refused = fmt.Errorf("%w, so keygrant cannot tell which secrets the command needs: mend that, or name its env files", err)
	}
}

func (f *files) checkExist(names []string) error {
	for i, layer := range f.named(f.query.Dir, names) {
		if !layer.exists && len(layer.references) == 0 {
			return fmt.Errorf("the env file %.200s does not exist, or cannot be read", names[i])
		}
	}
	return nil
}

func (f *files) named(dir string, names []string) (layers []*layer) {
	for _, name := range names {
		layers = append(layers, f.read(shell.Abs(dir, name)))
	}
	return layers
}

// unlisted returns a file's secrets that no line refers to, as `set --project` makes them.
func (f *files) unlisted(path string) *layer {
	p := f.project(filepath.Dir(path))
	l := &layer{
		path: path, name: path, env: envOfFile(path), references: map[string]string{}, lines: map[string]int{},
		exposed: map[string]bool{}, inherits: map[string]bool{}, uses: map[string]bool{},
		early: map[string]bool{}, verbatim: map[string]bool{}, plain: map[string]string{},
	}
	if rel, err := filepath.Rel(f.query.Dir, path); err == nil {
		l.name = rel
	}
	rel, _ := p.Rel(path)
	for name, listed := range f.query.Stored[path] {
		if !listed {
			l.references[name] = rel + "/" + name
		}
	}
	return l
}

func (f *files) read(path string) *layer {
	if known := f.layers[path]; known != nil {
		return known
	}
	l := f.unlisted(path)
	f.layers[path] = l
	if f.total > dotenv.MaxTotal {
		return l
	}
	text, err := dotenv.ReadFile(path)
	for name, piped := range f.query.Piped {
		if shell.Abs(f.query.Dir, name) == path {
			l.path, text, err = filepath.Join(f.query.Dir, filepath.Base(path)), piped, nil
		}
	}
	isAbsent := errors.Is(err, fs.ErrNotExist)
	if isAbsent {
		text, err = dotenv.ReadFile(f.inMain(filepath.Dir(path), filepath.Base(path)))
	}
	l.exists = err == nil
	// What keygrant may not read, the command may not either.
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !isPipe(path) {
		f.err = cmp.Or(f.err, err)
		if disk.IsFile(path) {
			f.refuse(err)
		}
	}
	if f.total += len(text); f.total > dotenv.MaxTotal {
		f.refuse(dotenv.ErrTotal)
	}
	l.parse(text, !isAbsent)
	return l
}

// parse takes only the references of a file that no loader will find.
func (l *layer) parse(text string, isSeen bool) {
	entries := dotenv.Parse(text)
	inForce := dotenv.Effective(entries)
	for _, e := range entries {
		if e.Inherits() {
			l.inherits[e.Name] = true
		} else if isSeen && !e.Commented {
			l.lines[e.Name] = e.Line
			_, l.exposed[e.Name] = e.Reference()
			for _, name := range e.Uses() {
				l.uses[name], l.early[name] = true, l.early[name] || e.Line < inForce[name].Line
			}
		}
	}
	for name, e := range inForce {
		if reference, ok := e.Reference(); ok {
			l.references[name], l.verbatim[name] = cmp.Or(reference.Address, "?"), reference.Unsure
		} else if isSeen && e.Value != "" {
			delete(l.references, name)
		}
		if e.Unsure == "" && e.Uses() == nil {
			l.plain[name] = e.Value
		}
	}
}
