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
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

// A layer is one file. Its plain values are not kept.
type layer struct {
	// name is its path as a person in the command's directory would write it.
	path, name, env string
	exists          bool
	// references holds each variable's address, and lines the line where a loader finds a value for it.
	references map[string]string
	lines      map[string]int
	// exposed is set if that value is the text of a reference, and inherits if a line passes the variable on.
	exposed, inherits map[string]bool
	// uses is set if another value is made from the variable.
	uses map[string]bool
	// overrides is set if the command puts its values over the environment.
	overrides bool
}

// files reads each file and directory once.
type files struct {
	query    Query
	projects map[string]project.Project
	dirs     map[string][]string
	layers   map[string]*layer
	// err is the first file that could not be read.
	err error
	// refused is the first that stops the command, whatever the others say.
	refused error
	// total counts the bytes that were read.
	total int
}

func newFiles(q Query) *files {
	return &files{query: q, projects: map[string]project.Project{}, dirs: map[string][]string{}, layers: map[string]*layer{}}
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
			if project.IsEnvFile(entry.Name()) && disk.IsFile(filepath.Join(each, entry.Name())) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for path := range f.query.Stored {
		if filepath.Dir(path) == dir && project.IsEnvFile(path) && len(f.unlisted(path).references) > 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	f.dirs[dir] = slices.Compact(paths)
	return f.dirs[dir]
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

// nearest returns the first .env at or above dir, if there is one.
func (f *files) nearest(dir string) []*layer {
	for _, dir := range slices.Backward(f.downTo(dir)) {
		if path := filepath.Join(dir, ".env"); slices.Contains(f.in(dir), path) {
			return []*layer{f.read(path)}
		}
	}
	return nil
}

// environments returns those that a program in dir could be in. Development needs no file of its own.
func (f *files) environments(dir string) (envs []string) {
	for _, dir := range f.downTo(dir) {
		for _, path := range f.in(dir) {
			env, _ := varname.Layer(filepath.ToSlash(path))
			if env != "" && !shell.Among(strings.TrimPrefix(filepath.Ext("."+env), "."), "bak backup old orig save") {
				envs = append(envs, env)
			}
		}
	}
	if isUsable("development", envs) {
		envs = append(envs, "development")
	}
	slices.Sort(envs)
	return slices.Compact(envs)
}

// isUsable lets the usual environments do without files, unless another name seems to mean the same.
func isUsable(env string, envs []string) bool {
	return slices.Contains(envs, env) || shell.Among(env, "development production test") &&
		!slices.ContainsFunc(envs, func(other string) bool { return strings.HasPrefix(other, env[:3]) })
}

// checkEnv keeps a mistyped name from meaning the files that all environments share.
func (f *files) checkEnv(env string, dirs []string) error {
	var envs []string
	for _, dir := range dirs {
		envs = append(envs, f.environments(dir)...)
	}
	if env == "" || isUsable(env, envs) {
		return nil
	}
	slices.Sort(envs)
	return fmt.Errorf("this project has no environment %.40s: it has %s", env, strings.Join(slices.Compact(envs), ", "))
}

// checkOwnFile keeps a deployed environment from getting the common secret only because its own file or line has been deleted.
func (f *files) checkOwnFile(dir, env, variable string, a answer) error {
	isDeployed := !slices.Contains([]string{"", "development", "test"}, env)
	if !isDeployed || a.address == "" || a.from.env != "" {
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
		layers = append(layers, f.read(shell.Within(dir, name)))
	}
	return layers
}

// unlisted returns a file's secrets that no line refers to, as `set --project` makes them.
func (f *files) unlisted(path string) *layer {
	p := f.project(filepath.Dir(path))
	l := &layer{
		path: path, name: path, references: map[string]string{}, lines: map[string]int{},
		exposed: map[string]bool{}, inherits: map[string]bool{}, uses: map[string]bool{},
	}
	l.env, _ = varname.Layer(filepath.ToSlash(path))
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
		if shell.Within(f.query.Dir, name) == path {
			l.path, text, err = filepath.Join(f.query.Dir, filepath.Base(path)), piped, nil
		}
	}
	isAbsent := errors.Is(err, fs.ErrNotExist)
	if isAbsent {
		text, err = dotenv.ReadFile(f.inMain(filepath.Dir(path), filepath.Base(path)))
	}
	l.exists = err == nil
	// What keygrant may not read, the command may not either.
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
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
	for _, e := range entries {
		if e.Inherits() {
			l.inherits[e.Name] = true
		} else if isSeen && !e.Commented {
			l.lines[e.Name] = e.Line
			_, l.exposed[e.Name] = e.Reference()
			for _, name := range e.Uses() {
				l.uses[name] = true
			}
		}
	}
	for name, e := range dotenv.InForce(entries) {
		if reference, ok := e.Reference(); ok {
			l.references[name] = cmp.Or(reference.Address, "?")
		} else if isSeen && e.Value != "" {
			delete(l.references, name)
		}
	}
}
