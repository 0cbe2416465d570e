package pin

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

const (
	makeOptions grammar = `-C= --directory= -f= --file= --makefile= -j? --jobs? -s --silent --quiet -k --keep-going -B --always-make -i -w -r --no-builtin-rules
		--no-print-directory --warn-undefined-variables -O? --output-sync? -v --version`
	// handedDown in MAKEFLAGS says that the variable overrides lists those of an outer make's command line.
	handedDown, overrides = "(overrides)", "make overrides"
	// builtinSources are the suffixes of files that make knows by itself how to build from.
	builtinSources = ".c .cc .C .cpp .o .s .S .y .l .f .F .p .r .m .mod .tex .texi .texinfo .w .web"
)

func (f *follower) make(call shell.Call) {
	if f.windows && findOnWindows(lookup{name: "sh", path: call.Env.Setting("PATH").Text}) == "" {
		f.noGrant("with no sh on PATH, make gives its recipes to cmd")
	}
	a, ok := f.parse(call, call.Args[1:], makeOptions, anywhere)
	if !ok || a.has("-v --version") {
		return
	}
	call.Dir = changeDir(call.Dir, a.values("-C --directory"))
	m := &makefile{
		follower: f, call: call, variables: makeVariables{}, targets: map[string][]*rule{},
		phony: map[string]bool{}, building: map[string]bool{}, built: map[string]bool{},
	}
	goals := m.commandLine(a)
	files := a.values("-f --file --makefile")
	if files == nil {
		files = shell.Words(defaultMakefile(call.Dir))
	}
	for _, file := range files {
		m.include(file)
	}
	if goals == nil {
		goals = m.words("$(.DEFAULT_GOAL)", m.variables)
	}
	m.check()
	if m.problem == "" {
		f.inside(func() {
			for _, file := range m.files { // make first brings its own files up to date
				if m.build(file, m.variables, true, nil) && !isFile(shell.Resolve(call.Dir, file)) {
					m.fail("it makes " + file + " before it reads it")
				}
			}
			for _, goal := range goals {
				if !m.build(goal, m.variables, call.Maybe, nil) && m.targets[goal] == nil {
					f.noGrant("the recipe of make's goal could not be found")
				}
			}
		})
	}
	if m.problem != "" {
		f.reader.GiveUp(fmt.Sprintf("not all that make may run can be followed: %.80s", m.problem))
	}
}

// defaultMakefile goes by the names in the directory first, since a disk that ignores case has all three.
func defaultMakefile(dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if !isFile(filepath.Join(dir, name)) {
			continue
		}
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name }) {
			return name
		}
		if at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); at >= 0 {
			return entries[at].Name()
		}
	}
	return "Makefile"
}

// commandLine takes the variables of this make's command line and of those around it, and returns the goals.
func (m *makefile) commandLine(a arguments) (goals []string) {
	var settings []string
	if flags := m.call.Env.Setting("MAKEFLAGS"); flags.Text == handedDown {
		settings = strings.Split(m.call.Env.Setting(overrides).Text, "\n")
	} else {
		m.checkFlags(flags.Text + " " + m.call.Env.Setting("GNUMAKEFLAGS").Text + " " + m.call.Env.Setting("MAKEFILES").Text)
	}
	for _, operand := range a.operands {
		name, value, assigns := strings.Cut(operand.Text, "=")
		switch {
		case assigns && !operand.Fixed && !strings.Contains(name, "$") && m.call.Env.IsSecret(strings.Trim(value, "${}")):
			settings = append(settings, name+"="+unknown+value[1:])
		case assigns && !operand.Fixed && !strings.Contains(name, "$"):
			settings = append(settings, name+"="+unknown)
		case !operand.Fixed || strings.Contains(operand.Text, "\n"):
			m.fail("its goal is worked out as it runs")
		case assigns:
			settings = append(settings, operand.Text)
		case strings.Trim(name, "0123456789") != "" || !a.has("-j --jobs"):
			goals = append(goals, strings.TrimPrefix(name, "./"))
		}
	}
	for _, setting := range settings {
		if set, ok := parseAssignment(setting); ok {
			set.override, set.export = true, true
			m.assign(set, m.variables)
		}
	}
	m.handDown = map[string]shell.Word{"MAKEFLAGS": {Text: handedDown}, overrides: {Text: strings.Join(settings, "\n")}}
	m.variables["MAKECMDGOALS"] = makeVariable{text: strings.Join(goals, " ")}
	return goals
}

func (m *makefile) checkFlags(flags string) {
	for flag := range strings.FieldsSeq(flags) {
		options, _ := makeOptions.split(shell.Word{Text: flag}, anywhere)
		if a := (arguments{options: options}); flag[0] != '-' || options == nil || a.has("-C --directory -f --file --makefile") {
			m.fail("it has settings in MAKEFLAGS or MAKEFILES")
		}
	}
}

// check refuses the features that change what a rule means.
func (m *makefile) check() {
	if m.variables["MAKEFLAGS"].text != "" {
		m.checkFlags(m.expand("$(MAKEFLAGS)", m.variables))
	}
	for name := range strings.FieldsSeq("VPATH GPATH .RECIPEPREFIX .EXTRA_PREREQS MAKEOVERRIDES .SECONDEXPANSION .DEFAULT") {
		if m.variables[name].text != "" || m.call.Env.Setting(name).Text != "" || m.targets[name] != nil {
			m.fail("it uses " + name)
		}
	}
}

// build follows what make may do for a target, and reports whether it has a recipe.
// chain holds the pattern rules that led to it, none of which make uses twice.
func (m *makefile) build(target string, scope makeVariables, maybe bool, chain []*rule) (hasRecipe bool) {
	const maxChain = 100
	if strings.Contains(target, unknown) || len(m.building) == maxChain {
		m.fail("a prerequisite is worked out as it runs")
	}
	if m.building[target] || m.problem != "" || !m.reader.Spend(50+len(m.patterns)+len(m.specific)) {
		return false
	}
	m.building[target] = true
	defer delete(m.building, target)
	scope = m.scopeOf(target, scope)
	rules := slices.Clone(m.targets[target])
	isPhony := m.phony[target]
	recipes := 0
	for _, r := range rules {
		recipes += min(len(r.recipe), 1)
	}
	// Whichever rule reaches a target first decides its variables.
	if m.built[target] && len(m.specific) == 0 {
		return recipes > 0
	}
	maybe, m.built[target] = maybe || m.built[target], true
	if recipes == 0 && !isPhony {
		rules = append(rules, m.implicitRules(target, chain)...)
	}
	upToDate := !isPhony && shell.Resolve(m.call.Dir, target) != ""
	var prerequisites []string
	for _, r := range rules {
		for _, prerequisite := range r.prerequisites {
			m.build(prerequisite, scope, maybe || r.maybe, slices.Concat(chain, r.from))
			if r.from == nil {
				prerequisites = append(prerequisites, prerequisite)
			}
		}
	}
	for _, r := range rules {
		if len(r.recipe) > 0 {
			hasRecipe = true
			m.recipe(r, target, scope, maybe || r.maybe || upToDate || recipes > 1, len(prerequisites) > len(r.prerequisites))
		}
	}
	return hasRecipe
}

// implicitRules returns each pattern rule that may make a target, filled in for it.
func (m *makefile) implicitRules(target string, chain []*rule) (rules []*rule) {
	for _, pattern := range m.patterns {
		dir, name := "", target
		at := strings.LastIndex(target, "/")
		if !strings.Contains(pattern.target, "/") {
			dir, name = target[:at+1], target[at+1:]
		}
		stem, matches := matchPattern(pattern.target, name)
		if !matches || slices.Contains(chain, pattern) {
			continue
		}
		r := &rule{stem: dir + stem, recipe: pattern.recipe, maybe: pattern.maybe || len(pattern.prerequisites) > 0, from: []*rule{pattern}}
		for _, prerequisite := range pattern.prerequisites {
			if strings.Contains(prerequisite, "%") {
				prerequisite = dir + strings.Replace(prerequisite, "%", stem, 1)
			}
			r.prerequisites = append(r.prerequisites, prerequisite)
		}
		rules = append(rules, r)
	}
	for _, r := range rules {
		r.maybe = r.maybe || len(rules) > 1
	}
	for suffix := range strings.FieldsSeq(builtinSources) {
		stem := target
		if among(filepath.Ext(target), ".o .c .s .f") {
			stem = strings.TrimSuffix(target, filepath.Ext(target))
		}
		if source := stem + suffix; source != target && (rules == nil || filepath.Ext(target) == "") && m.reader.Spend(10) &&
			(m.targets[source] != nil || isFile(filepath.Join(m.call.Dir, source))) && (suffix != ".o" || stem == target) {
			m.fail("it builds " + target + " by one of its built-in rules")
		}
	}
	return rules
}

func matchPattern(pattern, name string) (stem string, matches bool) {
	before, after, isPattern := strings.Cut(pattern, "%")
	if !isPattern || len(name) <= len(before)+len(after) || !strings.HasPrefix(name, before) || !strings.HasSuffix(name, after) {
		return "", name == pattern
	}
	return name[len(before) : len(name)-len(after)], true
}

// scopeOf adds a target's own variables to those that it inherits.
func (m *makefile) scopeOf(target string, inherited makeVariables) makeVariables {
	scope := inherited
	for _, set := range m.specific {
		if _, matches := matchPattern(set.target, target); matches && m.reader.Spend(len(scope)) {
			scope = maps.Clone(scope)
			// How these combine with other values depends on the order that make came by.
			set.maybe = set.maybe || set.operator != "=" || set.target != target || scope[set.name].ownedBy == target
			m.assign(set.assignment, scope)
			v := scope[set.name]
			v.ownedBy = target
			scope[set.name] = v
		}
	}
	return scope
}

func (m *makefile) recipe(r *rule, target string, scope makeVariables, maybe, hasOtherPrerequisites bool) {
	scope = maps.Clone(scope)
	scope["@"] = makeVariable{text: target, simple: true}
	if r.from != nil {
		scope["*"] = makeVariable{text: r.stem, simple: true}
	}
	if prerequisites := r.prerequisites[:min(len(r.prerequisites), r.normal)]; r.from != nil && len(r.prerequisites) > 0 {
		scope["<"] = makeVariable{text: r.prerequisites[0], simple: true}
	} else if len(prerequisites) > 0 {
		scope["<"] = makeVariable{text: prerequisites[0], simple: true}
		if !hasOtherPrerequisites {
			scope["^"] = makeVariable{text: strings.Join(prerequisites, " "), simple: true}
		}
	}
	var commands []string
	for _, line := range r.recipe {
		for _, command := range logicalLine.FindAllString(m.expand(line, scope), -1) {
			commands = append(commands, strings.TrimLeft(command, "\t @+-"))
		}
	}
	if m.targets[".ONESHELL"] != nil { // versions differ on whether they know it
		maybe = true
		commands = append(commands, strings.Join(commands, "\n"))
	}
	env := m.environment(scope, m.expand)
	for _, command := range commands {
		m.run(command, scope, env, maybe)
	}
}

// environment returns what make gives to a command.
func (m *makefile) environment(scope makeVariables, expand func(string, makeVariables) string) shell.Env {
	values := maps.Clone(m.handDown)
	m.reader.Spend(len(scope) + len(m.unexported))
	for _, name := range slices.Sorted(maps.Keys(scope)) {
		_, inherited := m.call.Env.Get(name)
		if v := scope[name]; (v.export || m.exportAll || inherited) && !among(name, "SHELL MAKEFLAGS @ < ^ *") {
			text := v.text
			if !v.simple {
				text = expand(text, scope)
			}
			// Where it is not certain that the variable was inherited, nor is it that it is exported.
			isCertain := v.export || m.exportAll || m.call.Env.Setting(name).Text != ""
			values[name] = shell.Word{Text: text, Fixed: isCertain && !strings.Contains(text, unknown)}
		}
	}
	for _, name := range m.unexported { // a later export may undo it
		values[name] = shell.Unknown()
	}
	return m.call.Env.With(values)
}

// run follows one command. A value that is not known is put into its text, and so could be any other command.
func (m *makefile) run(command string, scope makeVariables, env shell.Env, maybe bool) {
	if command = strings.ReplaceAll(command, unknown+"{", "${"); strings.Contains(command, unknown) {
		m.noGrant("a recipe of make has a value in it that is worked out as it runs")
		command, maybe = strings.ReplaceAll(command, unknown, "${RANDOM}"), true
	}
	words := strings.Fields(m.expand("$(SHELL) $(.SHELLFLAGS)", scope))
	call := m.call.With(shell.Words(append(words, command)...)...)
	call.Env, call.Maybe = env, maybe
	if strings.Contains(strings.Join(words, ""), unknown) {
		m.fail("its SHELL is worked out as it runs")
	} else if command != "" {
		m.follower.call(call)
	}
}
