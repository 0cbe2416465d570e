package shell

import (
	"regexp"
	"slices"
	"strings"
)

var (
	psSpace      = regexp.MustCompile("^(?:[ \t]+|`\n|(?s:<#.*?#>)|#[^\n]*)*")
	psAssignment = regexp.MustCompile(`^(?:\[[\w.\[\]]+\]\s*)?\$([\w:]+|\{[\w:]+\})((?:\[[\w'" -]+\])*)[ \t]*([-+]?)=`)
	psSetting    = regexp.MustCompile(`(?i)^\[(system\.)?(console\]::outputencoding|net\.servicepointmanager\]::securityprotocol)\s*=`)
	psKey        = regexp.MustCompile(`^(?:[\w-]+|'[^'\n]*'|"[^"$\n` + "`" + `]*")[ \t]*=`)
	psKeyword    = regexp.MustCompile(`(?i)^(if|elseif|else|try|catch|finally|foreach|while|do|until|param|return|exit|throw|break|continue)(?:[\s({;}]|$)`)
	psLoopHead   = regexp.MustCompile(`(?i)^\(\s*\$(\w+)\s+in\s`)
	psRedirect   = regexp.MustCompile(`^[\d*]?>(?:&\d|>)?`)
	psDot        = regexp.MustCompile("^\\.(?:[ \t'\"$({]|`\n)")
	psExpression = regexp.MustCompile(`^(?:[$'"(@\[{!+,-]|\d+(?:[\s.,;)}|*+]|$))`)
	// psUnread matches what changes how the rest is parsed: other quotes, dashes and spaces, and directives.
	psUnread = regexp.MustCompile(`(?i)[\x{2013}-\x{2015}\x{2018}-\x{201e}\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\v\f\x00]|--%|#requires\s.*-m`)
)

// A powerShell reads a script as it parses it. It knows commands, pipelines, plain
// expressions, conditions and loops. Anything else leaves the Reading open.
type powerShell struct {
	place
	// rest is what has yet to be read, and file the script's path, if it has one.
	rest, file string
	// variables holds the text of each one that has been assigned. None is taken as fixed.
	variables map[string]string
	depth     int
	// mayHaveEnded is set once the rest need not run.
	mayHaveEnded bool
}

// PowerShell reads text as from.Shell would, and returns where it leaves its caller.
func (r *Reader) PowerShell(text, file string, from Call) (left Call) {
	p := &powerShell{place: place{Reader: r, at: from}, file: file, variables: map[string]string{}}
	p.rest = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if psUnread.MatchString(text) {
		p.skip("it uses a part of PowerShell that keygrant does not follow")
	}
	if file != "" && from.Shell == "powershell" && slices.ContainsFunc([]byte(text), isQuoteInANSI) {
		p.skip("Windows PowerShell may take a character in its script for a quote")
	}
	p.statements("", false)
	p.orElse(from) // it may have ended early
	return p.at
}

// isQuoteInANSI is for Windows PowerShell, which reads a file with no byte-order mark in the ANSI code page.
func isQuoteInANSI(b byte) bool { return b == 0x82 || b == 0x84 || b >= 0x91 && b <= 0x94 }

func (p *powerShell) take(prefix string) (taken bool) {
	p.rest, taken = strings.CutPrefix(p.rest, prefix)
	return taken
}

func (p *powerShell) match(pattern *regexp.Regexp) []string {
	match := pattern.FindStringSubmatch(p.rest)
	if match != nil {
		p.rest = p.rest[len(match[0]):]
	}
	return match
}

func (p *powerShell) skipLines() {
	for p.match(psSpace); p.take("\n"); {
		p.match(psSpace)
	}
}

func (p *powerShell) giveUp() {
	p.skip("it could not be parsed")
	p.rest = ""
}

// statements reads up to and with end, and returns all that they may give.
func (p *powerShell) statements(end string, isTable bool) Word {
	p.depth++
	defer func() { p.depth-- }()
	var values []Word
	for p.depth < maxDepth && p.Spend(100) {
		p.skipLines()
		if end == "" && p.rest == "" || end != "" && p.take(end) {
			return Word{Text: Joined(values).Text}
		}
		if p.take(";") {
			continue
		}
		before := len(p.rest)
		if isTable && p.match(psKey) == nil {
			break
		}
		p.skipLines()
		values = append(values, p.statement())
		if len(p.rest) == before {
			break
		}
	}
	p.giveUp()
	return anyWord
}

// block reads what follows an opening bracket, which may run any number of times if loops is set, or else at most once.
func (p *powerShell) block(end string, loops bool) {
	before, repeats, stack := p.at, p.repeats, len(p.stack)
	p.at.Maybe, p.repeats = true, repeats || loops
	p.statements(end, false)
	if len(p.stack) != stack {
		p.stack = nil
	}
	p.orElse(before)
	p.at.Maybe, p.repeats = before.Maybe || p.mayHaveEnded, repeats
}

func (p *powerShell) statement() Word {
	if match := psKeyword.FindStringSubmatch(p.rest); match != nil {
		p.rest = p.rest[len(match[1]):]
		p.keyword(strings.ToLower(match[1]))
		return anyWord
	}
	if p.match(psSetting) != nil {
		p.skipLines()
	}
	match := p.match(psAssignment)
	if match == nil {
		return p.chain()
	}
	p.skipLines()
	p.depth++
	if p.depth > maxDepth {
		p.giveUp()
	}
	value := p.statement()
	p.depth--
	p.assign(strings.Trim(match[1], "{}"), match[2]+match[3] != "", value)
	return value
}

func (p *powerShell) assign(name string, adds bool, value Word) {
	lower := strings.ToLower(name)
	switch {
	case strings.HasPrefix(lower, "env:"):
		value.Fixed = value.Fixed && !adds
		p.set(name[len("env:"):], value)
	case strings.Contains(name, ":"), Among(lower, "pwd home psscriptroot psdefaultparametervalues psnativecommandargumentpassing"):
		p.doubt("it sets $" + name)
	case adds:
		p.variables[lower] += value.Text
	default:
		p.variables[lower] = value.Text
	}
}

func (p *powerShell) keyword(name string) {
	if Among(name, "return exit throw break continue") {
		p.match(psSpace)
		if !p.atEnd() {
			p.chain()
		}
		p.mayHaveEnded = p.mayHaveEnded || name != "throw"
		p.at.Maybe = p.at.Maybe || p.mayHaveEnded
		return
	}
	loops := Among(name, "foreach while do until")
	p.skipLines()
	if match := p.match(psLoopHead); match != nil {
		p.assign(match[1], false, p.statements(")", false))
	} else if p.take("(") {
		p.block(")", loops)
	} else if name == "catch" && strings.HasPrefix(p.rest, "[") {
		p.word(true)
	}
	p.skipLines()
	if name != "param" && p.take("{") {
		p.block("}", loops)
	}
}

// chain reads pipelines that are joined by && and ||.
func (p *powerShell) chain() Word {
	value, maybe := p.pipeline(), p.at.Maybe
	var skipped []Call
	for strings.HasPrefix(p.rest, "&&") || strings.HasPrefix(p.rest, "||") {
		if p.rest[0] == '|' {
			p.at.Maybe = true
			for _, other := range skipped {
				p.orElse(other)
			}
		}
		p.rest, skipped = p.rest[2:], append(skipped, p.at)
		p.skipLines()
		value = Word{Text: value.Text + p.pipeline().Text}
	}
	for _, other := range skipped {
		p.orElse(other)
	}
	p.at.Maybe = maybe || p.mayHaveEnded
	return value
}

func (p *powerShell) pipeline() (value Word) {
	var stages []Stage
	for p.Spend(100) {
		var stage Stage
		stage, value = p.element(stages != nil)
		stages = append(stages, stage)
		if strings.HasPrefix(p.rest, "||") || !p.take("|") {
			break
		}
		p.skipLines()
	}
	p.Pipelines = append(p.Pipelines, stages)
	return value
}

func (p *powerShell) atEnd() bool {
	return p.rest == "" || strings.ContainsAny(p.rest[:1], "\n;|&)}")
}

// element reads one part of a pipeline: a command, or an expression.
func (p *powerShell) element(piped bool) (stage Stage, value Word) {
	isCalled := p.take("&") || psDot.MatchString(p.rest) && p.take(".")
	isExpression := !isCalled && psExpression.MatchString(p.rest)
	var args []Word
	for p.match(psSpace); !p.atEnd() && p.Spend(20); p.match(psSpace) {
		switch redirect := p.match(psRedirect); {
		case redirect != nil && !strings.Contains(redirect[0], "&"):
			p.match(psSpace)
			if file := p.word(false); file.Text != "" {
				p.Writes = append(p.Writes, Write{p.at.Dir, file})
				stage.File = file.Text
			}
		case redirect != nil:
		case len(args) > 0 && !isExpression && Among(cmdletOf(args[0].Text), takesBlocks) && p.take("{"):
			p.block("}", true)
			args = append(args, psBlock)
		default:
			args = append(args, p.word(isExpression))
		}
	}
	if len(args) == 0 || strings.HasPrefix(p.rest, "&") && !strings.HasPrefix(p.rest, "&&") {
		p.giveUp()
		return stage, anyWord
	}
	stage.Vars = VarsOf(args...)
	if !isExpression {
		stage.Commands = [][]Word{p.command(args, piped)}
		return stage, anyWord
	}
	stage.Commands = [][]Word{append(Words("echo"), args...)}
	return stage, Word{Text: Joined(args).Text, Fixed: len(args) == 1 && args[0].Fixed}
}
