package pin

import (
	"cmp"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
)

// unknownText stands in a Makefile's text for what only make would work out. To a shell it is a value that is not known.
const unknownText = "${_}"

var (
	makeOption = regexp.MustCompile(`^(-[skBiwrRO]*([Cfj].*)?|--(directory|file|makefile|jobs|silent|quiet|keep-going|always-make` +
		`|no-builtin-rules|no-print-directory|warn-undefined-variables|output-sync)(=.*)?|\d+)$`)
	makefileOption = regexp.MustCompile(`^(-[skBiwrR]*f|--(make)?file(=|$))`)
	makeValued     = regexp.MustCompile(`^(-[skBiwrR]*[Cf]|--directory|--(make)?file)$`)

	// A rule has its targets, its prerequisites, and its recipe with the comments and empty lines in it.
	makeRule = regexp.MustCompile(`(?m)^ *([^\s#=:][^#=:\n]*)::?([^=;#\n]*)((?:[#;].*)?\n(?:\t.*\n| *(?:#.*)?\n)*)`)
	// A definition has its targets and keywords, if any, its name, its operator and its value.
	makeDefinition = regexp.MustCompile(`(?m)^((?:[^#=:\n]+:)?[ \t]*(?:\w+ +)*)([^\s#:=?+!]+)[ \t]*(:{0,3}=|[?+!]=)[ \t]*(.*)`)
	makeExport     = regexp.MustCompile(`(?m)^[ \t]*export\b([\w \t]*)(?:$|[:?+!]*=)`)
	makeInclude    = regexp.MustCompile(`(?m)^ *[-s]?include[ \t][^#\n]*`)
	makeCondition  = regexp.MustCompile(`(?m)^ *(?:ifn?eq|ifn?def|else|endif)\b.*`)
	makeBlock      = regexp.MustCompile(`(?ms)^ *define\s+([^\s:=]+).*?^\s*endef`)
	makeComment    = regexp.MustCompile(`(?m)(^|[^\\])#.*`)
	onlyDirectives = regexp.MustCompile(`^(?:\s|(?:export|[-s]?include)\b[^$\n]*\n)*$`)
	ordinaryTarget = regexp.MustCompile(`(?:^|\s)([^\s.%][^\s%]*|\.[^\s%]*/[^\s%]*)(?:\s|$)`)
	lineJoiner     = strings.NewReplacer("\\\\\n", "\n", "\\\r\n", " ", "\\\n", " ", "\r\n", "\n")
	// makeReference matches $$, $x, or $(…) with brackets up to two deep within it.
	makeReference = regexp.MustCompile(`\$(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\{[^{}]*\}|.)`)
	// makeOther matches what lets make run more than the rules say.
	makeOther = regexp.MustCompile(`\$[({](eval|guile)\s|(?m)^\s*(vpath|VPATH|load +[^:\s]|unexport|undefine|\w+\s+define\s` +
		`|\.SHELLFLAGS *:?=.*\.|\.\w+\.\w+ *:|(export +)?MAKEFLAGS.*(-e|--e|=.*=)|[^\s#:=]*\$[^\s:=]* *[:?+!]?=` +
		`|\.(SECONDEXPANSION|ONESHELL|RECIPEPREFIX|EXPORT_ALL|DEFAULT\b|EXTRA_PREREQS))`)
	makeShell = regexp.MustCompile(`^(?:(?:/usr)?/bin/(?:env )?)?(sh|bash|dash|zsh)(?: [-\w]+)*$`)
)

// A makefile is the text of one run of make. No condition, function or pattern in it is worked out.
type makefile struct {
	*follower
	call shell.Call
	// values holds what is assigned to each variable, and turns bounds their number. One with several is not known.
	values map[string][]string
	turns  int
	// given are the variables of the command line.
	given, files []string
	// rules are matches of makeRule.
	rules    [][]string
	followed map[string]bool
}

// make pins the Makefile, and reads the recipes of the goals and of what they need.
func (f *follower) make(call shell.Call) {
	m := &makefile{follower: f, call: moved(call, call.Args), turns: 1, followed: map[string]bool{}}
	m.values = map[string][]string{"MAKE": {"make"}, "CURDIR": {cmp.Or(m.call.Dir, unknownText)}}
	var goals []string
	for i, arg := range call.Args[1:] {
		switch name, value, isSetting := strings.Cut(arg.Text, "="); {
		case arg.Text == "--version":
			return
		case makeValued.MatchString(call.Args[i].Text), makeOption.MatchString(arg.Text):
		case assignment.MatchString(arg.Text) && !arg.Splits && name != "SHELL":
			m.call.Env, m.given = m.call.Env.With(name, shell.Word{Text: value, Fixed: arg.Fixed}), append(m.given, name)
		case !arg.Fixed, isSetting, strings.HasPrefix(name, "-"):
			f.Computed("keygrant cannot follow the argument " + arg.Text + " of make")
			m.call.Maybe = true
		default:
			goals = append(goals, name)
		}
	}
	if f.windows || call.Env.Setting("MAKEFILES").Text != "" || makeOther.MatchString("MAKEFLAGS "+call.Env.Setting("MAKEFLAGS").Text) {
		f.Doubt("the settings of make can change what runs")
	}
	files := optionValues(call.Args, makefileOption)
	if files == nil {
		files = shell.Words(defaultMakefile(m.call.Dir))
	}
	text := ""
	for _, file := range files {
		text += m.read(file.Text, f.locate(m.call, file))
	}
	m.export(text)
	m.rules = makeRule.FindAllStringSubmatch(text, -1)
	for _, rule := range m.rules {
		rule[1] = strings.ReplaceAll(m.names(rule[1]), unknownText, "%") // a target that is not known could be any
	}
	if goals == nil {
		goals = strings.Fields(m.defaultGoal(text))
	}
	for _, goal := range goals {
		m.follow(goal, len(goals) > 1 || strings.Contains(text, "#endif"))
	}
	for _, name := range m.files { // make brings its own files up to date too
		for _, rule := range m.rulesFor(name) {
			if m.follow(name, true); !strings.Contains(rule[1], "%") {
				f.GiveUp("its Makefile makes a part of itself")
			}
		}
	}
}

// defaultMakefile goes by the directory's listing, since on a Mac each spelling would open the file.
func defaultMakefile(dir string) string {
	entries, _ := os.ReadDir(dir) // locate reports what is wrong
	for _, entry := range entries {
		if among(entry.Name(), "GNUmakefile makefile") { // they are sorted in the order that make tries them
			return entry.Name()
		}
	}
	return "Makefile"
}

func (m *makefile) defaultGoal(text string) string {
	if m.values[".DEFAULT_GOAL"] != nil {
		return cmp.Or(m.expand("$(.DEFAULT_GOAL)", 0), unknownText)
	}
	for _, rule := range m.rules {
		if match := ordinaryTarget.FindStringSubmatch(rule[1]); match != nil {
			if before, _, _ := strings.Cut(text, rule[0]); strings.Count(before, "#if") > strings.Count(before, "#endif") {
				return unknownText
			}
			return match[1]
		}
	}
	return ""
}

// read pins a file and takes its variables. It returns its text, with conditions as comments and with what it includes in place.
func (m *makefile) read(name, file string) string {
	if name = path.Clean(name); slices.Contains(m.files, name) {
		return ""
	}
	if m.files = append(m.files, name); !m.Spend(len(m.files)) || !isFile(file) {
		return ""
	}
	written := lineJoiner.Replace(m.textOf(m.addFile(m.call, file)) + "\n")
	if other := makeOther.FindString(written); other != "" {
		m.GiveUp("its Makefile uses " + strings.TrimSpace(other))
	}
	text := makeBlock.ReplaceAllString(written, "$1 = $"+unknownText)
	text = makeCondition.ReplaceAllStringFunc(text, func(line string) string { return "#" + strings.TrimSpace(line) })
	certain, conditional, _ := strings.Cut(text, "\n#if")
	m.define(certain, strings.HasPrefix(text, "#if"))
	m.define("#"+conditional, true)
	m.expand(withoutRecipes(written), 0) // for $(shell …)
	rest := makeDefinition.ReplaceAllString(withoutRecipes(makeRule.ReplaceAllString(text, "")), "")
	if text != written || !onlyDirectives.MatchString(rest) {
		m.Doubt("its Makefile has more than rules and variables")
	}
	return makeInclude.ReplaceAllStringFunc(text, func(line string) (included string) {
		for _, name := range strings.Fields(m.expand(line, 0))[1:] {
			if strings.ContainsAny(name, "$*?[") {
				m.GiveUp("its Makefile works out what to include")
				m.basis.UnknownLoads = append(m.basis.UnknownLoads, name)
			}
			included += m.read(name, shell.Resolve(m.call.Dir, name))
		}
		return included
	})
}

func withoutRecipes(text string) string {
	return makeComment.ReplaceAllString(makeRule.ReplaceAllString(text, "$1:$2\n"), "$1")
}

func (m *makefile) define(text string, isConditional bool) {
	for _, match := range makeDefinition.FindAllStringSubmatch(withoutRecipes(text), -1) {
		keywords, name, operator, value := match[1], match[2], match[3], match[4]
		earlier := m.values[name]
		switch {
		case operator == "!=":
			value = "$(shell " + value + ")"
		case slices.Contains(m.given, name) && !strings.Contains(keywords, "override"),
			operator == "?=" && m.call.Env.Setting(name).Text != "":
			continue
		case operator == "+=" && earlier != nil && m.Spend(len(earlier[len(earlier)-1])):
			value = earlier[len(earlier)-1] + " " + value
		}
		m.values[name] = append(earlier, value)
		// An outer make hands down its command line, which wins.
		mayDiffer := isConditional || m.call.Env.IsChanged(name) || strings.Contains(keywords, ":")
		dependsOnOrder := operator == "+=" || operator[0] == ':' && strings.Contains(value, "$")
		if mayDiffer || dependsOnOrder {
			m.values[name] = append(m.values[name], value)
		}
		m.turns = max(m.turns, len(m.values[name]))
	}
}

// export gives the recipes the variables that they get from the Makefile.
func (m *makefile) export(text string) {
	exported := map[string]bool{}
	for _, match := range makeExport.FindAllStringSubmatch(withoutRecipes(text), -1) {
		for name := range strings.SplitSeq(strings.TrimSpace(match[1]), " ") {
			exported[name] = true // "" stands for all
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.values)) {
		value := m.expand("$("+name+")", 0)
		isExported := exported[name] || exported[""] || m.call.Env.Setting(name).Text != ""
		if m.Spend(len(m.values)/16) && isExported {
			m.call.Env = m.call.Env.With(name, shell.Word{Text: value, Fixed: !strings.Contains(value, "$")})
		}
	}
}

// expand puts in the variables that are assigned once, and reads the commands of $(shell …). All else is unknownText.
// From turn 1 on it gives an example instead, with that turn's value of each variable.
func (m *makefile) expand(text string, turn int) string {
	return makeReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[1:]
		if len(name) > 2 {
			name = name[1 : len(name)-1]
		}
		function, arguments, _ := strings.Cut(name, " ")
		switch values, outer := m.values[name], m.call.Env.Setting(name); {
		case name == "$":
			return "$"
		case !m.Spend(100 + len(name) + len(text)/16), name == "_":
		case values != nil:
			m.values[name] = []string{unknownText} // for one that refers to itself
			defer func() { m.values[name] = values }()
			if value := m.expand(values[turn%len(values)], turn); turn > 0 || len(values) == 1 {
				return value
			}
		case outer.Text == "" && assignment.MatchString(name+"="):
			return "${" + name + "}"
		case outer.Text != "": // a secret stays a name
			if !m.call.Env.IsBuilt(outer) && strings.Count(outer.Text, "$") == len(outer.Vars()) {
				return outer.Text
			}
		case function == "shell":
			if turn == 0 {
				m.doubtOrder(arguments)
				m.run(arguments, true)
			}
		case among(function, "info warning error"):
			m.expand(arguments, turn)
			return ""
		case turn > 0 && among(function, "if or and strip"):
			return strings.ReplaceAll(m.expand(arguments, turn), ",", " ")
		case turn > 0 && function == "call":
			m.GiveUp("its Makefile calls a function of its own")
		default:
			m.expand(name, turn)
		}
		return unknownText
	})
}

// doubtOrder is for text that make expands as it reads, when a variable need not have its value yet.
func (m *makefile) doubtOrder(text string) {
	if strings.Contains(text, "$") {
		m.Doubt("its Makefile has a variable in a rule's first line or in $(shell)")
	}
}

// names returns every target or prerequisite that a text may stand for.
func (m *makefile) names(text string) string {
	if m.doubtOrder(text); !strings.Contains(text, "$") {
		return text
	}
	m.call.Maybe = true
	var all []string
	for turn := 1; turn <= m.turns && m.Spend(len(text)); turn++ {
		all = append(all, strings.Fields(m.expand(text, turn))...)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), " ")
}

// rulesFor returns the rules that name a target. If none has a recipe, each pattern that fits may give it one.
func (m *makefile) rulesFor(target string) (rules [][]string) {
	var patterns [][]string
	for _, rule := range m.rules {
		for name := range strings.FieldsSeq(rule[1]) {
			prefix, suffix, isPattern := strings.Cut(name, "%")
			if m.Spend(1) && path.Clean(name) == target {
				rules = append(rules, rule)
			} else if isPattern && strings.Contains(target, prefix) && strings.HasSuffix(target, suffix) {
				patterns = append(patterns, rule)
			}
		}
	}
	if slices.ContainsFunc(rules, func(rule []string) bool { return strings.Contains(rule[3], "\n\t") }) {
		return rules
	}
	return append(rules, patterns...)
}

// follow reads the recipes of a target and of all that it needs.
func (m *makefile) follow(target string, maybe bool) {
	if target = path.Clean(target); m.followed[target] || !m.Spend(100+len(target)) {
		return
	}
	m.followed[target] = true
	rules, exists := m.rulesFor(target), shell.Resolve(m.call.Dir, target) != ""
	if strings.ContainsAny(target, "$*?[%") {
		m.GiveUp("its Makefile works out a target as it runs")
		return
	}
	if rules == nil && !exists {
		m.miss("the target " + target)
	}
	for _, rule := range rules {
		if !m.Spend(len(rule[0])) {
			return
		}
		maybe := maybe || exists || len(rules) > 1
		if strings.Contains(rule[1], "%") {
			maybe = true
			if m.Doubt("its Makefile has a pattern that fits " + target); strings.Contains(rule[3], "$*") {
				m.GiveUp("its Makefile works out the recipe for " + target)
			}
		}
		needs := strings.Fields(strings.NewReplacer("|", " ", ":", " ").Replace(m.names(rule[2])))
		for _, need := range needs {
			m.follow(need, maybe)
		}
		m.values["@"], m.values["^"] = []string{target}, []string{unknownText, strings.Join(needs, " ")}
		m.values["<"] = []string{unknownText, append(needs, "")[0]}
		for line := range strings.Lines(rule[3]) {
			if line[0] == '\t' || line[0] == ';' {
				m.run(line[1:], maybe)
			}
		}
	}
}

// run reads a line of a recipe. make pastes values into it as shell code, so one that is not known could be any command.
// Such a line earns no grant, and its examples are read too, for their warnings.
func (m *makefile) run(line string, maybe bool) {
	language := "sh"
	if names := m.values["SHELL"]; len(names) == 1 && makeShell.MatchString(names[0]) {
		language = makeShell.FindStringSubmatch(names[0])[1]
	} else if names != nil {
		m.Doubt("its Makefile has a shell of its own")
	}
	call := m.call.With(shell.Literal("sh"))
	call.Maybe = call.Maybe || maybe
	for turn := 0; turn <= m.turns && m.Spend(len(line)); turn++ {
		text := strings.TrimLeft(m.expand(line, turn), "@+- \t")
		m.inside(&Script{Text: strings.TrimSpace(text)}, language, call)
		if turn == 0 && !strings.Contains(text, unknownText) {
			return
		}
		m.Doubt("its Makefile works out a part of a command as it runs")
		if turn > 0 && strings.HasPrefix(text, unknownText) {
			m.GiveUp("its Makefile works out a command as it runs")
		}
		call.Maybe, call.IsExample = true, true
	}
}
