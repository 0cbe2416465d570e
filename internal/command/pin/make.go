package pin

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

// unknownText replaces the parts of a Makefile that only make can compute. A shell reads it as an unknown value.
const unknownText = "${_}"

var (
	makeOption = lazy.Regexp(`^(-[skBiwrRO]*([Cfj].*)?|--(directory|file|makefile|jobs|silent|quiet|keep-going|always-make` +
		`|no-builtin-rules|no-print-directory|warn-undefined-variables|output-sync)(=.*)?|\d+)$`)
	makefileOption      = lazy.Regexp(`^(-[skBiwrR]*f|--(make)?file(=|$))`)
	makeOptionWithValue = lazy.Regexp(`^(-[skBiwrR]*[Cf]|--directory|--(make)?file)$`)

	// makeDefinition captures a variable's targets, if it has any, and its keywords, name, operator and value.
	makeDefinition = lazy.Regexp(`^([^=:]+:\s*)?((?:(?:export|override|private)\s+)*)([^\s:=?+!]+)\s*(:{0,3}=|[?+!]=)\s*(.*)`)
	makeComment    = lazy.Regexp(`^((?:[^#\\]|\\.)*)#.*`)
	// makeReference matches $$, $x, or $(…) with up to two levels of brackets inside it.
	makeReference = lazy.Regexp(`\$(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\{[^{}]*\}|.)`)
	// makeUnsupported matches the features that let make run more than the rules say.
	makeUnsupported = lazy.Regexp(`\$[({](eval|guile)\s|(?m)^\s*(vpath|VPATH|load +[^:\s]|unexport|undefine|\w+\s+define\s` +
		`|\.SHELLFLAGS *:?=.*\.|\.\w+\.\w+ *:|(export +)?MAKEFLAGS.*(-e|--e|=.*=)` +
		`|\.(SECONDEXPANSION|ONESHELL|RECIPEPREFIX|EXPORT_ALL|DEFAULT\b|EXTRA_PREREQS))`)
	makeShell = lazy.Regexp(`^(?:(?:/usr)?/bin/(?:env )?)?(sh|bash|dash|zsh)(?: [-\w]+)*$`)
)

// A makefile holds the rules of one run of make. It includes both branches of every condition.
type makefile struct {
	*follower
	call shell.Call
	// variables holds the value of each variable that is defined once. fromCommandLine holds those that the command line sets.
	variables, fromCommandLine map[string]string
	rules                      map[string][]*rule
	patterns, included         []string
	// exported holds the variables that recipes inherit. The key "export" means all of them.
	exported map[string]bool
	shell    string
	first    string
	followed map[string]bool
	// candidates holds every definition of each variable.
	// While turn is over 0, it selects one. turns is how many there are to try.
	candidates  map[string][]string
	turn, turns int
}

type rule struct {
	prerequisites, recipe []string
	isConditional         bool
}

// followMake pins the Makefile, and follows the recipes of the goals and of their prerequisites.
func (f *follower) followMake(call shell.Call) {
	if call.Has("--version") {
		return
	}
	m := &makefile{
		follower: f, call: applyDirOptions(call, call.Args),
		fromCommandLine: map[string]string{}, rules: map[string][]*rule{}, followed: map[string]bool{}, exported: map[string]bool{},
		candidates: map[string][]string{},
	}
	m.variables = map[string]string{"MAKE": "make", "CURDIR": cmp.Or(m.call.Dir, unknownText), "RM": "rm -f", "CC": "cc"}
	m.shell = "sh"
	var goals []string
	for i, arg := range call.Args[1:] {
		switch match := assignment().FindStringSubmatch(arg.Text); {
		case makeOptionWithValue().MatchString(call.Args[i].Text), makeOption().MatchString(arg.Text):
		case match != nil && !arg.Splits:
			value := shell.Word{Text: match[2], Fixed: arg.Fixed}
			m.call.Env, m.fromCommandLine[match[1]] = m.call.Env.With(match[1], value), m.textOfValue(value)
		case !arg.Fixed || strings.HasPrefix(arg.Text, "-") || strings.Contains(arg.Text, "="):
			f.MarkDynamic("keygrant cannot follow the argument " + arg.Text + " of make")
			m.call.Maybe = true
		default:
			goals = append(goals, arg.Text)
		}
	}
	hasRiskyFlags := makeUnsupported().MatchString("MAKEFLAGS " + call.Env.Lookup("MAKEFLAGS").Text)
	if f.windows || hasRiskyFlags || call.Env.Lookup("MAKEFILES").Text != "" {
		f.MarkUnpinned("the settings of make can change what runs")
	}
	files := optionValues(call.Args, makefileOption())
	if files == nil {
		files = shell.Words(defaultMakefile(m.call.Dir))
	}
	for _, file := range files {
		m.read(f.locate(m.call, file))
	}
	if goal, isSet := m.variables[".DEFAULT_GOAL"]; isSet && goal == "" { // the next target becomes the first
		m.first = unknownText
	}
	if goals == nil {
		goals = strings.Fields(m.expand(cmp.Or(m.variables[".DEFAULT_GOAL"], m.first), 0))
	}
	if name := cmp.Or(m.fromCommandLine["SHELL"], m.variables["SHELL"]); makeShell().MatchString(name) {
		m.shell = makeShell().FindStringSubmatch(name)[1]
	} else if name != "" {
		f.MarkUnpinned("its Makefile sets a custom SHELL")
	}
	m.export()
	for _, name := range append(m.included, shell.Texts(files)...) { // make brings its own files up to date first
		if m.rules[path.Clean(name)] != nil {
			f.MarkSkipped("its Makefile has a rule that rebuilds the Makefile or a file that it includes")
		}
		m.followPatterns(name)
	}
	for _, goal := range goals {
		m.followTarget(goal, m.call.Maybe || len(goals) > 1)
	}
}

// defaultMakefile returns the name of the file that make reads in dir.
// It lists the directory, because on macOS a name in any case would open the file.
func defaultMakefile(dir string) string {
	entries, _ := os.ReadDir(dir) // locate reports what is wrong
	for _, name := range []string{"GNUmakefile", "makefile"} {
		if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name }) {
			return name
		}
	}
	return "Makefile"
}

// textOfValue returns the text that a variable from outside the Makefile puts into a recipe. A secret stays ${NAME}.
func (m *makefile) textOfValue(value shell.Word) string {
	if m.call.Env.IsDynamic(value) {
		return unknownText
	}
	return strings.ReplaceAll(value.Text, "${", "$${")
}

// read pins a Makefile, and adds its variables and rules.
func (m *makefile) read(file string) {
	text := m.textOf(m.pinFile(m.call, file))
	if m.followed[file] || !m.Spend(len(text)) {
		return
	}
	m.followed[file] = true
	if other := makeUnsupported().FindString(text); other != "" {
		m.MarkSkipped("its Makefile uses " + strings.TrimSpace(other))
	}
	current, conditions, inDefine := &rule{}, 0, false
	for line := range strings.Lines(strings.NewReplacer("\\\\\n", "\n", "\\\r\n", " ", "\\\n", " ").Replace(text)) {
		bare := strings.TrimSpace(makeComment().ReplaceAllString(line, "$1"))
		keyword, rest, _ := strings.Cut(strings.ReplaceAll(bare, "\t", " "), " ")
		switch definition := makeDefinition().FindStringSubmatch(bare); {
		case inDefine || keyword == "define":
			if !inDefine {
				m.variables[strings.Trim(rest, " :=")] = unknownText
			}
			inDefine = keyword != "endef"
		case line[0] == '\t' && current.recipe != nil:
			current.recipe, current.isConditional = append(current.recipe, line), current.isConditional || conditions > 0
		case oneOf(keyword, "ifeq", "ifneq", "ifdef", "ifndef", "else"):
			if m.expand(rest, 0); keyword != "else" {
				conditions++
			}
		case keyword == "endif":
			conditions--
		case oneOf(keyword, "include", "-include", "sinclude"):
			m.include(rest)
		case definition != nil:
			m.define(definition, conditions > 0)
			current = &rule{}
		case bare != "":
			current = m.addRule(bare, line, conditions > 0)
		}
	}
}

func (m *makefile) include(names string) {
	for name := range strings.FieldsSeq(m.expand(names, 0)) {
		if strings.ContainsAny(name, "$*?[") {
			m.MarkSkipped("its Makefile includes a file that is known only at run time")
			m.result.UnknownLoads = append(m.result.UnknownLoads, name)
		} else if file := shell.Resolve(m.call.Dir, name); disk.IsFile(file) {
			m.read(file)
		}
		m.included = append(m.included, name)
	}
}

// define records a variable. If it can have more than one value, its value is unknown.
func (m *makefile) define(definition []string, isConditional bool) {
	target, keywords, name, operator, value := definition[1], definition[2], definition[3], definition[4], definition[5]
	_, isDefined := m.variables[name]
	outer := m.call.Env.Lookup(name)
	if operator != "!=" {
		m.candidates[name] = append(m.candidates[name], value)
	}
	switch {
	case operator == "!=":
		value = m.expand("$(shell "+value+")", 0)
	case operator[0] == ':':
		value = strings.ReplaceAll(m.expand(value, 0), "$", "$$")
	case operator == "?=" && outer.Text != "":
		value = m.textOfValue(outer)
	}
	// A parent make passes on the variables of its command line, and those win.
	mayBeOverridden := operator != "?=" && m.call.Env.IsChanged(name)
	hasOthers := isDefined || target != "" || operator == "+="
	if mayBeOverridden || hasOthers || isConditional {
		m.expand(value, 0)
		value = unknownText
	}
	if m.variables[name] = value; strings.Contains(keywords, "override") && m.fromCommandLine[name] != "" {
		m.fromCommandLine[name] = unknownText
	}
	if strings.Contains(name, "$") {
		m.MarkSkipped("its Makefile computes the name of a variable")
	}
	m.exported[name] = m.exported[name] || strings.Contains(keywords, "export")
}

func (m *makefile) addRule(bare, line string, isConditional bool) *rule {
	head, recipe, hasRecipe := strings.Cut(bare, ";")
	if hasRecipe { // a # in a recipe belongs to the shell
		_, recipe, _ = strings.Cut(line, ";")
	}
	if names, exports := strings.CutPrefix(head, "export "); exports || head == "export" {
		for name := range strings.FieldsSeq(names) {
			m.exported[name], m.exported["export"] = true, m.exported["export"] || strings.Contains(name, "$")
		}
	}
	targets, prerequisites, isRule := strings.Cut(m.expand(head, 0), ":")
	if !isRule {
		return &rule{}
	}
	r := &rule{strings.Fields(strings.NewReplacer(":", " ", "|", " ").Replace(prerequisites)), []string{recipe}, isConditional}
	for target := range strings.FieldsSeq(strings.ReplaceAll(targets, unknownText, "%")) {
		if target = path.Clean(target); strings.Contains(target, "%") && m.rules[target] == nil {
			m.patterns = append(m.patterns, target)
		} else if m.first == "" && (target[0] != '.' || strings.Contains(target, "/")) {
			m.first = target
			if isConditional {
				m.first = unknownText
			}
		}
		m.rules[target] = append(m.rules[target], r)
	}
	return r
}

// export adds the Makefile's exported variables to the environment of the recipes.
func (m *makefile) export() {
	for _, name := range slices.Sorted(maps.Keys(m.variables)) {
		isExported := m.exported[name] || m.exported["export"] || m.call.Env.Lookup(name).Text != ""
		if m.Spend(len(m.variables)/16) && isExported {
			text := m.expand("$("+name+")", 0)
			m.call.Env = m.call.Env.With(name, shell.Word{Text: text, Fixed: !strings.Contains(text, "$")})
		}
	}
}

// expand replaces each variable that has only one value, and follows the commands in $(shell …).
// Every other reference becomes unknownText.
func (m *makefile) expand(text string, depth int) string {
	const maxDepth = 10
	if depth > maxDepth || !m.Spend(10+len(text)) {
		m.MarkSkipped("its Makefile is too complex to analyze")
		return unknownText
	}
	return makeReference().ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[1:]
		if len(name) > 2 {
			name = name[1 : len(name)-1]
		}
		function, arguments, _ := strings.Cut(name, " ")
		value, isDefined := m.fromCommandLine[name]
		if !isDefined {
			value, isDefined = m.variables[name]
		}
		switch {
		case name == "$":
			return "$"
		case m.turn > 0 && m.candidates[name] != nil && m.fromCommandLine[name] == "":
			return m.candidate(name, depth)
		case m.turn > 0 && oneOf(function, "if", "or", "and", "strip"):
			return strings.ReplaceAll(m.expand(arguments, depth+1), ",", " ")
		case m.turn > 0 && function == "call":
			m.MarkSkipped("its Makefile calls a function of its own")
		case function == "shell":
			m.followLine(m.expand(arguments, depth+1), true)
		case oneOf(function, "info", "warning", "error"):
			m.expand(arguments, depth+1)
			return ""
		case name == "_":
		case isDefined:
			return m.expand(value, depth+1)
		case assignment().MatchString(name + "="):
			if m.call.Env.IsChanged(name) || name == "PATH" {
				return m.expand(m.textOfValue(m.call.Env.Lookup(name)), depth+1)
			}
			return "${" + name + "}"
		default:
			m.expand(name, depth+1)
		}
		return unknownText
	})
}

// candidate expands the definition of a variable that turn selects.
func (m *makefile) candidate(name string, depth int) string {
	values := m.candidates[name]
	m.turns = max(m.turns, len(values))
	m.candidates[name] = nil // a definition may refer to the variable itself
	defer func() { m.candidates[name] = values }()
	return m.expand(values[m.turn%len(values)], depth+1)
}

// recipeLine follows one line of a recipe. A line with an unknown part gets no grant.
// It is then read again with each definition of its variables, to find what those would run.
func (m *makefile) recipeLine(line string, maybe bool) {
	text := m.expand(line, 0)
	if m.followLine(text, maybe); !strings.Contains(text, unknownText) {
		return
	}
	for m.turn, m.turns = 1, 1; m.turn <= m.turns && m.Spend(100); m.turn++ {
		m.followLine(m.expand(line, 0), true)
	}
	m.turn = 0
}

// followTarget follows the recipes of a target and of its prerequisites.
// If the target has no recipe, it follows every pattern rule that matches.
func (m *makefile) followTarget(target string, maybe bool) {
	if strings.ContainsAny(target, "$*?[") {
		m.MarkSkipped("its Makefile has a target that is known only at run time")
	}
	target = path.Clean(target)
	if m.followed[target] || !m.Spend(100+len(target)) {
		return
	}
	m.followed[target] = true
	exists := shell.Resolve(m.call.Dir, target) != ""
	if !m.followRules(m.rules[target], target, "", maybe || exists) && m.followPatterns(target) {
		return
	}
	if m.rules[target] == nil && !exists {
		m.noteMissing("the target " + target)
	}
}

// followPatterns follows the pattern rules that match a target, and reports whether any of them has a recipe.
func (m *makefile) followPatterns(target string) (fits bool) {
	if !m.Spend(len(m.patterns)) {
		return false
	}
	for _, pattern := range m.patterns {
		prefix, suffix, _ := strings.Cut(pattern, "%")
		_, stem, hasPrefix := strings.Cut(target, prefix)
		if stem, hasSuffix := strings.CutSuffix(stem, suffix); hasPrefix && hasSuffix {
			rules := m.rules[pattern]
			m.rules[pattern] = nil // make uses no pattern twice in a chain; otherwise %: %.c would never end
			fits = m.followRules(rules, target, stem, true) || fits
			m.rules[pattern] = rules
		}
	}
	return fits
}

func (m *makefile) followRules(rules []*rule, target, stem string, maybe bool) (hasRecipe bool) {
	for _, r := range rules {
		if !m.Spend(20 * (len(r.prerequisites) + len(r.recipe))) {
			return true
		}
		maybe := maybe || r.isConditional || len(rules) > 1
		missing := m.missing
		var needed []string
		for _, prerequisite := range r.prerequisites {
			needed = append(needed, strings.Replace(prerequisite, "%", cmp.Or(stem, unknownText), 1))
			m.followTarget(needed[len(needed)-1], maybe)
		}
		if stem != "" && m.missing != missing { // a pattern rule applies only if its prerequisites can be made
			m.missing = missing
			continue
		}
		m.variables["@"], m.variables["*"] = target, cmp.Or(stem, unknownText)
		if m.variables["<"] = unknownText; stem == "" && len(r.prerequisites) > 0 {
			m.variables["<"] = r.prerequisites[0]
		}
		m.candidates["<"], m.candidates["^"] = needed, needed
		for _, line := range r.recipe {
			m.recipeLine(line, maybe)
		}
		hasRecipe = hasRecipe || len(r.recipe) > 1 || r.recipe[0] != ""
	}
	return hasRecipe
}

// followLine follows an expanded line as shell code. make inserts values as code, so an unknown value could be any command.
func (m *makefile) followLine(line string, maybe bool) {
	line = strings.TrimLeft(line, "@+- \t")
	if strings.HasPrefix(line, unknownText) {
		m.MarkSkipped("its Makefile has a command that is known only at run time")
	} else if strings.Contains(line, unknownText) {
		m.MarkUnpinned("a part of a command in its Makefile is known only at run time")
	}
	call := m.call.With(shell.Literal("sh"))
	call.Maybe, call.IsVariant = call.Maybe || maybe, call.IsVariant || m.turn > 0
	m.followScript(&Script{Text: strings.TrimSpace(line)}, m.shell, call)
}
