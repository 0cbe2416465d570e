package layers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

const rename = "give one of them another name"

// containers returns what Compose itself reads, and each container that is given env files.
func (l *Layers) containers(call shell.Call) []*program {
	named, fixed := optionValues(call, "--env-file")
	isCompose := strings.HasSuffix(call.Name(), "compose") || call.Has("compose")
	if !fixed || !isCompose && named == nil {
		return []*program{genericProgram(call)}
	}
	if !isCompose {
		return []*program{l.container(call, call.Name(), named)}
	}
	files, err := ComposeFiles(call, l.files.dirsFromRoot(call.Dir))
	l.files.fail(err)
	if files == nil {
		return []*program{genericProgram(call)}
	}
	ownNames := composeEnvFiles(call, files[0].Dir)
	own, settings := l.files.named(call.Dir, ownNames), readSettings(call, ownNames)
	var programs []*program
	envFiles, declaredIn := map[string][]string{}, map[string]*program{}
	for _, file := range files {
		p := &program{name: "Compose", dir: files[0].Dir, call: call, named: append(l.files.named(call.Dir, file.Defaults), own...)}
		p.fillsIn = map[string]bool{}
		for _, variable := range file.Variables {
			p.fillsIn[variable] = true
		}
		programs = append(programs, p)
		for service, names := range file.EnvFiles {
			declaredIn[service] = cmp.Or(declaredIn[service], p)
			for _, name := range names {
				if file.Defaults == nil { // an included project has more settings
					name = settings.expand(name)
				}
				envFiles[service] = append(envFiles[service], shell.Abs(file.Dir, name))
			}
		}
	}
	for _, service := range slices.Sorted(maps.Keys(envFiles)) {
		p := l.container(call, "the service "+service, envFiles[service])
		// A name such as .env.${STAGE}, with a variable that is not known, can be any environment's.
		if strings.Contains(strings.Join(envFiles[service], ""), "$") {
			p.searchesFiles, p.hasUnknownFile = true, true
		}
		declaredIn[service].services = append(declaredIn[service].services, p)
		programs = append(programs, p)
	}
	addIngredients(programs)
	return programs
}

// addIngredients adds to fillsIn each variable that Compose's own files make a value from, if anything reads that value.
func addIngredients(programs []*program) {
	isSeen, isRead := map[*layer]bool{}, map[string]bool{}
	for _, p := range programs {
		for _, file := range p.named {
			if isSeen[file] {
				continue
			}
			isSeen[file] = true
			for name := range file.inherits {
				isRead[name] = isRead[name] || file.references[name] == ""
			}
			for name := range file.uses {
				isRead[name] = true
			}
		}
	}
	for _, p := range programs {
		if p.fillsIn == nil {
			continue
		}
		for _, file := range p.named {
			for variable, made := range file.uses {
				if slices.ContainsFunc(made, func(name string) bool { return isRead[name] || p.fillsIn[name] }) {
					p.fillsIn[variable] = true
				}
			}
		}
	}
}

// ignores reports whether p is Compose, and its Compose file does not take a variable.
func (p *program) ignores(variable string) bool { return p.fillsIn != nil && !p.fillsIn[variable] }

// checkFilledIn returns an error if Compose would fill in the chosen secret where it used to fill in another value, or none.
func (l *Layers) checkFilledIn(p *program, variable string, chosen resolution) error {
	own := l.decideFor(p, variable, false, false).resolution
	isChanged := !p.ignores(variable) && !l.agree(own, chosen)
	isChanged = isChanged || slices.ContainsFunc(p.services, func(service *program) bool {
		return l.changesEnvFile(service, variable, own, chosen)
	})
	switch {
	case !isChanged, l.query.Env != "" && chosen.from.env == l.query.Env:
		return nil
	case l.query.Env == "" && chosen.from.env != "":
		return &AmbiguousError{Variables: []string{variable}, Program: p.name}
	}
	return fmt.Errorf("the %s of %s would also reach the places where Compose fills in that name: %s",
		variable, chosen.from.name, rename)
}

// changesEnvFile reports whether setting a variable changes a value that a service's env file makes from it.
// Compose takes the variable from its own files, and otherwise from the service's files up to that one.
func (l *Layers) changesEnvFile(service *program, variable string, own, chosen resolution) bool {
	before, chosenAt := own, slices.Index(service.named, chosen.from)
	for i, file := range service.named {
		if a, _ := (layerStack{layers: []*layer{file}}).resolve(variable); a.from != nil && own.from == nil {
			before = a
		}
		isPassedOn := file.inherits[variable] && file.references[variable] == "" && i >= chosenAt
		isKept := func(name string) bool {
			isSetAgain := chosen.from.lines[name] > 0 || chosen.from.references[name] != ""
			return i >= chosenAt || !isSetAgain || file.uses[name] != nil
		}
		isFilledIn := isPassedOn || slices.ContainsFunc(file.uses[variable], isKept)
		if isFilledIn && !l.agree(before, chosen) {
			return true
		}
	}
	return false
}

// container returns a program for a container. It inherits a variable only if its env file has a line that passes it on.
func (l *Layers) container(call shell.Call, name string, files []string) *program {
	p := &program{name: name, dir: call.Dir, call: call, named: l.files.named(call.Dir, files), inContainer: true}
	p.check = func(variable string, from *layer) error {
		isHeldBack := slices.Contains(p.named, from) && !from.inherits[variable] && l.query.Stored[from.path][variable]
		if isHeldBack || from.isReferenceText[variable] {
			return fmt.Errorf("%s would not get %s, as %s does not pass it on: run `keygrant import` to fix the file",
				name, variable, from.name)
		}
		return nil
	}
	return p
}
