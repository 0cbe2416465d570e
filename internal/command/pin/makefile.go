package pin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

// A makefile is read as one run of make reads it, with that run's variables.
type makefile struct {
	*follower
	call shell.Call
	// problem is the first thing that was not understood.
	problem string

	files      []string
	variables  makeVariables
	exportAll  bool
	unexported []string
	handDown   map[string]shell.Word
	targets    map[string][]*rule
	patterns   []*rule
	specific   []specificVariable
	phony      map[string]bool

	// conditions holds the conditionals around the line, and current the rules that a recipe line would join.
	conditions []condition
	current    []*rule
	// nesting counts included files and variables within each other.
	nesting         int
	building, built map[string]bool
}

type rule struct {
	target, stem          string
	prerequisites, recipe []string
	// normal counts the prerequisites before the order-only ones.
	normal int
	maybe  bool
	// from holds the pattern that the rule was made from.
	from []*rule
}

type specificVariable struct {
	target string
	assignment
}

// A condition says whether its current branch may be read and may be passed over, and whether a later one may be read.
type condition struct{ mayRead, maySkip, mayGoOn, mayHaveRead bool }

func (m *makefile) fail(problem string) { m.problem = cmp.Or(m.problem, problem) }

func (m *makefile) skipping() bool {
	return slices.ContainsFunc(m.conditions, func(c condition) bool { return !c.mayRead })
}

func (m *makefile) undecided() bool {
	return slices.ContainsFunc(m.conditions, func(c condition) bool { return c.maySkip })
}

var (
	// logicalLine is a line with those that a backslash joins to it.
	logicalLine  = regexp.MustCompile(`(?s)(?:\\.?|[^\\\n])*`)
	continuation = regexp.MustCompile(`(\s*\\\n\s*)+`)
	modifiers    = regexp.MustCompile(`^((?:export|override)\s+)*`)
	suffixRule   = regexp.MustCompile(`^(\.[a-zA-Z][a-z]*)(\.[a-z]+)?$`)
)

func (m *makefile) include(file shell.Word) {
	const maxIncludes = 8
	call := m.call
	call.Maybe = call.Maybe || m.undecided()
	text, ok := m.textOf(call, m.locate(call, file))
	m.files = append(m.files, file.Text)
	if !ok || m.nesting == maxIncludes || strings.Contains(text, unknown) || !m.reader.Spend(len(text)) {
		m.fail("a Makefile cannot be read")
		return
	}
	m.nesting++
	defer func() { m.nesting-- }()
	lines := logicalLine.FindAllString(strings.ReplaceAll(text, "\r\n", "\n")+"\n", -1)
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "\n\t", "\n")
	}
	m.current = nil
	for len(lines) > 0 && m.problem == "" && m.reader.Spend(10+len(m.conditions)+len(m.current)) {
		lines = m.statement(lines[0], lines[1:])
	}
	m.current = nil
}

// statement reads a line, and returns the lines that are left.
func (m *makefile) statement(raw string, rest []string) []string {
	if strings.HasPrefix(raw, "\t") && m.current != nil {
		for _, r := range m.current {
			if !m.skipping() {
				r.recipe = append(r.recipe, raw[1:])
				r.maybe = r.maybe || m.undecided()
			}
		}
		return rest
	}
	line := continuation.ReplaceAllString(raw, " ")
	if at := indexOutside(line, "#"); at >= 0 {
		line = line[:at]
	}
	line = strings.TrimLeft(line, " \t")
	word, argument := firstWord(line)
	set, assigns := parseAssignment(line)
	switch definer, name := firstWord(line[len(modifiers.FindString(line)):]); {
	case word == "":
	case !assigns && among(word, "ifeq ifneq ifdef ifndef else endif"):
		m.conditional(word, argument)
	case definer == "define":
		end := slices.IndexFunc(rest, func(line string) bool { return strings.TrimSpace(line) == "endef" })
		if end < 0 || strings.Contains(strings.Join(rest[:end], "\n"), "define ") || definer != word || strings.ContainsAny(name, ":+?!") {
			m.fail("it has a define that is not plain")
		} else if !m.skipping() {
			m.assign(assignment{name: strings.Trim(name, " ="), operator: "=", value: strings.Join(rest[:end], "\n"), maybe: m.undecided()}, m.variables)
		}
		m.current = nil
		return rest[end+1:]
	case m.skipping():
	case assigns:
		m.current, set.maybe = nil, m.undecided()
		m.assign(set, m.variables)
	case word == "export":
		m.current, m.exportAll = nil, m.exportAll || argument == ""
		for _, name := range m.words(argument, m.variables) {
			v, _ := m.lookUp(name, m.variables)
			v.export = true
			m.variables[name] = v
			if m.undecided() || strings.Contains(name, unknown) {
				m.variables[name] = makeVariable{text: unknown, export: true}
			}
		}
		if argument == "" && m.undecided() {
			m.fail("it may export every variable")
		}
	case word == "unexport" && argument != "" && !strings.Contains(argument, "$"):
		m.current = nil
		m.unexported = append(m.unexported, strings.Fields(argument)...)
	case among(word, "include -include sinclude"):
		for _, name := range m.words(argument, m.variables) {
			if isPlain := !strings.ContainsAny(name, "*?[~"+unknown); word != "include" && isPlain && shell.Resolve(m.call.Dir, name) == "" {
				m.files = append(m.files, name)
			} else {
				m.include(shell.Word{Text: name, Fixed: isPlain})
			}
		}
	default:
		m.rule(raw, line)
	}
	return rest
}

func firstWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if at := strings.IndexAny(line, " \t"); at >= 0 {
		return line[:at], strings.TrimSpace(line[at:])
	}
	return line, ""
}

func (m *makefile) conditional(word, argument string) {
	last := len(m.conditions) - 1
	outer := condition{mayGoOn: !m.skipping()}
	if word == "else" || word == "endif" {
		if last < 0 {
			m.fail("its conditionals do not match")
			return
		}
		outer, m.conditions = m.conditions[last], m.conditions[:last]
		if word == "endif" {
			return
		}
		word, argument = firstWord(argument)
	}
	holds, known := true, true
	if outer.mayGoOn && word != "" {
		holds, known = m.test(word, argument)
	}
	mayRead := outer.mayGoOn && (holds || !known)
	m.conditions = append(m.conditions, condition{
		mayRead: mayRead, maySkip: !known || outer.mayHaveRead, mayGoOn: outer.mayGoOn && (!holds || !known), mayHaveRead: outer.mayHaveRead || mayRead,
	})
}

func (m *makefile) test(word, argument string) (holds, known bool) {
	if among(word, "ifdef ifndef") {
		name := m.expand(argument, m.variables)
		v, _ := m.lookUp(name, m.variables)
		return v.text != "" == (word == "ifdef"), !strings.Contains(name+v.text, unknown)
	}
	comma := indexOutside(strings.TrimPrefix(argument, "("), ",") + 1
	if comma == 0 || argument[0] != '(' || !strings.HasSuffix(argument, ")") {
		m.expand(argument, m.variables)
		return false, false
	}
	a := m.expand(strings.TrimRight(argument[1:comma], " \t"), m.variables)
	b := m.expand(strings.TrimLeft(argument[comma+1:len(argument)-1], " \t"), m.variables)
	return a == b == (word == "ifeq"), !strings.Contains(a+b, unknown)
}

func (m *makefile) rule(raw, line string) {
	colon := indexOutside(line, ":")
	m.current = nil
	if colon < 0 {
		if strings.TrimSpace(m.expand(line, m.variables)) != "" {
			m.fail("it has a line that is neither a rule nor a variable")
		}
		return
	}
	targets := m.words(line[:colon], m.variables)
	right := strings.TrimPrefix(line[colon+1:], ":")
	if strings.ContainsAny(strings.Join(targets, ""), unknown+`*?[\(:=&~`) {
		m.fail("a rule's target is worked out as it runs")
	}
	if set, assigns := parseAssignment(strings.TrimSpace(right)); assigns {
		for _, target := range targets {
			set.maybe = m.undecided()
			if set.operator == ":=" { // it is expanded as it is read
				set.operator, set.value = "=", strings.ReplaceAll(m.expand(set.value, m.variables), "$", "$$")
			}
			m.specific = append(m.specific, specificVariable{target, set})
		}
		return
	}
	var recipe []string
	if at := indexOutside(right, ";"); at >= 0 {
		right, recipe = right[:at], []string{raw[indexOutside(raw, ";")+1:]}
	}
	normal, orderOnly, _ := strings.Cut(m.expand(right, m.variables), "|")
	prerequisites := names(normal + " " + orderOnly)
	if strings.ContainsAny(normal+orderOnly, `*?[\(:=;~`) {
		prerequisites = []string{unknown}
	}
	if !m.reader.Spend(len(targets) * (1 + len(normal) + len(orderOnly))) {
		m.fail("it has too many rules")
		return
	}
	m.current = []*rule{}
	for _, target := range targets {
		r := &rule{target: target, prerequisites: prerequisites, normal: len(names(normal)), recipe: slices.Clip(recipe), maybe: m.undecided()}
		if suffixes := suffixRule.FindStringSubmatch(target); suffixes != nil && len(prerequisites) == 0 {
			implicit := &rule{target: "%" + suffixes[2], prerequisites: []string{"%" + suffixes[1]}, recipe: r.recipe}
			if suffixes[2] != "" || among(suffixes[1], builtinSources) {
				m.current = append(m.current, implicit)
				m.patterns = append(m.patterns, implicit)
			}
		}
		m.current = append(m.current, r)
		if strings.Contains(target, "%") {
			m.patterns = append(m.patterns, r)
			continue
		}
		m.targets[target] = append(m.targets[target], r)
		m.special(r)
	}
}

// special notes the default goal, and the targets that are settings.
func (m *makefile) special(r *rule) {
	switch {
	case r.target == ".PHONY" && !r.maybe:
		for _, name := range r.prerequisites {
			m.phony[name] = true
		}
	case r.target == ".EXPORT_ALL_VARIABLES":
		m.exportAll = true
	case m.variables[".DEFAULT_GOAL"].text == "" && (r.target[0] != '.' || strings.Contains(r.target, "/")):
		m.assign(assignment{name: ".DEFAULT_GOAL", operator: "=", value: r.target, maybe: r.maybe}, m.variables)
	}
}

func (m *makefile) words(text string, scope makeVariables) []string {
	return names(m.expand(text, scope))
}

// names splits a list of targets, to which a leading ./ makes no difference.
func names(text string) []string {
	list := strings.Fields(text)
	for i := range list {
		list[i] = cmp.Or(strings.TrimPrefix(list[i], "./"), ".")
	}
	return list
}
