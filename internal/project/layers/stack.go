package layers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"keygrant/secrets/varname"
)

// A stack is one way that a program may read its files, the weakest first.
type stack struct {
	layers []*layer
	env    string
	// oneOfMany is set if the environment is what tells it from the program's other stacks.
	oneOfMany bool
	// partial is set if it has no say on a variable that it leaves unset.
	partial bool
}

func (s stack) names() (names []string) {
	for _, layer := range s.layers {
		names = append(names, layer.name)
	}
	return names
}

// answer also returns an error if the command's own loader would spoil the value.
func (s stack) answer(variable string) (a answer, err error) {
	for _, layer := range s.layers {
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

// An order ranks the files of one directory by whether each is an environment's own, and is local.
// It gives 0 for a file that is not read.
type order func(env string, own, local bool) int

func rank(high, low bool) int {
	rank := 1
	if high {
		rank += 2
	}
	if low {
		rank++
	}
	return rank
}

// viteOrder is .env, .env.local, .env.NAME, .env.NAME.local.
func viteOrder(_ string, own, local bool) int { return rank(own, local) }

// nextOrder is .env, .env.NAME, .env.local, .env.NAME.local. Tests do without .env.local.
func nextOrder(env string, own, local bool) int {
	if env == "test" && local && !own {
		return 0
	}
	return rank(local, own)
}

// ownOrder is for a program that is known not to read .env.local, and is given an environment.
func ownOrder(_ string, own, local bool) int { return nextOrder("test", own, local) }

// usualOrders are for a loader that is not known. Few leave .env.local out of tests.
var usualOrders = []order{viteOrder, func(_ string, own, local bool) int { return rank(local, own) }}

// stacksOf returns every way that a program may read its files.
func (l *Layers) stacksOf(p *program) (stacks []stack) {
	chosen := l.query.Env
	for _, exported := range l.exported(p) {
		named := slices.Concat(p.named, exported)
		own := cmp.Or(envOf(named), p.mode)
		if chosen == "" || own != "" {
			for _, s := range l.ownStacks(p) {
				s.layers = slices.Concat(p.beneath, s.layers, named)
				if own != "" && !s.oneOfMany {
					s.env, s.oneOfMany = own, len(l.exported(p)) > 1
				}
				stacks = append(stacks, s)
			}
		}
		if chosen == "" || chosen == own {
			continue
		}
		named = slices.DeleteFunc(named, func(file *layer) bool { return file.env != "" })
		for _, order := range orDefault(p.orders, []order{ownOrder}) {
			stacks = append(stacks, stack{env: chosen, layers: slices.Concat(p.beneath, named, l.conventional(p, chosen, order))})
		}
	}
	return stacks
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

// ownStacks returns the files that a program finds by itself.
func (l *Layers) ownStacks(p *program) (stacks []stack) {
	if p.orders == nil {
		return []stack{{}}
	}
	envs := p.envs
	if env := cmp.Or(p.mode, l.query.Env); env != "" {
		envs = []string{env}
	} else if envs == nil {
		envs = l.files.environments(p.dir)
	}
	for _, env := range envs {
		for _, order := range p.orders {
			s := stack{env: env, layers: l.conventional(p, env, order), oneOfMany: len(envs) > 1}
			// With no environment's files about, this choice is what leaves out the stack below.
			if p.mayReadOne && p.mode == "" && envOf(s.layers) == "" {
				s.oneOfMany = true
			}
			stacks = append(stacks, s)
		}
	}
	for _, dir := range p.otherDirs {
		stacks = append(stacks, stack{env: envs[0], layers: l.conventional(&program{dir: dir, staysInDir: true}, envs[0], p.orders[0])})
	}
	if p.mayReadOne && l.query.Env == "" {
		stacks = append(stacks, stack{layers: l.files.nearest(p.dir), partial: true})
	}
	return stacks
}

// conventional returns an environment's files from the project's root down, so that the nearest wins.
func (l *Layers) conventional(p *program, env string, by order) (layers []*layer) {
	rankOf := func(path string) int {
		own, local := varname.Layer(filepath.ToSlash(path))
		if own != "" && own != env {
			return 0
		}
		return by(env, own != "", local)
	}
	for _, dir := range l.files.downTo(p.dir) {
		paths := slices.DeleteFunc(slices.Clone(l.files.in(dir)), func(path string) bool { return rankOf(path) == 0 })
		slices.SortStableFunc(paths, func(a, b string) int { return rankOf(a) - rankOf(b) })
		for _, path := range paths {
			if p.staysInDir && dir != p.dir {
				layers = append(layers, l.files.unlisted(path))
			} else {
				layers = append(layers, l.files.read(path))
			}
		}
	}
	return layers
}
