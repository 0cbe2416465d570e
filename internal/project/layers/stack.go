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

// A layerStack is one order in which a program may read its files. Later layers win.
type layerStack struct {
	layers []*layer
	env    string
	// partial is set if the program may read other files too, so a variable that is missing here proves nothing.
	partial bool
	// forTests is set if the program is in that environment only if it runs tests.
	forTests bool
	// lowPriority are the shared files that the command loads, if the chosen environment's own files must win over them.
	lowPriority []*layer
}

// resolve returns the layer that decides a variable. It also returns an error if the command's own loader would corrupt the value.
func (s layerStack) resolve(variable string) (a resolution, err error) {
	for _, layer := range s.layers {
		if a.from != nil && a.from.env != "" && slices.Contains(s.lowPriority, layer) {
			continue
		}
		if address, ok := layer.references[variable]; ok {
			a = resolution{layer, address}
		} else if layer.lines[variable] > 0 {
			a = resolution{from: layer}
		}
	}
	for _, layer := range s.layers {
		switch line := layer.lines[variable]; {
		case a.address == "" || !layer.overrides:
		case line > 0 && layer.isReferenceText[variable]:
			return a, fmt.Errorf("the command reads %s itself, and would get the text of the reference on line %d: "+
				"run `keygrant import` to hide it in a comment", layer.name, line)
		case layer != a.from && layer.uses[variable] != nil && layer.references[variable] != "":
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
	var own []layerStack
	for _, env := range p.envs {
		isChosen := !p.isNamed && env == l.query.Default && IsDeployed(env) // treat it as if --env had chosen it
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
		p.replaced = own
	} else if l.isTests && IsDevelopment(chosen) {
		p.replaced = tests
	}
}

// testStacks returns the stacks that a program may use if it runs tests.
// Any program may do so, unless its subcommand rules it out.
func (l *Layers) testStacks(p *program) (all []layerStack) {
	isDeployed := p.isNamed && !slices.ContainsFunc(p.envs, func(env string) bool { return !IsDeployed(env) })
	isNoRunner := p.inContainer || p.fillsIn != nil
	if p.hasMode() {
		isNoRunner = p.loader.OnlyLoader
	} else if !p.searchesFiles && !l.isTests {
		return nil
	}
	isPlainShell := l.query.InShell && !l.isTests
	if isNoRunner || isDeployed || isPlainShell {
		return nil
	}
	env := l.envNamed(test)
	if l.isTests && p.searchesFiles && !p.hasMode() {
		all = l.stacksIn(p, env, false)
	}
	// Tests may load their own files over whatever the command has loaded.
	own := [][]*layer{{l.testConfig(p.dir)}}
	for _, dir := range append([]string{p.dir}, p.otherDirs...) {
		own = append(own, l.inOrder(dir, env, stacks.OwnFiles[1:], false))
	}
	for _, dir := range l.files.dirsFromRoot(p.dir) {
		for _, name := range stacks.TestDirs {
			for _, path := range l.files.envFilesIn(filepath.Join(dir, name)) {
				own = append(own, []*layer{l.files.read(path)})
			}
		}
	}
	for _, layers := range own {
		all = append(all, layerStack{env: env, layers: layers, partial: true})
	}
	for i := range all {
		all[i].forTests = true
	}
	return all
}

// testConfig returns a layer that treats each word in a test runner's config as a variable that it sets.
// That finds too many variables rather than too few.
func (l *Layers) testConfig(dir string) *layer {
	text := ""
	for _, dir := range l.files.dirsFromRoot(dir) {
		for _, name := range stacks.TestConfigs {
			more, _ := disk.ReadText(filepath.Join(dir, name), 1<<20)
			text += " " + more
		}
	}
	return &layer{name: "the tests' config", env: test, lines: wordsOf(text)}
}

// wordsOf returns the words of a text that could be variable names. Each maps to 1, so that the result can serve as layer.lines.
func wordsOf(text string) map[string]int {
	words := map[string]int{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !varname.IsPart(r) }) {
		words[word] = 1
	}
	return words
}

// stacksIn returns every way that a program may read the files of one environment.
func (l *Layers) stacksIn(p *program, env string, isChosen bool) (all []layerStack) {
	isOthers := func(file *layer) bool { return file.env != "" && file.env != env }
	named, loads := slices.Clone(p.named), slices.DeleteFunc(slices.Clone(l.sourced), isOthers)
	if p.inContainer {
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
		if p.searchesFiles {
			all = append(all, l.searchStacks(p, mode, isChosen)...)
		}
	}
	if all == nil && mustAdd {
		named = append(named, l.inOrder(p.dir, env, stacks.OwnFiles, false)...)
	}
	all = orDefault(all, []layerStack{{}})
	given := slices.Concat(named, loads)
	if !p.inContainer {
		// direnv has exported its files before anything starts, and no loader replaces a variable that is set.
		given = append(l.inOrder(p.dir, env, stacks.Direnv, false), given...)
	}
	for i, s := range all {
		all[i].env, all[i].layers = env, slices.Concat(l.toolLayers, s.layers, given)
		if mustAdd && !IsDevelopment(env) || p.hasUnknownFile {
			all[i].lowPriority = slices.DeleteFunc(slices.Clone(given), func(file *layer) bool { return file.env != "" })
		}
	}
	return all
}

// searchStacks returns a stack for each order in which a program may look for its files.
func (l *Layers) searchStacks(p *program, env string, isChosen bool) (all []layerStack) {
	loaders, isAlone := l.loadersOf(p), p.loader != nil && p.loader.OnlyLoader
	for _, dir := range append([]string{p.dir}, p.otherDirs...) {
		hasOwn := len(l.files.envFilesIn(dir)) > 0
		for _, loader := range loaders {
			for _, order := range loader.Orders {
				isFixed := slices.Equal(order, []string{".env"})
				// Reading only .env would ignore a chosen environment, or skip .env.local where there is no loader.
				isRuledOut := isChosen || p.loadsNothing
				isUnlikely := loader == stacks.Undeclared && p.isNamed
				if isFixed && (isRuledOut || isUnlikely) {
					continue
				}
				s := layerStack{layers: l.inOrder(dir, env, order, hasOwn && (isAlone || isFixed))}
				if loader.TestsSkipLocal && IsTest(env) {
					s.layers = slices.DeleteFunc(s.layers, func(file *layer) bool { return canonicalFileName(file.path) == ".env.local" })
				}
				// A tool's own files do not rule out other files. Neither does .env, unless a known loader reads only that.
				s.partial = !order.IsCascade()
				if isFixed && loader != stacks.Undeclared {
					s.partial = s.layers == nil
				}
				all = append(all, s)
			}
		}
	}
	if p.otherDirs != nil && len(p.envs) == 1 { // it reads the files of only one of the directories
		for i := range all {
			all[i].partial = true
		}
	}
	return all
}

// loadersOf returns the loaders whose orders a program may follow.
func (l *Layers) loadersOf(p *program) (loaders []*stacks.Stack) {
	if p.loader != nil {
		loaders = append(loaders, p.loader)
	}
	isAlone := p.loader != nil && p.loader.OnlyLoader
	readsEnvFiles := func(loader *stacks.Stack) bool { return slices.ContainsFunc(loader.Orders, stacks.Order.IsCascade) }
	for _, found := range l.files.stacksAt(p.dir) {
		loader := found.Stack
		isOthers := p.loadsNothing
		if readsEnvFiles(loader) {
			isOthers = isAlone
		}
		if !isOthers && !slices.Contains(loaders, loader) {
			loaders = append(loaders, loader)
		}
	}
	if !isAlone && !slices.ContainsFunc(loaders, readsEnvFiles) {
		loaders = append(loaders, stacks.Unknown)
	}
	if !p.hasMode() {
		loaders = append(loaders, stacks.Undeclared)
	}
	return loaders
}

// inOrder returns an environment's files from the project's root down to dir, so that the nearest wins.
// With staysInDir, the directories above dir give only the secrets that have no line.
func (l *Layers) inOrder(dir, env string, order stacks.Order, staysInDir bool) (layers []*layer) {
	for _, each := range l.files.dirsFromRoot(dir) {
		for _, pattern := range order {
			for _, path := range l.files.envFilesIn(each) {
				if matches, _ := filepath.Match(strings.ReplaceAll(pattern, "ENV", env), canonicalFileName(path)); !matches {
					continue
				}
				if staysInDir && each != dir {
					layers = append(layers, l.files.storedOnly(path))
				} else {
					layers = append(layers, l.files.read(path))
				}
			}
		}
	}
	return layers
}

// canonicalFileName returns a file's name in the usual form, such as .env.production.local for production.local.env.
func canonicalFileName(path string) string {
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
