package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/compose"
	"keygrant/internal/project/stacks"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// A loader is a program that reads an env file. in is the project's file in which it was detected.
type loader struct {
	*stacks.Stack
	in string
}

func (l loader) String() string { return l.Name + " (see " + l.in + ")" }

// maxScript is the size of the largest script or config file that is searched.
const maxScript = 8 << 20

var (
	scriptNames = strings.Fields(`*.sh *.bash *.zsh *.mk *.yaml *.yml *.toml *.service .envrc package.json *mcp*.json launch.json
		settings.json Dockerfile* Containerfile* *akefile *ustfile Procfile`)
	mountsOwnDir = lazy.Regexp(`(?m)^[ \t]*-[ \t]+["']?\./?:/`)
	scriptLines  = sync.OnceValue(func() (lines []*regexp.Regexp) {
		for _, row := range stacks.Scripted {
			lines = append(lines, regexp.MustCompile("(?m)"+row.Line))
		}
		return lines
	})
)

// findLoaders finds what reads the env files of one project, from its stacks and its scripts.
// It never reads the application's source.
func (files Files) findLoaders(p *project.Project, survey *project.Survey) {
	if survey.Err != nil {
		files.keepAll(survey.Err)
	}
	for _, found := range survey.Stacks {
		rel, _ := p.Rel(found.Path)
		for _, f := range files {
			isNear := isUnder(f.Path, found.Path) || isUnder(found.Path, f.Path)
			if found.Needs != 0 && isNear && project.IsEnvFile(f.Path) {
				f.addLoader(found.Stack, rel)
			}
		}
	}
	for _, path := range survey.Paths {
		if isScript(p, path) {
			files.readScript(p, path)
		}
	}
}

// isUnder reports whether path is inside the directory that holds other, at any depth.
func isUnder(path, other string) bool {
	dir, _ := filepath.Split(other)
	return strings.HasPrefix(path, dir)
}

func (f *File) addLoader(row *stacks.Stack, in string) {
	if !slices.ContainsFunc(f.loaders, func(l loader) bool { return l.Stack == row }) {
		f.loaders = append(f.loaders, loader{row, in})
	}
}

func isScript(p *project.Project, path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if stacks.MatchesAny(scriptNames, name) {
		// A CI workflow runs on another machine, and makes its own env file.
		return !strings.Contains(name, "-lock.") && !isUnder(path, filepath.Join(p.Root, ".github", name))
	}
	if strings.Contains(name, ".") || dir != p.Root && !slices.Contains([]string{"bin", "script", "scripts"}, filepath.Base(dir)) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= maxScript // a larger one is a compiled program
}

// keepAll keeps every secret in its file, because a script that cannot be read could load any env file in any way.
func (files Files) keepAll(why error) {
	for _, s := range files.Secrets() {
		s.KeepInFile("keygrant cannot tell what reads it: %v", why)
	}
}

func (files Files) readScript(p *project.Project, path string) {
	text, err := disk.ReadText(path, maxScript)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		files.keepAll(err)
	}
	rel, _ := p.Rel(path)
	if strings.Contains(text, "services") && compose.IsFile(path, text) {
		files.readCompose(path, rel, text)
	}
	all := project.FindEnvPaths(text)
	isToolFileInText := func(f *File) bool { return project.IsToolFile(f.Path) && strings.Contains(text, filepath.Base(f.Path)) }
	if all == nil && !slices.ContainsFunc(files, isToolFileInText) {
		return
	}
	for i, row := range stacks.Scripted {
		if row.Files != nil && !stacks.MatchesAny(row.Files, filepath.Base(path)) {
			continue
		}
		lines := strings.Join(scriptLines()[i].FindAllString(text, -1), "\n")
		mentions := project.FindEnvPaths(lines)
		if row.Needs.Has(stacks.Overrides) && namesVariable().MatchString(lines) {
			mentions = all
		}
		for _, f := range files {
			isNamed := project.IsToolFile(f.Path) && row.Needs.Has(stacks.Outside) && strings.Contains(lines, filepath.Base(f.Path))
			meansFile := func(mention string) bool { return f.matchesPath(mention, filepath.Dir(path), p.Root) }
			if isNamed || slices.ContainsFunc(mentions, meansFile) {
				f.addLoader(&stacks.Scripted[i], rel)
			}
		}
	}
}

// namesVariable matches a line such as `source $ENV_FILE`.
var namesVariable = lazy.Regexp(`(?i)\$[{(]?\w*env`)

// readCompose adds the loaders of a Compose file.
// It keeps a variable in its files if services have different values for it, because they
// would all inherit one value from the environment.
func (files Files) readCompose(path, rel, text string) {
	parsed, err := compose.Parse(text)
	if errors.Is(err, confedit.ErrLimit) {
		files.keepAll(fmt.Errorf("%s: %w", rel, err))
	} else if err != nil {
		parsed.EnvFiles = map[string][]string{"any": project.FindEnvPaths(text)}
	}
	inherited := map[string][]*Setting{}
	for _, names := range parsed.EnvFiles {
		inForce := map[string]*Setting{}
		for _, name := range names {
			for f, s := range files.envFilesWhere(func(f *File) bool { return f.matchesPath(name, filepath.Dir(path)) }).Settings() {
				f.addLoader(&stacks.Compose, rel)
				if !f.isServed() && !strings.Contains(name, "$") {
					inForce[s.Name] = s
				}
			}
		}
		for name, s := range inForce {
			if s.becomesReference() {
				inherited[name] = append(inherited[name], s)
			}
		}
	}
	// Compose fills in its own text from the .env beside it.
	for f, s := range files.envFilesWhere(func(f *File) bool { return f.matchesPath(".env", filepath.Dir(path)) }).Settings() {
		if !f.isServed() && strings.Contains(text, s.Name) {
			inherited[s.Name] = append(inherited[s.Name], s)
		}
		if !f.needs().Has(stacks.Container) && s.Secret && mountsOwnDir().MatchString(text) {
			f.addLoader(&stacks.Volume, rel)
		}
	}
	for _, settings := range inherited {
		if slices.ContainsFunc(settings, func(s *Setting) bool { return s.Value != settings[0].Value }) {
			for _, s := range settings {
				s.KeepInFile("the services in %s have different values for it, and could inherit only one", rel)
			}
		}
	}
}

// envFilesWhere returns the files in env format for which keep is true.
func (files Files) envFilesWhere(keep func(*File) bool) Files {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.format != envFormat{} || !keep(f) })
}

// matchesPath reports whether a path, which may contain variables, can mean this file from any of dirs.
func (f *File) matchesPath(mention string, dirs ...string) bool {
	dir, name := filepath.Split(mention)
	start, _, varies := strings.Cut(name, "$")
	if strings.ContainsAny(dir, "$)") || strings.HasPrefix(dir, "/") {
		dirs, dir = []string{filepath.Dir(f.Path)}, ""
	}
	return slices.ContainsFunc(dirs, func(from string) bool {
		path := filepath.Join(from, dir, start)
		fitsVariable := varies && strings.HasPrefix(f.Path, path)
		return fitsVariable || path == f.Path || isLinkTo(path, f.target)
	})
}

func isLinkTo(path, file string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == os.ModeSymlink && disk.Target(path) == file
}
