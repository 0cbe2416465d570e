package shell

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/internal/lazy"
)

const psString = `@'\r?\n.*?(?:\n'@|\z)|@"\r?\n.*?(?:\n"@|\z)|'[^']*'|"(?:` + "`.|[^\"`])*\"|`[^\r\n]"

var (
	// psHarmless lists the commands that write no file, and run no code except the blocks that they are given.
	psHarmless = strings.Fields(`where-object where ? select-object select sort-object sort group-object group format-table ft
		format-list fl write-error write-warning write-verbose out-null out-string out-host get-content gc cat type
		get-childitem gci ls dir get-item gi get-date get-location pwd get-command get-process get-member get-filehash
		test-path join-path split-path resolve-path select-string sls measure-object measure convertto-json convertfrom-json
		convertto-csv convertfrom-csv import-csv convertto-securestring start-sleep sleep set-strictmode remove-item rm del ri
		rmdir`)
	psWriters = strings.Fields(`set-content sc add-content ac out-file tee-object tee export-csv epcsv copy-item cp copy cpi
		move-item mv move mi rename-item ren rni new-item ni mkdir md`)
	// psKeywords begin a branch or a loop, or leave one.
	psKeywords = strings.Fields("if elseif else try catch finally foreach while do until param exit break continue return throw")
	// psMethods lists the harmless methods, which work on text and dates.
	psMethods = strings.Fields(`trim trimstart trimend substring split tolower toupper tostring contains startswith endswith
		indexof padleft padright join tobase64string frombase64string getbytes getstring escapedatastring isnullorempty
		isnullorwhitespace getenvironmentvariable adddays addhours addminutes touniversaltime round newguid containskey`)
)

var (
	// psToken matches the next token. A variable and the = after it are one token.
	psToken = lazy.Regexp(`(?s)^(?:[ \t]|` + "`\r?\n" + `|<#.*?(?:#>|\z)|#[^\r\n]*)*(?:(&&|\|\||[;|)}\r\n]|\z)|([@$]?[({])` +
		`|(&|[\d*]?>>?&?|(?:\[\w+\])?\$[\w:]+[ \t]*\+?=|(?:` + psString + `|\$\{[\w:]+\}|` + "[^\\s'\"`;|&(){}>])+))")
	psPart     = lazy.Regexp(`(?s)` + psString + "|[^'\"`]+")
	psVariable = lazy.Regexp("`.|" + `\$\([^()'"]*\)|\$\(|\$\{?(?i:env:)?\w+\}?`)
	psValue    = lazy.Regexp(`^(?:[$'"\[@({!,-]|\d+$|\d+[.,])`)
	psMethod   = lazy.Regexp(`(?:\.|::)(\$?\w+|['"])\(`)
	// psUnsupported matches the commands that may run anything.
	// A cmdlet is recognized by its verb, so that docker-compose still counts as a program.
	psUnsupported = lazy.Regexp(`^(?:.*[\\/])?(?:add|clear|compress|connect|convert\w*|copy|debug|disable|enable|enter|expand|export` +
		`|foreach|format|get|import|install|invoke|measure|move|new|out|publish|receive|register|remove|rename|restart|resume|save|send` +
		`|set|show|start|stop|test|trace|uninstall|unregister|update|use|wait|write)-[a-z]+$|^(?:[a-z]:|%|function|filter|class|enum` +
		`|switch|for|trap|using|begin|process|end|clean|dynamicparam|data|workflow|configuration|iex|icm|ii|saps|start|sajb|sal|nal|ipal` +
		`|ipmo|nmo|set|sv|nv|si|sp|ndr|mount|r|ihy|trcm|sbp|etsn|cd\W+)$`)
	// psAmbiguous matches syntax that this reader could misread: quotes outside ASCII, the stop-parsing
	// token, a . with no space before its script, the drives of variables and functions, and assignments to a
	// property or to a variable that changes what runs.
	psAmbiguous = lazy.Regexp(`(?i)[\x{2018}-\x{201e}]|--%|(?:^|[\s;({|])\.['"]|` +
		`(?:^|[^${\w])(?:env|environment|function|alias|variable):` +
		`|\$(?:\w+[.\[][\w.\[\]'"]*|\{.*\}|ps\w+|(?:function|alias|global|script):\w+)\s*\+?=`)
)

// PowerShell reads text as call.Shell would. call.Args[0] is the script's file, or "" for a command line.
func (r *Reader) PowerShell(text string, call Call) {
	s := &windowsWalker{walker: r.newWalker(call.Shell, call), token: psToken()}
	s.unquote, s.command = s.psUnquote, s.psCommand
	// Windows PowerShell reads a file in the system's code page, where a byte of UTF-8 can be a quote.
	mayBeMisread := call.Shell == "powershell" && call.Args[0].Text != "" && utf8.RuneCountInString(text) != len(text)
	if mayBeMisread || psAmbiguous().MatchString(text) {
		s.MarkUnpinned("it uses a PowerShell feature that keygrant cannot check")
	}
	for _, method := range psMethod().FindAllStringSubmatch(text, -1) {
		if !slices.Contains(psMethods, strings.ToLower(method[1])) {
			s.MarkUnpinned("it calls the method " + method[1])
		}
	}
	s.script(text)
}

// Unassigned returns the PowerShell variables that a command reads but never sets, in upper case.
func (r *Summary) Unassigned() (names []string) {
	assigned := map[string]bool{}
	for _, a := range r.Assignments {
		assigned[a.Name] = true
	}
	for _, name := range (Word{Text: strings.Join(r.Texts, " ")}).Vars() {
		if own, isOwn := strings.CutPrefix(name, "$"); isOwn && !assigned[name] {
			names = append(names, own)
		}
	}
	return names
}

func (s *windowsWalker) psUnquote(token string) string {
	if token[0] == '@' && !strings.ContainsAny(token, `'"`) { // splatting, as in @args
		return Unknown.Text
	}
	return psPart().ReplaceAllStringFunc(token, func(part string) string {
		if part[0] == '\'' || strings.HasPrefix(part, "@'") {
			return strings.Trim(part, "'")
		}
		return psVariable().ReplaceAllStringFunc(strings.Trim(part, `"`), s.psExpand)
	})
}

// psExpand returns ${NAME} for an environment variable, and ${$NAME} for a PowerShell variable.
// It also reads the commands inside $(…).
func (s *windowsWalker) psExpand(part string) string {
	name, isEnv := strings.CutPrefix(strings.ToUpper(strings.Trim(part, "${}")), "ENV:")
	switch {
	case part[0] == '`':
		return part[1:]
	case part == "$(":
		s.MarkSkipped("it has a command inside quotes that is too complex to analyze")
	case part[1] == '(':
		_, values := s.list(part[2:], 1)
		return "${…}" + values
	case isEnv:
		return "${" + name + "}"
	case name == "PSSCRIPTROOT" && s.at.Args[0].Text != "":
		return filepath.Dir(s.at.Args[0].Text)
	}
	return "${$" + name + "}"
}

// psCommand handles one command of PowerShell.
func (s *windowsWalker) psCommand(tokens []string, args []Word) []Word {
	first, name, rest := tokens[0], strings.ToLower(args[0].Text), args[1:]
	switch {
	case !s.Spend(len(args)):
	case strings.HasSuffix(first, "=") && len(args[0].Vars()) == 1:
		s.psAssign(args[0].Vars()[0], tokens, rest)
		return Words("assign")
	case len(rest) > 1 && rest[0].Text == "=": // an entry of a hash table
		return s.psCommand(tokens[2:], rest[1:])
	case OneOf(first, "&", ".") && len(rest) > 0: // the next word is a command even within quotes
		tokens[1] = "name"
		return s.psCommand(tokens[1:], rest)
	case strings.HasSuffix(name, "::tobase64string"):
		return append(Words("tobase64string"), rest...)
	case psValue().MatchString(first), OneOf(name, "echo", "write", "write-output", "write-host"),
		strings.Contains(name, "=") && len(rest) == 0:
		return append(Words("echo"), args...)
	case slices.Contains(rest, Literal("&")):
		s.unsupported(Words("&"))
	case OneOf(name, "cd", "sl", "chdir", "set-location", "pushd", "push-location"):
		s.changeDir("cd", rest)
	case OneOf(name, "popd", "pop-location"):
		s.changeDir("popd", rest)
	case slices.Contains(psKeywords, name):
		s.mayHaveEnded = true
		if OneOf(name, "return", "throw") && len(rest) > 0 {
			return s.psCommand(tokens[1:], rest)
		}
	case slices.Contains(psHarmless, name),
		OneOf(name, "%", "foreach-object") && len(rest) == 1 && strings.HasPrefix(rest[0].Text, "${…}{"):
		return append(Words("cat"), rest...)
	case slices.Contains(psWriters, name):
		s.mayWriteTo(rest)
		return append(Words("tee"), rest...)
	case OneOf(name, "irm", "iwr", "invoke-restmethod", "invoke-webrequest"):
		if strings.Contains(strings.ToLower(JoinWords(rest).Text), " -outf") {
			s.mayWriteTo(rest)
		}
		s.Calls = append(s.Calls, s.calls(append(Words("invoke-webrequest"), rest...))...)
	case psUnsupported().MatchString(name):
		s.unsupported(args)
	default:
		s.start(args)
	}
	return args
}

// psAssign handles the right side of an assignment, which is a value or a command.
func (s *windowsWalker) psAssign(name string, tokens []string, words []Word) {
	value := Unknown
	if len(words) > 0 && s.psCommand(tokens[1:], words)[0].Text == "echo" {
		value = JoinWords(words)
	}
	if value.Fixed = value.Fixed && len(words) == 1 && !strings.Contains(tokens[0], "+"); strings.HasPrefix(name, "$") {
		s.Assignments = append(s.Assignments, Assignment{name, value})
	} else {
		s.export(name, value)
	}
}
