package layers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/project/stacks"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

// A stack is one way that a program may read its files, the weakest first.
type stack struct {
	layers []*layer
	env    string
	// partial is set if it has no say on a variable that it leaves unset.
	partial bool
	// forTests is set if the program is in that environment only if it runs tests.
	forTests bool
	// yielding are the files that the command loads for every environment, if a chosen one's own are to win over them.
	yielding []*layer
}

// answer also returns an error if the command's own loader would spoil the value.
func (s stack) answer(variable string) (a answer, err error) {
	for _, layer := range s.layers {
		if a.from != nil && a.from.env != "" && slices.Contains(s.yielding, layer) {
			continue
		}
		if address, ok := layer.references[variable]; ok {
			a = answer{layer, address}
		} else if layer.lines[variable] > 0 {
			a = answer{from: layer}
		}
	}
	for _, layer := range s.layers {
		switch line := layer.lines[variable]; {
		case a.address == "" || !layer.overrides:
		case line > 0 && layer.exposed[variable]:
			return a, fmt.Errorf("the command reads %s itself, and would get the text of the reference on line %d: "+
				"run `keygrant import` to hide it in a comment", layer.name, line)
		case layer != a.from && layer.uses[variable] && layer.references[variable] != "":
			return a, fmt.Errorf("the command reads %s itself, where a value is made from that file's own %s, "+
				"and would get the one of %s", layer.name, variable, a.from.name)
		case line > 0:
			return a, fmt.Errorf("the command reads %s itself, and line %d would replace the secret %s: delete that line",
				layer.name, line, variable)
		}
	}
	return a, nil
}

func orDefault[T any](list, otherwise []T) []T {
	if len(list) == 0 {
		return otherwise
	}
	return list
}

func envOf(layers []*layer) (env string) {
	for _, layer := range layers {
		env = cmp.Or(layer.env, env)
	}
	return env
}

// findStacks lists every way that a program may read its files.
func (l *Layers) findStacks(p *program) {
	var own []stack
	for _, env := range p.envs {
		isChosen := !p.isNamed && env == l.query.Default && IsDeployed(env) // as if --env gave it
		own = append(own, l.stacksIn(p, env, isChosen)...)
	}
	tests := l.testStacks(p)
	chosen := l.query.Env
	if chosen == "" {
		p.stacks = append(own, tests...)
		return
	}
	p.stacks = l.stacksIn(p, chosen, true)
	if p.isNamed && !slices.Contains(p.envs, chosen) {
		p.overruled = own
	} else if l.isTests && IsDevelopment(chosen) {
		p.overruled = tests
	}
}

// testStacks returns the ways that a program may read its files if it runs tests, which nothing but its verb rules out.
func (l *Layers) testStacks(p *program) (all []stack) {
	isDeployed := p.isNamed && !slices.ContainsFunc(p.envs, func(env string) bool { return !IsDeployed(env) })
	isNoRunner := p.contained || p.needs != nil
	if p.hasMode() {
		isNoRunner = p.row.OnlyLoader
	} else if !p.mayFind && !l.isTests {
		return nil
	}
	isPlainShell := l.query.InShell && !l.isTests
	if isNoRunner || isDeployed || isPlainShell {
		return nil
	}
	env := l.spelling(test)
	if l.isTests && p.mayFind && !p.hasMode() {
		all = l.stacksIn(p, env, false)
	}
	// Tests may put their own files over whatever the command has loaded.
	own := [][]*layer{{l.testConfig(p.dir)}}
	for _, dir := range append([]string{p.dir}, p.otherDirs...) {
		own = append(own, l.inOrder(dir, env, stacks.OwnFiles[1:], false))
	}
	for _, dir := range l.files.downTo(p.dir) {
		for _, name := range stacks.TestDirs {
			for _, path := range l.files.in(filepath.Join(dir, name)) {
				own = append(own, []*layer{l.files.read(path)})
			}
		}
	}
	for _, layers := range own {
		all = append(all, stack{env: env, layers: layers, partial: true})
	}
	for i := range all {
		all[i].forTests = true
	}
	return all
}

// testConfig takes each word of a test runner's config for a variable that it sets, which finds too many rather than too few.
func (l *Layers) testConfig(dir string) *layer {
	text := ""
	for _, dir := range l.files.downTo(dir) {
		for _, name := range stacks.TestConfigs {
			more, _ := disk.ReadText(filepath.Join(dir, name), 1<<20)
			text += " " + more
		}
	}
	return &layer{name: "the tests' config", env: test, lines: wordsOf(text)}
}

// wordsOf returns 1 for each word of a text that could be a variable's name.
func wordsOf(text string) map[string]int {
	words := map[string]int{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !varname.IsPart(r) }) {
		words[word] = 1
	}
	return words
}

// stacksIn returns every way that a program may read the files of one environment.
func (l *Layers) stacksIn(p *program, env string, isChosen bool) (all []stack) {
	isOthers := func(file *layer) bool { return file.env != "" && file.env != env }
	named, loads := slices.Clone(p.named), slices.DeleteFunc(slices.Clone(l.loads), isOthers)
	if p.contained {
		loads = nil
	}
	mustAdd := isChosen && envOf(named) != env && envOf(loads) != env
	if mustAdd {
		named = slices.DeleteFunc(named, isOthers)
	}
	modes := p.modes
	if modes == nil || mustAdd {
		modes = []string{env}
	}
	for _, mode := range modes {
		if p.mayFind {
			all = append(all, l.found(p, mode, isChosen)...)
		}
	}
	if all == nil && mustAdd {
		named = append(named, l.inOrder(p.dir, env, stacks.OwnFiles, false)...)
	}
	all = orDefault(all, []stack{{}})
	given := slices.Concat(named, loads)
	if !p.contained {
		// direnv has exported its files before anything starts, and no loader replaces a variable that is set.
		given = append(l.inOrder(p.dir, env, stacks.Direnv, false), given...)
	}
	for i, s := range all {
		all[i].env, all[i].layers = env, slices.Concat(l.toolLayers, s.layers, given)
		if mustAdd && !IsDevelopment(env) {
			all[i].yielding = slices.DeleteFunc(slices.Clone(given), func(file *layer) bool { return file.env != "" })
		}
	}
	return all
}

// found returns a stack for each order by which a program may find its files.
func (l *Layers) found(p *program, env string, isChosen bool) (all []stack) {
	rows, isAlone := l.rowsOf(p), p.row != nil && p.row.OnlyLoader
	for _, dir := range append([]string{p.dir}, p.otherDirs...) {
		hasOwn := len(l.files.in(dir)) > 0
		for _, row := range rows {
			for _, order := range row.Orders {
				isFixed := slices.Equal(order, []string{".env"})
				// That order would ignore the environment, or a file such as .env.local where there is no loader.
				isRuledOut := isChosen || p.loadsNothing
				isUnlikely := row == stacks.Undeclared && p.isNamed
				if isFixed && (isRuledOut || isUnlikely) {
					continue
				}
				s := stack{layers: l.inOrder(dir, env, order, hasOwn && (isAlone || isFixed))}
				if row.TestsSkipLocal && IsTest(env) {
					s.layers = slices.DeleteFunc(s.layers, func(file *layer) bool { return usualFileName(file.path) == ".env.local" })
				}
				// A tool's own files, and a .env that no known loader reads alone, rule out no other file.
				s.partial = !order.IsCascade()
				if isFixed && row != stacks.Undeclared {
					s.partial = s.layers == nil
				}
				all = append(all, s)
			}
		}
	}
	if p.otherDirs != nil && len(p.envs) == 1 { // it is in only one of them
		for i := range all {
			all[i].partial = true
		}
	}
	return all
}

// rowsOf returns the rows whose orders a program may follow.
func (l *Layers) rowsOf(p *program) (rows []*stacks.Stack) {
	if p.row != nil {
		rows = append(rows, p.row)
	}
	isAlone := p.row != nil && p.row.OnlyLoader
	readsEnvFiles := func(row *stacks.Stack) bool { return slices.ContainsFunc(row.Orders, stacks.Order.IsCascade) }
	for _, found := range l.files.marked(p.dir) {
		row := found.Stack
		isOthers := p.loadsNothing
		if readsEnvFiles(row) {
			isOthers = isAlone
		}
		if !isOthers && !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
	}
	if !isAlone && !slices.ContainsFunc(rows, readsEnvFiles) {
		rows = append(rows, stacks.Unknown)
	}
	if !p.hasMode() {
		rows = append(rows, stacks.Undeclared)
	}
	return rows
}

// inOrder returns an environment's files from the project's root down, so that the nearest wins.
func (l *Layers) inOrder(dir, env string, order stacks.Order, staysInDir bool) (layers []*layer) {
	for _, each := range l.files.downTo(dir) {
		for _, pattern := range order {
			for _, path := range l.files.in(each) {
				if matches, _ := filepath.Match(strings.ReplaceAll(pattern, "ENV", env), usualFileName(path)); !matches {
					continue
				}
				if staysInDir && each != dir {
					layers = append(layers, l.files.unlisted(path))
				} else {
					layers = append(layers, l.files.read(path))
				}
			}
		}
	}
	return layers
}

// usualFileName returns .env.production.local for production.local.env too.
func usualFileName(path string) string {
	if !project.IsEnvFile(path) {
		return filepath.Base(path)
	}
	env, isLocal := varname.Layer(filepath.ToSlash(path))
	name := strings.TrimSuffix(".env."+env, ".")
	if isLocal {
		name += ".local"
	}
	return name
}
