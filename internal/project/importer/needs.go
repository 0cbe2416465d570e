package importer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

// Examine finds which files can be served to commands, which values are committed, and which loaders read the files.
// A second call has no effect.
func (files Files) Examine(ctx context.Context, canServe bool) {
	for _, first := range files.envFilesWhere(func(*File) bool { return true }) {
		if first.siblings != nil || first.Project == nil {
			continue
		}
		own := files.envFilesWhere(func(f *File) bool { return f.Project == first.Project })
		for _, f := range own {
			f.checkGit(ctx, canServe)
		}
		// The project's other env files affect the result too.
		all, siblings := slices.Concat(own, own.otherEnvFiles()), map[string]Files{}
		all.findLoaders(first.Project, first.survey())
		for _, f := range all {
			siblings[filepath.Dir(f.Path)] = append(siblings[filepath.Dir(f.Path)], f)
		}
		for _, f := range own {
			f.siblings = siblings[filepath.Dir(f.Path)]
			f.loaders = slices.DeleteFunc(f.loaders, f.isAnswered)
		}
	}
}

func (f *File) isServed() bool { return f.canServe && f.errIgnored == nil }

// isAnswered reports whether a loader's question need not be asked: the file is served to
// it, or the file's references show an earlier answer.
func (f *File) isAnswered(l loader) bool {
	if l.Question == "" {
		return false
	}
	isAnswered := slices.ContainsFunc(f.References(), func(s *Setting) bool { return s.Commented && !f.acceptsCompanion(l.Needs, s) })
	return isAnswered || f.isServed() && !l.Needs.Has(stacks.Outside)
}

// Questions returns the questions that decide how secrets move. Each answer counts as yes until AnswerNo is called.
func (files Files) Questions() (questions []string) {
	for f := range files.Secrets() {
		for _, l := range f.loaders {
			// If a reference in a comment is enough either way, the answer does not matter.
			matters := l.Question != "" && (f.needs() | l.Needs).Has(stacks.NotComment)
			if matters && !slices.Contains(questions, l.question()) {
				questions = append(questions, l.question())
			}
		}
	}
	return questions
}

func (l loader) question() string { return "The project uses " + l.String() + ". " + l.Question }

// AnswerNo records that the answer to one of the Questions is no.
func (files Files) AnswerNo(question string) {
	for _, f := range files {
		f.loaders = slices.DeleteFunc(f.loaders, func(l loader) bool { return l.question() == question })
	}
}

// KeepWhatLoadersNeed keeps each secret in its file if a loader would lose it or get a different value.
// It does not keep a secret that the person has asked to import. Call it after Examine.
func (files Files) KeepWhatLoadersNeed() {
	own := files.envFilesWhere(func(*File) bool { return true })
	for _, f := range own.envFilesWhere(func(f *File) bool { return !f.isServed() }) {
		f.keepExpanded()
	}
	// Keeping one secret can require keeping another, so repeat until nothing changes.
	for moving := -1; moving != own.CountSecrets(); {
		moving = own.CountSecrets()
		for f, s := range own.Secrets() {
			if _, ok := simplestCompanion(f.needs(), s.Name); !ok {
				f.keepUnserved(s, "no reference would work for %s", f.blockingLoaders())
			} else if !f.isServed() {
				f.keepIfVariableFails(s)
			}
		}
	}
}

// otherEnvFiles returns the other env files of the files' project.
func (files Files) otherEnvFiles() (others Files) {
	p, known := files[0].Project, map[string]bool{}
	for _, f := range files {
		known[f.target] = true
	}
	paths, _ := filesOf(*p, files[0].survey) // findLoaders meets the same error
	for _, path := range paths {
		if known[disk.Target(path)] || !project.IsEnvFile(path) {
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

// keepUnserved keeps a secret that could move if its file were served. If git is the reason that it is not served, it says so.
func (f *File) keepUnserved(s *Setting, format string, args ...any) {
	if f.canServe && !f.isServed() {
		format, args = format+"; the file cannot be served, as %v", append(args, f.errIgnored)
	}
	s.KeepInFile(format, args...)
}

// keepIfVariableFails keeps a secret if its loaders would not get the same value from a variable.
func (f *File) keepIfVariableFails(s *Setting) {
	if project.IsToolFile(f.Path) && !project.IsEnvrc(f.Path) {
		f.keepUnserved(s, "its tool needs the file itself")
	}
	if s.Unsure != "" {
		f.keepUnserved(s, "%s; if the value is exactly as written, give --secret %s", s.Unsure, s.Name)
	}
	for _, l := range f.loaders {
		if misreads(l.Needs, f.text[s.Head:s.Start], f.text[s.Start:s.End], f.text[s.End:s.To]+f.eol) {
			f.keepUnserved(s, "%s reads this line differently from other loaders: write it as plain NAME=value", l)
		}
	}
	for _, other := range f.siblings {
		overriding := slices.IndexFunc(other.loaders, func(l loader) bool { return l.Needs.Has(stacks.Overrides) })
		plain := other.setting(s.Name)
		isPlain := plain != nil && !plain.becomesReference()
		if isPlain && overriding >= 0 && other.mayLoadBefore(f) {
			s.KeepInFile("%s would replace it with line %d of %s: move or delete that line too",
				other.loaders[overriding], plain.Line, other.Name)
		}
	}
}

// blockingLoaders names the loaders that together rule out every form of reference.
func (f *File) blockingLoaders() string {
	var names []string
	for _, l := range f.loaders {
		name := l.String()
		if l.Question != "" {
			name += ", unless you answer no when import asks"
		}
		if l.Needs.Has(stacks.File | f.needs()&stacks.Outside) {
			return name
		}
		names = append(names, name)
	}
	return strings.Join(names, " and ")
}

// keepExpanded keeps each secret that another value is built from, if that value would expand differently with a variable.
func (f *File) keepExpanded() {
	for user, composed := range f.siblings.Settings() {
		for _, name := range composed.Uses() {
			s := f.setting(name)
			if s == nil || !s.Secret {
				continue
			}
			hasJustOne := func(other *File) bool { return (other.setting(name) == nil) != (other.setting(composed.Name) == nil) }
			switch {
			case user == f && composed.Line < s.Line:
				f.keepUnserved(s, "line %d uses it before it is set, and loaders differ on that: swap the two lines", composed.Line)
			case slices.ContainsFunc(f.siblings, hasJustOne):
				f.keepUnserved(s, "%s in %s is made from it, and some loaders fill that in file by file", composed.Name, user.Name)
			case f.needs().Has(stacks.ExpandsAlone):
				f.keepUnserved(s, "%s is made from it, and a loader would fill that in only from the file", composed.Name)
			}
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

// mayLoadBefore reports whether some loader reads f before other.
func (f *File) mayLoadBefore(other *File) bool {
	env, local := varname.Layer(f.Rel)
	otherEnv, otherLocal := varname.Layer(other.Rel)
	if env == "" && otherEnv != "" {
		return true
	}
	isForEnv := otherEnv == env || otherEnv == ""
	return isForEnv && otherLocal && !local
}
