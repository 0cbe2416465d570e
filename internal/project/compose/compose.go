// Package compose reads which env files a Compose file gives to its services.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// docs/file-limits.md states these limits. Paths are limited because each is a file to read.
const (
	maxPaths = 2000
	maxFiles = 100
	maxTotal = 1 << 20
)

var (
	name     = lazy.Regexp(`(?i)compose.*\.ya?ml$`)
	isYAML   = lazy.Regexp(`\.ya?ml$`)
	services = lazy.Regexp(`(?ms)^services:.*\b(?:image|build|extends|environment|env_file):`)

	isDescriptor = lazy.Regexp(`^/dev/stdin$|^/(?:dev|proc/self)/fd/\d+$`)
)

// IsFile reports whether a file is a Compose file, by its name or else by its text.
func IsFile(path, text string) bool {
	return name().MatchString(filepath.Base(path)) || isYAML().MatchString(path) && services().MatchString(text)
}

// A File is a parsed Compose file. Its paths are as they are written.
type File struct {
	// Variables are those that it may take from Compose's environment.
	Variables []string
	// Dir is the directory that its paths are relative to. Only [Load] sets it.
	Dir string
	// EnvFiles holds the env files of each service. Later ones win.
	EnvFiles map[string][]string
	// Included are the Compose files that it includes or extends.
	Included []string
	// Defaults are the env files that an included project fills in its variables from. Later ones win. Only [Load] sets them.
	Defaults []string
	// projects holds the project of each file under include.
	projects map[string]included
}

type included struct {
	dir      string
	envFiles []string
}

type document struct {
	Include  []any
	Services map[string]struct {
		EnvFile any `yaml:"env_file"`
		Extends any
	}
}

// Parse reads a Compose file. Past a limit, the error has [confedit.ErrLimit].
func Parse(text string) (File, error) {
	roots, err := confedit.ParseYAML(text)
	if err != nil {
		return File{}, err
	}
	documents, err := confedit.DecodeYAML[document](roots)
	f, count := File{EnvFiles: map[string][]string{}, projects: map[string]included{}}, 0
	for _, d := range documents {
		for _, include := range d.Include {
			names := paths(include, "path")
			if names == nil {
				continue
			}
			project := projectOf(include, names[0])
			for _, name := range names {
				f.Included, f.projects[name] = append(f.Included, name), project
				count += len(project.envFiles)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(d.Services)) {
			files := paths(d.Services[name].EnvFile, "path")
			f.EnvFiles[name], count = append(f.EnvFiles[name], files...), count+max(len(files), 1)
			if extends, ok := d.Services[name].Extends.(map[string]any); ok {
				f.Included = append(f.Included, paths(extends, "file")...)
			}
		}
	}
	if count+len(f.Included) > maxPaths {
		return File{}, fmt.Errorf("this is %w of %d services and paths", confedit.ErrLimit, maxPaths)
	}
	for _, root := range roots {
		f.Variables = append(f.Variables, variablesIn(root, "")...)
	}
	return f, err
}

// Load reads the Compose files of the project in dir, and the files that they include.
// It skips a file that does not exist, such as a remote one, and a file descriptor. Any other unreadable file is an error.
func Load(dir string, names []string) (files []File, err error) {
	names = slices.Clone(names)
	// The paths in an included file are relative to its own directory.
	from, defaults := map[string]string{}, map[string][]string{}
	for i, total := 0, 0; i < len(names); i++ {
		text, err := readFile(names[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if total += len(text); len(names) > maxFiles || total > maxTotal {
			return nil, fmt.Errorf("%s and what it includes are over the limit of %d files or %d MiB", names[0], maxFiles, maxTotal>>20)
		}
		f, err := Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", names[i], err)
		}
		f.Dir, f.Defaults = cmp.Or(from[names[i]], dir), defaults[names[i]]
		for _, name := range f.Included {
			path := shell.Abs(f.Dir, name)
			if slices.Contains(names, path) {
				continue
			}
			project := f.projects[name] // a file that is only extended has none
			names, from[path] = append(names, path), shell.Abs(f.Dir, cmp.Or(project.dir, filepath.Dir(name)))
			for _, envFile := range project.envFiles {
				defaults[path] = append(defaults[path], shell.Abs(f.Dir, envFile))
			}
			defaults[path] = append(defaults[path], f.Defaults...)
			if len(defaults[path]) > maxPaths {
				return nil, fmt.Errorf("the env files of %s are %w of %d paths", path, confedit.ErrLimit, maxPaths)
			}
		}
		files = append(files, f)
	}
	return files, nil
}

// projectOf reads one item of include, whose first Compose file is first.
func projectOf(include any, first string) included {
	options, _ := include.(map[string]any)
	dir, _ := options["project_directory"].(string)
	project := included{cmp.Or(dir, filepath.Dir(first)), paths(options["env_file"], "path")}
	if project.envFiles == nil {
		project.envFiles = []string{filepath.Join(project.dir, ".env")}
	}
	return project
}

// readFile returns "" for a file descriptor such as /dev/stdin, because that would be keygrant's and not the command's.
func readFile(path string) (string, error) {
	if isDescriptor().MatchString(path) {
		return "", nil
	}
	return disk.ReadText(path, confedit.MaxYAML)
}

// paths reads a string, an object with one under key, or a list of those.
func paths(value any, key string) (found []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case map[string]any:
		return paths(v[key], key)
	case []any:
		for _, item := range v {
			found = append(found, paths(item, key)...)
		}
	}
	return found
}
