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

// Examine finds which files can be served to commands, what git holds of them, and what reads them. Only the first call counts.
func (files Files) Examine(ctx context.Context, canServe bool) {
	for _, first := range files.where(func(*File) bool { return true }) {
		if first.beside != nil || first.Project == nil {
			continue
		}
		own := files.where(func(f *File) bool { return f.Project == first.Project })
		for _, f := range own {
			f.askGit(ctx, canServe)
		}
		// The files that are not being imported are read beside those that are.
		all, beside := slices.Concat(own, own.neighbours()), map[string]Files{}
		all.findLoaders(first.Project, first.survey())
		for _, f := range all {
			beside[filepath.Dir(f.Path)] = append(beside[filepath.Dir(f.Path)], f)
		}
		for _, f := range own {
			f.beside = beside[filepath.Dir(f.Path)]
			f.loaders = slices.DeleteFunc(f.loaders, f.isSettled)
		}
	}
}

func (f *File) isServed() bool { return f.canServe && f.errIgnored == nil }

// isSettled reports whether a loader's doubt is of no account: the file is served to it, or its references show the person's answer.
func (f *File) isSettled(l loader) bool {
	if l.Question == "" {
		return false
	}
	isAnswered := slices.ContainsFunc(f.References(), func(s *Setting) bool { return s.Commented && !f.takes(l.Needs, s) })
	return isAnswered || f.isServed() && !l.Needs.Has(stacks.Outside)
}

// Questions returns the questions that decide how secrets move. Until one is dismissed, its answer is taken to be yes.
func (files Files) Questions() (questions []string) {
	for f := range files.Secrets() {
		for _, l := range f.loaders {
			// Whatever the answer, the comment alone may do.
			matters := l.Question != "" && (f.needs() | l.Needs).Has(stacks.NotComment)
			if matters && !slices.Contains(questions, l.question()) {
				questions = append(questions, l.question())
			}
		}
	}
	return questions
}

func (l loader) question() string { return "The project uses " + l.String() + ". " + l.Question }

// AnswerNo takes no for the answer to one of Doubts.
func (files Files) AnswerNo(question string) {
	for _, f := range files {
		f.loaders = slices.DeleteFunc(f.loaders, func(l loader) bool { return l.question() == question })
	}
}

// KeepWhatLoadersNeed leaves in place each secret that a loader would miss, or get otherwise than it
// does now. What a person has said must move, moves. It comes after Examine.
func (files Files) KeepWhatLoadersNeed() {
	own := files.where(func(*File) bool { return true })
	for _, f := range own.where(func(f *File) bool { return !f.isServed() }) {
		f.keepExpanded()
	}
	// One that stays can hold back another.
	for moving := -1; moving != own.CountSecrets(); {
		moving = own.CountSecrets()
		for f, s := range own.Secrets() {
			if _, ok := plainest(f.needs(), s.Name); !ok {
				f.keep(s, "no reference would work for %s", f.obstacles())
			} else if !f.isServed() {
				f.keepFor(s)
			}
		}
	}
}

// neighbours returns the other env files of the files' project.
func (files Files) neighbours() (others Files) {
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

// keep leaves a secret that a served file would let move. It says why the file is not served, if that is not the machine.
func (f *File) keep(s *Setting, format string, args ...any) {
	if f.canServe && !f.isServed() {
		format, args = format+"; the file cannot be served, as %v", append(args, f.errIgnored)
	}
	s.KeepInFile(format, args...)
}

// keepFor leaves a secret that a variable would not take to its readers unchanged.
func (f *File) keepFor(s *Setting) {
	if project.IsToolFile(f.Path) && !project.IsEnvrc(f.Path) {
		f.keep(s, "its tool needs the file itself")
	}
	if s.Unsure != "" {
		f.keep(s, "%s; if it means just what it says, give --secret %s", s.Unsure, s.Name)
	}
	for _, l := range f.loaders {
		if misreads(l.Needs, f.text[s.Head:s.Start], f.text[s.Start:s.End], f.text[s.End:s.To]+f.eol) {
			f.keep(s, "%s reads this line otherwise than other loaders do: write it as plain NAME=value", l)
		}
	}
	for _, other := range f.beside {
		overriding := slices.IndexFunc(other.loaders, func(l loader) bool { return l.Needs.Has(stacks.Overrides) })
		plain := other.setting(s.Name)
		isPlain := plain != nil && !plain.isReferred()
		if isPlain && overriding >= 0 && other.isBeneath(f) {
			s.KeepInFile("%s would put line %d of %s over it: move or delete that line too",
				other.loaders[overriding], plain.Line, other.Name)
		}
	}
}

// obstacles names the loaders that leave no form for a reference.
func (f *File) obstacles() string {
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

// keepExpanded leaves the secrets that another value is made from, and that a variable would fill in otherwise than the files do.
func (f *File) keepExpanded() {
	for user, composed := range f.beside.Settings() {
		for _, name := range composed.Uses() {
			s := f.setting(name)
			if s == nil || !s.Secret {
				continue
			}
			hasJustOne := func(other *File) bool { return (other.setting(name) == nil) != (other.setting(composed.Name) == nil) }
			switch {
			case user == f && composed.Line < s.Line:
				f.keep(s, "line %d uses it before it is set, which loaders take differently: swap the two", composed.Line)
			case slices.ContainsFunc(f.beside, hasJustOne):
				f.keep(s, "%s in %s is made from it, and some loaders fill that in file by file", composed.Name, user.Name)
			case f.needs().Has(stacks.ExpandsAlone):
				f.keep(s, "%s is made from it, and a loader would fill that in only from the file", composed.Name)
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
