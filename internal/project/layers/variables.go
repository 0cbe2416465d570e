package layers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
)

// A resolution says where a stack gets a variable from. address is empty for a plain value, and from is nil if no file sets it.
type resolution struct {
	from    *layer
	address string
}

func (a resolution) reference() SecretSource {
	return SecretSource{Address: a.address, File: a.from.path, Overrides: a.from.overrides}
}

// agree reports whether two resolutions give the same secret, or both give none.
func (l *Layers) agree(a, b resolution) bool {
	if a.address == "" || b.address == "" {
		return a.address == b.address
	}
	return a.from == b.from || l.query.Identify(a.reference()) == l.query.Identify(b.reference())
}

// A decision combines the resolutions of all programs for one variable.
type decision struct {
	resolution
	// conflict says why the variable cannot be set, if serving the files would solve
	// that. fatal is an error that it would not solve.
	conflict, fatal error
}

// ErrLeftToFiles means that a variable is not set, and that the command finds its secret in a served file.
var ErrLeftToFiles = errors.New("it is left to the env files")

// Find returns the secret to set a variable to, or nil if it has a plain value or none. isNamed means that
// the request names the variable, so it cannot be left to the files. With required, stacks that do not set it are ignored.
func (l *Layers) Find(variable string, isNamed, required bool) (*SecretSource, error) {
	v := l.decide(variable, isNamed, required)
	if v.fatal != nil {
		return nil, v.fatal
	}
	if required && l.IsDefault && v.from == nil {
		return l.findInAny(variable), nil
	}
	isVerbatim := v.address != "" && v.from.verbatim[variable]
	isRisky := v.conflict != nil || isVerbatim || l.mayAffectLoader(variable, v.resolution)
	isNeeded := isNamed || l.mentions(variable)
	switch {
	case isRisky && !isNeeded && l.canLeaveToFiles(variable):
		return nil, ErrLeftToFiles
	case v.conflict != nil:
		return nil, v.conflict
	case isVerbatim && !isNamed && l.query.Files == nil:
		return nil, &AmbiguousError{Variables: []string{variable}, IsVerbatim: true}
	case v.address == "":
		return nil, nil
	}
	return new(v.reference()), l.files.err // an unreadable file might have changed the result
}

// findInAny returns the reference for a variable that only one environment's files have.
func (l *Layers) findInAny(variable string) *SecretSource {
	var found []SecretSource
	for _, path := range l.files.envFilesFromRoot(l.query.Dir) {
		if file := l.files.read(path); file.references[variable] != "" && file.env != "" {
			found = append(found, resolution{file, file.references[variable]}.reference())
		}
	}
	if len(found) != 1 {
		return nil
	}
	return &found[0]
}

// decide combines the decisions of all programs. They must agree, because they share one environment.
func (l *Layers) decide(variable string, isNamed, required bool) (all decision) {
	var by *program
	for _, p := range l.programs {
		v := l.decideFor(p, variable, isNamed, required)
		all.conflict, all.fatal = cmp.Or(all.conflict, v.conflict), cmp.Or(all.fatal, v.fatal)
		switch {
		case v.from == nil, all.from != nil && p.ignores(variable):
		case all.from == nil, by.ignores(variable):
			all.resolution, by = v.resolution, p
		case l.agree(v.resolution, all.resolution):
		case p.isNamed != by.isNamed && l.query.Env == "": // as for `prisma db push && next build`
			all.conflict = cmp.Or[error](all.conflict, &AmbiguousError{Variables: []string{variable}, Program: p.name})
		default:
			cure := "start each under a `keygrant exec` of its own"
			if p.call.Name() == by.call.Name() && p.inContainer {
				cure = rename
			}
			all.conflict = cmp.Or(all.conflict, fmt.Errorf("%s takes %s from %s, and %s takes it from %s; "+
				"one command can have only one, so %s", by.name, variable, all.from.name, p.name, v.from.name, cure))
		}
	}
	if all.address == "" {
		return all
	}
	// A variable reaches every program, so one environment's secret would reach a program that runs in another environment.
	for _, p := range l.programs {
		if p.fillsIn != nil && !isNamed {
			all.conflict = cmp.Or(all.conflict, l.checkFilledIn(p, variable, all.resolution))
		}
		isOutOfReach := p.inContainer || p.ignores(variable)
		if all.from.env == "" || isOutOfReach {
			continue
		}
		isOthers := !slices.Contains(p.envs, all.from.env) && !slices.Contains(p.layers(), all.from)
		if isOthers && l.query.Env == "" {
			all.conflict = cmp.Or[error](all.conflict, &AmbiguousError{Variables: []string{variable}, Program: p.name})
		}
	}
	return all
}

// decideFor combines the resolutions of one program's stacks.
func (l *Layers) decideFor(p *program, variable string, isNamed, required bool) (v decision) {
	ambiguous := &AmbiguousError{Variables: []string{variable}, Program: p.name}
	// A tool that is given the variable, as in psql "$URL", is not a test runner.
	isNeeded := isNamed || l.mentions(variable)
	isNoTest := p.loadsNothing && !l.isTests && isNeeded
	isFirst, firstEnv := true, ""
	for _, s := range p.stacks {
		a, err := s.resolve(variable)
		counts := a.from != nil || !required && !s.partial
		if !counts || s.forTests && isNoTest {
			continue
		}
		// A secret that only tests have, and that was never in a file, must not stop other commands.
		isTestsAlone := s.forTests && v.from == nil && a.address != ""
		if isTestsAlone && !l.isTests && l.hasNoLine(a.from, variable) {
			continue
		}
		v.conflict, v.fatal = cmp.Or(v.conflict, err), cmp.Or(v.fatal, l.files.checkOwnFile(p.dir, s.env, variable, a))
		switch {
		case isFirst:
			v.resolution, isFirst, firstEnv = a, false, s.env
			if s.forTests && a.address != "" {
				v.conflict = ambiguous // only the tests have it
			}
		case l.agree(a, v.resolution):
		case s.env != firstEnv && !s.forTests: // serving both would release an environment that nobody chose
			v.fatal = ambiguous
		case !l.isTests && v.address != "" && project.IsEnvrc(v.from.path): // a program's own loader would not find it there
			v.fatal = ambiguous
		default:
			v.conflict = ambiguous
		}
	}
	if v.address == "" && p.inContainer {
		v.resolution = resolution{}
	}
	if v.address != "" && p.check != nil {
		err := p.check(variable, v.from)
		if err != nil && l.canServeAll(variable) {
			err = ErrLeftToFiles
		}
		v.conflict = cmp.Or(err, v.conflict)
	}
	isOwn := v.from != nil && v.from.env != ""
	if isOwn && l.needsVariables(p) && !errors.Is(v.conflict, ErrLeftToFiles) {
		v.fatal = cmp.Or(v.fatal, v.conflict, l.checkVariableWorks(p, variable, v.resolution))
	}
	return v
}

// needsVariables reports whether a program may not read the chosen environment's files, so
// that it can get those values only as variables.
func (l *Layers) needsVariables(p *program) bool {
	isElsewhere := IsDeployed(l.query.Env) && !slices.Contains(p.envs, l.query.Env)
	return isElsewhere || p.replaced != nil && p.isNamed
}

// checkVariableWorks returns an error if setting a variable would not give the chosen environment's value to a program.
func (l *Layers) checkVariableWorks(p *program, variable string, chosen resolution) error {
	if chosen.from.verbatim[variable] {
		return &AmbiguousError{Variables: []string{variable}, IsVerbatim: true}
	}
	for _, s := range p.replaced {
		own, _ := s.resolve(variable)
		if own.from != nil && own.from.overrides && own.address == "" {
			return fmt.Errorf("the command reads %s itself, which would replace the %s of %s", own.from.name, variable, chosen.from.name)
		}
		if own.address == "" || chosen.address != "" {
			continue
		}
		// Set only variables that have a stored secret. Otherwise a file could set any variable without the person seeing it.
		value, isSure := chosen.from.plain[variable]
		if !isSure || !l.query.Stored[own.from.path][variable] {
			return fmt.Errorf("%s does not read %s, where %s is no secret: set that variable yourself", p.name, chosen.from.name, variable)
		}
		l.PlainValues[variable] = value
	}
	return nil
}

// mentions reports whether the command's words contain a variable and it sources no file. The variable must then be set.
func (l *Layers) mentions(variable string) bool {
	if l.words == nil {
		text := l.query.Text
		for _, call := range l.calls {
			text += " " + shell.JoinWords(call.Args).Text
		}
		l.words = wordsOf(text)
	}
	return l.words[variable] > 0 && l.sourced == nil
}

// mayAffectLoader reports whether setting a variable may change how another line expands, or make a loader skip the variable.
func (l *Layers) mayAffectLoader(variable string, a resolution) bool {
	return slices.ContainsFunc(l.programs, func(p *program) bool {
		isChanged := func(file *layer) bool {
			return file.uses[variable] != nil && (file != a.from || file.usedEarly[variable])
		}
		skips := slices.ContainsFunc(l.files.stacksAt(p.dir), func(loader stacks.Match) bool { return loader.Needs.Has(stacks.SkipsSet) })
		mayChange := skips || slices.ContainsFunc(p.layers(), isChanged)
		readsFiles := !p.loadsNothing || l.sourced != nil
		return mayChange && readsFiles && !l.needsVariables(p)
	})
}

// filesWithReference returns the files that have a reference for a variable.
func (l *Layers) filesWithReference(variable string) (found []*layer) {
	for _, p := range l.programs {
		for _, file := range p.layers() {
			if file.references[variable] != "" && !slices.Contains(found, file) {
				found = append(found, file)
			}
		}
	}
	return found
}

func (l *Layers) canServeAll(variable string) bool {
	holders := l.filesWithReference(variable)
	return holders != nil && !slices.ContainsFunc(holders, func(file *layer) bool { return !l.canServe(file, variable) })
}

// canLeaveToFiles is like canServeAll, but tests can run without a secret that has no line and is in none of their files.
// Otherwise one new secret for development would stop every test run.
func (l *Layers) canLeaveToFiles(variable string) bool {
	holders := l.filesWithReference(variable)
	return holders != nil && !slices.ContainsFunc(holders, func(file *layer) bool {
		if l.isTests && l.hasNoLine(file, variable) {
			return l.isReadByTests(file)
		}
		return !l.canServe(file, variable)
	})
}

// isReadByTests reports whether tests may read a file. It is also true if no program has a stack for tests.
func (l *Layers) isReadByTests(file *layer) bool {
	hasTestFiles := false
	for _, p := range l.programs {
		for _, s := range p.stacks {
			if s.forTests && slices.Contains(s.layers, file) {
				return true
			}
			hasTestFiles = hasTestFiles || s.forTests
		}
	}
	return !hasTestFiles
}

func (l *Layers) canServe(file *layer, variable string) bool {
	return !l.hasNoLine(file, variable) && l.whyNotServed(file) == ""
}

// hasNoLine reports whether a secret is stored for a file that has no line for it, as after `set --project`.
func (l *Layers) hasNoLine(file *layer, variable string) bool {
	isListed, isStored := l.query.Stored[file.path][variable]
	return isStored && !isListed
}

// whyNotServed returns the end of a sentence that says why a file cannot be served, or "" if it can be.
func (l *Layers) whyNotServed(file *layer) string {
	if l.query.CanServe == nil || project.IsLoginFile(file.path) {
		return " here"
	}
	if err := l.query.CanServe(file.path); err != nil {
		return ", as " + err.Error()
	}
	return ""
}

// A ServedFile is a file that the command will see with some of its references replaced by values.
type ServedFile struct {
	Path string
	// References holds the address for each variable whose line is filled in.
	// The command may get such a secret only in the file, and not as a variable.
	References map[string]string
}

// Served returns the files to serve. Query.CanServe accepts all of them.
// A reference is not filled in if another file certainly wins over it.
func (l *Layers) Served() (served []ServedFile) {
	byPath := map[string]map[string]string{}
	for _, variable := range l.Variables() {
		set, err := l.Find(variable, false, false)
		for _, file := range l.filesWithReference(variable) {
			own := resolution{file, file.references[variable]}
			wins := set != nil && l.query.Identify(own.reference()) == l.query.Identify(*set)
			_, isSet := l.query.Environ[variable]
			isUnused := isSet && !file.overrides && l.query.Outer == ""
			mayWin := wins || errors.Is(err, ErrLeftToFiles)
			if isUnused || !mayWin || !l.canServe(file, variable) {
				continue
			}
			if byPath[file.path] == nil {
				byPath[file.path] = map[string]string{}
			}
			byPath[file.path][variable] = own.address
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		served = append(served, ServedFile{Path: path, References: byPath[path]})
	}
	return served
}

// Overruled describes a program that gets other values than it would have without the chosen environment, or returns "".
func (l *Layers) Overruled() string {
	for _, p := range l.programs {
		for _, s := range p.replaced {
			for _, variable := range l.Variables() {
				own, _ := s.resolve(variable)
				counts := own.from != nil || !s.partial
				if counts && !l.agree(own, l.decideFor(p, variable, false, false).resolution) {
					return fmt.Sprintf("%s gets the secrets of %s, in place of those of %s", p.name, l.query.Env, s.env)
				}
			}
		}
	}
	return ""
}

// MayDrop returns the config file of a program that passes on only the variables listed there, if variable is not listed.
// Otherwise it returns "".
func (l *Layers) MayDrop(variable string) string {
	for _, call := range l.calls {
		for _, found := range l.files.stacksAt(cmp.Or(call.Dir, l.query.Dir)) {
			if !found.Needs.Has(stacks.File) || !slices.Contains(found.Programs, call.Name()) {
				continue
			}
			if text, _ := disk.ReadText(found.Path, 1<<20); !strings.Contains(text, variable) {
				return filepath.Base(found.Path)
			}
		}
	}
	return ""
}
