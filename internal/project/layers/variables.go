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

// An answer is what a stack says of a variable. It has no address if the value is plain, and is from nowhere if there is none.
type answer struct {
	from    *layer
	address string
}

func (a answer) reference() SecretSource {
	return SecretSource{Address: a.address, File: a.from.path, Overrides: a.from.overrides}
}

func (l *Layers) agree(a, b answer) bool {
	if a.address == "" || b.address == "" {
		return a.address == b.address
	}
	return a.from == b.from || l.query.Identify(a.reference()) == l.query.Identify(b.reference())
}

// A verdict is what all the programs say of a variable.
type verdict struct {
	answer
	// doubt says why the variable may not be set, which served files cure. stop is what they do not cure.
	doubt, stop error
}

// ErrLeftToFiles means that a variable is not set, and that the command finds its secret in a served file.
var ErrLeftToFiles = errors.New("it is left to the env files")

// Find returns the reference that a variable is set to, or nil if it has a plain value or none.
// If the request names the variable it must be set, and if it is required, stacks that leave it unset do not count.
func (l *Layers) Find(variable string, isNamed, required bool) (*SecretSource, error) {
	v := l.judge(variable, isNamed, required)
	if v.stop != nil {
		return nil, v.stop
	}
	if required && l.IsDefault && v.from == nil {
		return l.findInAny(variable), nil
	}
	isVerbatim := v.address != "" && v.from.verbatim[variable]
	isRisky := v.doubt != nil || isVerbatim || l.mayMislead(variable, v.answer)
	isNeeded := isNamed || l.mentions(variable)
	switch {
	case isRisky && !isNeeded && l.canLeaveToFiles(variable):
		return nil, ErrLeftToFiles
	case v.doubt != nil:
		return nil, v.doubt
	case isVerbatim && !isNamed && l.query.Files == nil:
		return nil, &AmbiguousError{Variables: []string{variable}, IsVerbatim: true}
	case v.address == "":
		return nil, nil
	}
	return new(v.reference()), l.files.err // a file that cannot be read may have had a say
}

// findInAny returns the reference for a variable that only one environment's files have.
func (l *Layers) findInAny(variable string) *SecretSource {
	var found []SecretSource
	for _, path := range l.files.above(l.query.Dir) {
		if file := l.files.read(path); file.references[variable] != "" && file.env != "" {
			found = append(found, answer{file, file.references[variable]}.reference())
		}
	}
	if len(found) != 1 {
		return nil
	}
	return &found[0]
}

func (l *Layers) judge(variable string, isNamed, required bool) (all verdict) {
	var by *program
	for _, p := range l.programs {
		v := l.judgeFor(p, variable, isNamed, required)
		all.doubt, all.stop = cmp.Or(all.doubt, v.doubt), cmp.Or(all.stop, v.stop)
		switch {
		case v.from == nil, all.from != nil && p.yields(variable):
		case all.from == nil, by.yields(variable):
			all.answer, by = v.answer, p
		case l.agree(v.answer, all.answer):
		case p.isNamed != by.isNamed && l.query.Env == "": // as for `prisma db push && next build`
			all.doubt = cmp.Or[error](all.doubt, &AmbiguousError{Variables: []string{variable}, Program: p.name})
		default:
			all.doubt = cmp.Or(all.doubt, fmt.Errorf("%s takes %s from %s, and %s takes it from %s; "+
				"one command can have only one, so start each under a `keygrant exec` of its own",
				by.name, variable, all.from.name, p.name, v.from.name))
		}
	}
	// A variable reaches every program, so one environment's own secret would reach a program that is in another.
	for _, p := range l.programs {
		if all.address == "" || all.from.env == "" || p.contained {
			continue
		}
		isOthers := !slices.Contains(p.envs, all.from.env) && !slices.Contains(p.layers(), all.from)
		if isOthers && l.query.Env == "" {
			all.doubt = cmp.Or[error](all.doubt, &AmbiguousError{Variables: []string{variable}, Program: p.name})
		}
	}
	return all
}

func (l *Layers) judgeFor(p *program, variable string, isNamed, required bool) (v verdict) {
	unsure := &AmbiguousError{Variables: []string{variable}, Program: p.name}
	// A tool that is handed the variable, as in psql "$URL", is no test runner.
	isNeeded := isNamed || l.mentions(variable)
	isNoTest := p.loadsNothing && !l.isTests && isNeeded
	isFirst, firstEnv := true, ""
	for _, s := range p.stacks {
		a, err := s.answer(variable)
		hasSay := a.from != nil || !required && !s.partial
		if !hasSay || s.forTests && isNoTest {
			continue
		}
		// A secret that only tests have, and that was never in a file, is no reason to stop any other command.
		isTestsAlone := s.forTests && v.from == nil && a.address != ""
		if isTestsAlone && !l.isTests && l.hasNoLine(a.from, variable) {
			continue
		}
		v.doubt, v.stop = cmp.Or(v.doubt, err), cmp.Or(v.stop, l.files.checkOwnFile(p.dir, s.env, variable, a))
		switch {
		case isFirst:
			v.answer, isFirst, firstEnv = a, false, s.env
			if s.forTests && a.address != "" {
				v.doubt = unsure // only the tests have it
			}
		case l.agree(a, v.answer):
		case s.env != firstEnv && !s.forTests: // serving both would release an environment that nobody chose
			v.stop = unsure
		case !l.isTests && v.address != "" && project.IsEnvrc(v.from.path): // a program's own loader would not find it there
			v.stop = unsure
		default:
			v.doubt = unsure
		}
	}
	if v.address == "" && p.contained {
		v.answer = answer{}
	}
	if v.address != "" && p.check != nil {
		err := p.check(variable, v.from)
		if err != nil && l.canServeAll(variable) {
			err = ErrLeftToFiles
		}
		v.doubt = cmp.Or(err, v.doubt)
	}
	isOwn := v.from != nil && v.from.env != ""
	if isOwn && l.mustCarry(p) && !errors.Is(v.doubt, ErrLeftToFiles) {
		v.stop = cmp.Or(v.stop, v.doubt, l.checkCarried(p, variable, v.answer))
	}
	return v
}

// mustCarry reports whether a program may not read the files of the chosen environment, so that only variables can give it that.
func (l *Layers) mustCarry(p *program) bool {
	isElsewhere := IsDeployed(l.query.Env) && !slices.Contains(p.envs, l.query.Env)
	return isElsewhere || p.overruled != nil && p.isNamed
}

// checkCarried returns an error if a variable cannot take the chosen environment's value to a program.
func (l *Layers) checkCarried(p *program, variable string, chosen answer) error {
	if chosen.from.verbatim[variable] {
		return &AmbiguousError{Variables: []string{variable}, IsVerbatim: true}
	}
	for _, s := range p.overruled {
		own, _ := s.answer(variable)
		if own.from != nil && own.from.overrides && own.address == "" {
			return fmt.Errorf("the command reads %s itself, which would replace the %s of %s", own.from.name, variable, chosen.from.name)
		}
		if own.address == "" || chosen.address != "" {
			continue
		}
		// Only the name of a stored secret is set, or a file could set any variable unseen.
		value, isSure := chosen.from.plain[variable]
		if !isSure || !l.query.Stored[own.from.path][variable] {
			return fmt.Errorf("%s does not read %s, where %s is no secret: set that variable yourself", p.name, chosen.from.name, variable)
		}
		l.PlainValues[variable] = value
	}
	return nil
}

// mentions reports whether a command that loads no file by itself has a variable in its words, and so needs it set.
func (l *Layers) mentions(variable string) bool {
	if l.words == nil {
		text := l.query.Text
		for _, call := range l.calls {
			text += " " + shell.JoinWords(call.Args).Text
		}
		l.words = wordsOf(text)
	}
	return l.words[variable] > 0 && l.loads == nil
}

// mayMislead reports whether setting a variable may change what another line expands to, or have a loader skip its own.
func (l *Layers) mayMislead(variable string, a answer) bool {
	return slices.ContainsFunc(l.programs, func(p *program) bool {
		isChanged := func(file *layer) bool { return file.uses[variable] && (file != a.from || file.early[variable]) }
		skips := slices.ContainsFunc(l.files.marked(p.dir), func(row stacks.Match) bool { return row.Needs.Has(stacks.SkipsSet) })
		mayChange := skips || slices.ContainsFunc(p.layers(), isChanged)
		readsFiles := !p.loadsNothing || l.loads != nil
		return mayChange && readsFiles && !l.mustCarry(p)
	})
}

// holders returns the files that have a reference for a variable.
func (l *Layers) holders(variable string) (found []*layer) {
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
	holders := l.holders(variable)
	return holders != nil && !slices.ContainsFunc(holders, func(file *layer) bool { return !l.canServe(file, variable) })
}

// canLeaveToFiles is canServeAll, except that tests do without a secret that has no line and is in none of their files.
// Otherwise one new secret for development would stop every run of the tests.
func (l *Layers) canLeaveToFiles(variable string) bool {
	holders := l.holders(variable)
	return holders != nil && !slices.ContainsFunc(holders, func(file *layer) bool {
		if l.isTests && l.hasNoLine(file, variable) {
			return l.isReadByTests(file)
		}
		return !l.canServe(file, variable)
	})
}

// isReadByTests also reports true if no program has files for tests.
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

// hasNoLine reports whether a file's secret is from `set --project`.
func (l *Layers) hasNoLine(file *layer, variable string) bool {
	isListed, isStored := l.query.Stored[file.path][variable]
	return isStored && !isListed
}

// whyNotServed returns the reason that a file cannot be served, to end a sentence, or "".
func (l *Layers) whyNotServed(file *layer) string {
	if l.query.CanServe == nil || project.IsLoginFile(file.path) {
		return " here"
	}
	if err := l.query.CanServe(file.path); err != nil {
		return ", as " + err.Error()
	}
	return ""
}

// A ServedFile is one that the command is to see with some of its references filled in.
type ServedFile struct {
	Path string
	// References holds the address for each variable whose line is to be filled in.
	// If the command does not get that secret as that variable, it gets it in the file alone.
	References map[string]string
}

// Served returns the files to serve, which are among those that Query.CanServe accepts.
// A reference that another file is sure to win over stays a reference.
func (l *Layers) Served() (served []ServedFile) {
	byPath := map[string]map[string]string{}
	for _, variable := range l.Variables() {
		set, err := l.Find(variable, false, false)
		for _, file := range l.holders(variable) {
			own := answer{file, file.references[variable]}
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

// Overruled says which program would have had other values but for the chosen environment, or returns "".
func (l *Layers) Overruled() string {
	for _, p := range l.programs {
		for _, s := range p.overruled {
			for _, variable := range l.Variables() {
				own, _ := s.answer(variable)
				hasSay := own.from != nil || !s.partial
				if hasSay && !l.agree(own, l.judgeFor(p, variable, false, false).answer) {
					return fmt.Sprintf("%s gets the secrets of %s, in place of those of %s", p.name, l.query.Env, s.env)
				}
			}
		}
	}
	return ""
}

// MayDrop returns the config file of a program that hands on only listed variables, if that does not name this one, or "".
func (l *Layers) MayDrop(variable string) string {
	for _, call := range l.calls {
		for _, found := range l.files.marked(cmp.Or(call.Dir, l.query.Dir)) {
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
