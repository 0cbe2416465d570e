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

// A layer is one env file. Its maps are keyed by variable name.
type layer struct {
	// name is its path as a person in the command's directory would write it.
	path, name, env string
	exists          bool
	// references holds the address of each secret. lines holds the number of the line where a loader finds a value.
	references map[string]string
	lines      map[string]int
	// plain holds each value that all loaders read in the same way.
	plain map[string]string
	// isReferenceText is set if a loader would read the text of a reference as the value. inherits is
	// set if a line passes the variable on from the environment.
	isReferenceText, inherits map[string]bool
	// uses holds the variables whose values are built from it. usedEarly is set if that happens before its own line.
	uses      map[string][]string
	usedEarly map[string]bool
	// verbatim is set if loaders disagree on its value.
	verbatim map[string]bool
	// overrides is set if the file's values replace those in the environment.
	overrides bool
}

// A fileCache reads each file and directory once.
type fileCache struct {
	query    Query
	projects map[string]project.Project
	dirs     map[string][]string
	layers   map[string]*layer
	stacks   map[string][]stacks.Match
	// err is the first error from reading a file.
	err error
	// fatalErr is the first error that stops the command, even if it needs no secret.
	fatalErr error
	// total counts the bytes that were read.
	total int
}

func newFileCache(q Query) *fileCache {
	return &fileCache{
		query: q, projects: map[string]project.Project{}, dirs: map[string][]string{},
		layers: map[string]*layer{}, stacks: map[string][]stacks.Match{},
	}
}

func (f *fileCache) project(dir string) project.Project {
	if _, known := f.projects[dir]; !known {
		f.projects[dir] = project.Find(dir)
	}
	return f.projects[dir]
}

// inMainCheckout returns the same path in the repository's main checkout, which has the files that git ignores.
func (f *fileCache) inMainCheckout(dir, name string) string {
	p := f.project(dir)
	rel, _ := p.Rel(dir)
	return filepath.Join(p.Main, rel, name)
}

// dirsFromRoot returns the directories from the project's root to dir.
func (f *fileCache) dirsFromRoot(dir string) []string {
	dirs := []string{dir}
	for root := f.project(dir).Root; dir != root; {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// envFilesIn returns the env files of a directory, including those that exist only in the store.
func (f *fileCache) envFilesIn(dir string) []string {
	paths, known := f.dirs[dir]
	if known {
		return paths
	}
	for _, each := range slices.Compact([]string{dir, f.inMainCheckout(dir, "")}) {
		entries, _ := os.ReadDir(each)
		for _, entry := range entries {
			if path := filepath.Join(each, entry.Name()); project.HoldsVariables(path) && (disk.IsFile(path) || isPipe(path)) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for path := range f.query.Stored {
		if filepath.Dir(path) == dir && project.HoldsVariables(path) && len(f.storedOnly(path).references) > 0 {
			paths = append(paths, path)
		}
	}
	f.dirs[dir] = sorted(paths)
	return f.dirs[dir]
}

// isPipe reports whether an env file is a named pipe, as some password managers create.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe && project.HoldsVariables(path)
}

// nearestEnvDir returns the nearest directory at or above dir that has env files, or "".
func (f *fileCache) nearestEnvDir(dir string) string {
	for _, dir := range slices.Backward(f.dirsFromRoot(dir)) {
		if len(f.envFilesIn(dir)) > 0 {
			return dir
		}
	}
	return ""
}

// envFilesFromRoot returns the env files from the project's root down to dir.
func (f *fileCache) envFilesFromRoot(dir string) (paths []string) {
	for _, dir := range f.dirsFromRoot(dir) {
		paths = append(paths, f.envFilesIn(dir)...)
	}
	return paths
}

// stacksAt returns the stacks that are detected in dir or above it.
// It skips lock files, which list much that the project never uses.
func (f *fileCache) stacksAt(dir string) (found []stacks.Match) {
	for _, dir := range f.dirsFromRoot(dir) {
		if _, known := f.stacks[dir]; !known {
			f.stacks[dir] = nil
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if strings.Contains(entry.Name(), "lock") || entry.IsDir() {
					continue
				}
				more, _ := stacks.Detect(filepath.Join(dir, entry.Name())) // if none is detected, every order is considered
				f.stacks[dir] = append(f.stacks[dir], more...)
			}
		}
		found = append(found, f.stacks[dir]...)
	}
	return found
}

// IsDeployed reports whether an environment is other than development and test.
func IsDeployed(env string) bool { return env != "" && !IsDevelopment(env) && !IsTest(env) }

// checkOwnFile returns an error if a deployed environment would get the shared secret
// only because its own file or line was deleted.
func (f *fileCache) checkOwnFile(dir, env, variable string, a resolution) error {
	if !IsDeployed(env) || a.address == "" || a.from.env != "" {
		return nil
	}
	dirs := f.dirsFromRoot(dir)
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

// fail stops the command if err is not nil. A file that was not read must not count as a file with no secrets.
func (f *fileCache) fail(err error) {
	if err != nil && f.fatalErr == nil {
		f.fatalErr = fmt.Errorf("%w, so keygrant cannot tell which secrets the command needs: fix that, or name its env files", err)
	}
}

func (f *fileCache) checkExist(names []string) error {
	for i, layer := range f.named(f.query.Dir, names) {
		if !layer.exists && len(layer.references) == 0 {
			return fmt.Errorf("the env file %.200s does not exist, or cannot be read", names[i])
		}
	}
	return nil
}

func (f *fileCache) named(dir string, names []string) (layers []*layer) {
	for _, name := range names {
		layers = append(layers, f.read(shell.Abs(dir, name)))
	}
	return layers
}

// storedOnly returns a layer with only the file's secrets that no line refers to. `set --project` creates those.
func (f *fileCache) storedOnly(path string) *layer {
	p := f.project(filepath.Dir(path))
	l := &layer{
		path: path, name: path, env: envOfFile(path), references: map[string]string{}, lines: map[string]int{},
		isReferenceText: map[string]bool{}, inherits: map[string]bool{}, uses: map[string][]string{},
		usedEarly: map[string]bool{}, verbatim: map[string]bool{}, plain: map[string]string{},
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

// read returns the layer for an env file, which need not exist. It records errors in f.
func (f *fileCache) read(path string) *layer {
	if known := f.layers[path]; known != nil {
		return known
	}
	l := f.storedOnly(path)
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
		text, err = dotenv.ReadFile(f.inMainCheckout(filepath.Dir(path), filepath.Base(path)))
	}
	l.exists = err == nil
	// If keygrant has no permission to read a file, the command has none either.
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !isPipe(path) {
		f.err = cmp.Or(f.err, err)
		if disk.IsFile(path) {
			f.fail(err)
		}
	}
	if f.total += len(text); f.total > dotenv.MaxTotal {
		f.fail(dotenv.ErrTotal)
	}
	l.parse(text, !isAbsent)
	return l
}

// parse fills the layer from text. isSeen is false if loaders will not find the file, and then its lines are not recorded.
func (l *layer) parse(text string, isSeen bool) {
	entries := dotenv.Parse(text)
	inForce := dotenv.Effective(entries)
	for _, e := range entries {
		if e.Inherits() {
			l.inherits[e.Name] = true
		} else if isSeen && !e.Commented {
			l.lines[e.Name] = e.Line
			_, l.isReferenceText[e.Name] = e.Reference()
			for _, name := range e.Uses() {
				l.uses[name] = append(l.uses[name], e.Name)
				l.usedEarly[name] = l.usedEarly[name] || e.Line < inForce[name].Line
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
