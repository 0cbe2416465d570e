package importer

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/compose"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

// KeepWhatLoadersNeed leaves in place each secret that a loader would miss, or get otherwise than it
// does now. What a person has said must move, moves.
func (files Files) KeepWhatLoadersNeed() {
	searched := map[*project.Project]bool{nil: true}
	for _, f := range files {
		if searched[f.Project] {
			continue
		}
		searched[f.Project] = true
		own := files.of(f.Project)
		for _, f := range own {
			f.loaders = nil
		}
		// The files that are not being imported are read beside those that are.
		all := slices.Concat(files, files.neighbours(f.Project, f.survey))
		for _, c := range all.findLoaders(f.Project) {
			c.keepConflicts()
		}
		beside := map[string]Files{}
		for _, other := range all.where(func(*File) bool { return true }) {
			beside[filepath.Dir(other.Path)] = append(beside[filepath.Dir(other.Path)], other)
		}
		// One that stays can hold back another.
		for moving := -1; moving != own.CountSecrets(); {
			moving = own.CountSecrets()
			for _, f := range own {
				f.keepExpanded(beside[filepath.Dir(f.Path)])
				f.keepFor(beside[filepath.Dir(f.Path)])
			}
		}
	}
}

func (files Files) neighbours(p *project.Project, survey func() *project.Survey) (others Files) {
	paths, _ := filesOf(*p, survey)
	known := map[string]bool{}
	for _, f := range files {
		known[f.target] = true
	}
	for _, path := range paths {
		if known[disk.Target(path)] {
			continue
		}
		if f, err := open(p.Root, path, p); err == nil {
			known[f.target] = true
			f.Project, f.Settings = p, f.format.settings(f, noneStored)
			for _, s := range f.Settings {
				s.Secret = false
			}
			others = append(others, f)
		}
	}
	return others
}

// keepFor applies the needs of the file's loaders. beside holds the env files of its directory, itself included.
func (f *File) keepFor(beside Files) {
	var names []string
	for _, l := range f.loaders {
		if l.accepts == 0 {
			names = []string{l.String()}
			break
		} else if !slices.Contains(names, l.String()) {
			names = append(names, l.String())
		}
	}
	for _, s := range f.Secrets() {
		if f.forms() == 0 {
			s.Stays("no reference would work for %s", strings.Join(names[:min(len(names), 3)], " and "))
		}
		after := f.text[s.End:s.To] + dotenv.LineEnd(f.text)
		for _, l := range f.loaders {
			if l.differs != nil && l.differs(f.text[s.Head:s.Start], f.text[s.Start:s.End], after) {
				s.Stays("%s reads this line otherwise than other loaders do: write it as plain NAME=value", l)
			}
		}
		for _, other := range beside {
			overriding := slices.IndexFunc(other.loaders, func(l foundLoader) bool { return l.overrides })
			plain := other.setting(s.Name)
			isPlain := plain != nil && !plain.isReferred()
			if isPlain && overriding >= 0 && other.isBeneath(f) {
				s.Stays("%s would put line %d of %s over it: move or delete that line too",
					other.loaders[overriding], plain.Line, other.Name)
			}
		}
	}
}

// keepExpanded keeps a secret that another value is made from, if the environment would fill that in otherwise than the files do.
func (f *File) keepExpanded(beside Files) {
	for _, user := range beside {
		for _, composed := range user.Settings {
			for _, name := range composed.Uses() {
				if s := f.setting(name); s != nil && s.Secret {
					s.keepIfMisread(f, user, composed, beside)
				}
			}
		}
	}
}

func (s *Setting) keepIfMisread(f, user *File, composed *Setting, beside Files) {
	if user == f && composed.Line < s.Line {
		s.Stays("line %d uses it before it is set, which loaders take differently: swap the two", composed.Line)
	}
	_, isLocal := varname.Layer(f.Rel)
	isAlone := user == f
	for _, other := range beside {
		if namesake := other.setting(s.Name); other != f && namesake != nil {
			isAlone = false
			if namesake.Unsure != "" && !namesake.Secret {
				s.Stays("%s is made from it, and its value in %s cannot move", composed.Name, other.Name)
			}
		}
	}
	isInherited := !isLocal && f.isBeneath(user) && user.setting(s.Name) == nil
	for _, l := range slices.Concat(f.loaders, user.loaders) {
		goesByFile := l.overrides || l.loader == &composeLoader
		switch {
		case l.expandsAlone, l.overrides && l.code != nil && f.forms()&commentOnly == 0:
			s.Stays("%s is made from it, and %s would fill that in only from the file", composed.Name, l)
		case isInherited && l.strongestFirst, !isAlone && goesByFile:
			s.Stays("%s in %s is made from it, and %s fills that in file by file", composed.Name, user.Name, l)
		}
	}
}

func (f *File) setting(name string) *Setting {
	if f.byName == nil {
		f.byName = map[string]*Setting{}
		for _, s := range f.Settings {
			f.byName[s.Name] = s
		}
	}
	return f.byName[name]
}

// isBeneath reports whether some order reads f before other.
func (f *File) isBeneath(other *File) bool {
	env, local := varname.Layer(f.Rel)
	otherEnv, otherLocal := varname.Layer(other.Rel)
	if env == "" && otherEnv != "" {
		return true
	}
	isForEnv := otherEnv == env || otherEnv == ""
	return isForEnv && otherLocal && !local
}

// A composeFile holds the env files of each service. Under "" is the one that fills in its own text.
type composeFile struct {
	name, text string
	services   map[string]Files
}

func (files Files) readCompose(p *project.Project, path, text string, readErr error) composeFile {
	c := composeFile{text: text, services: map[string]Files{}}
	c.name, _ = p.Rel(path)
	parsed, err := compose.Parse(text)
	if refused := cmp.Or(readErr, err); errors.Is(err, confedit.ErrLimit) || readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		files.keepAllFor(p, c.name, refused)
	}
	services := parsed.EnvFiles
	if err != nil {
		services = map[string][]string{"any": project.Mentions(text)}
	}
	c.services[""] = files.where(func(f *File) bool { return f.mayBe(".env", filepath.Dir(path)) })
	for service, names := range services {
		for _, name := range names {
			for _, f := range files.where(func(f *File) bool { return f.mayBe(name, filepath.Dir(path)) }) {
				f.loaders = append(f.loaders, foundLoader{&composeLoader, c.name})
				if !strings.Contains(name, "$") {
					c.services[service] = append(c.services[service], f)
				}
			}
		}
	}
	return c
}

// keepConflicts keeps a variable that services have different secrets for, as they all inherit from one environment.
func (c composeFile) keepConflicts() {
	byName := map[string][]*Setting{}
	for _, service := range slices.Sorted(maps.Keys(c.services)) {
		inForce := map[string]*Setting{}
		for _, s := range c.services[service].Settings() {
			inForce[s.Name] = s
		}
		for name, s := range inForce {
			isInherited := s.isReferred()
			if service == "" {
				isInherited = strings.Contains(c.text, name)
			}
			if isInherited {
				byName[name] = append(byName[name], s)
			}
		}
	}
	for _, settings := range byName {
		if slices.ContainsFunc(settings, func(s *Setting) bool { return s.Value != settings[0].Value }) {
			for _, s := range settings {
				s.Stays("the services in %s have different values for it, and could inherit only one", c.name)
			}
		}
	}
}
