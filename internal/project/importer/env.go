package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/stacks"
	"keygrant/internal/redact/keyshape"
	"keygrant/secrets/varname"
)

// envFormat turns NAME=value into #NAME=keygrant://FILE/NAME. The rest of the line is unchanged, so that undo can restore it.
type envFormat struct{}

func (envFormat) settings(f *File, lookUp Lookup) (settings []*Setting) {
	isStored := func(name string) bool { return lookUp(f, f.Address(name)) != "" }
	entries := dotenv.Parse(f.text)
	inForce := dotenv.Effective(entries)
	assigned, outdated, unclosed := map[string]int{}, map[string]*dotenv.Entry{}, 0
	for i, e := range entries {
		if _, refers := e.Reference(); refers && e.Commented {
			outdated[e.Name] = &entries[i]
		} else if !e.Commented && !e.Inherits() {
			assigned[e.Name]++
		}
		if e.Unclosed {
			unclosed = cmp.Or(unclosed, e.Line)
		}
	}
	for i, e := range entries {
		s := &Setting{Entry: e}
		if before := entries[max(0, i-1)]; before.Line == e.Line-1 && before.Name == e.Name && before.Inherits() {
			s.companion = &before
		}
		_, isSet := inForce[e.Name]
		isCommentedValue := e.Commented && e.Value != "" && !strings.HasPrefix(e.Value, dotenv.Scheme)
		switch reference, refers := e.Reference(); {
		case refers && inForce[e.Name] == e:
			s.setReference(f, reference, lookUp)
		case isCommentedValue && !isSet && isStored(e.Name):
			inForce[e.Name] = e // it was pasted over the reference
			s.classify(f, inForce, true)
		case refers || e.Commented || e.Inherits():
			continue
		default:
			s.outdated, s.wasStored = outdated[e.Name], isStored(e.Name)
			s.classify(f, inForce, s.wasStored)
		}
		if assigned[e.Name] > 1 && s.Address == "" {
			s.cannotMove("it is set more than once: delete the lines that do not count")
		} else if unclosed > 0 && s.Address == "" {
			s.cannotMove(fmt.Sprintf("line %d has no closing quote", unclosed))
		}
		settings = append(settings, s)
	}
	return settings
}

func (s *Setting) setReference(f *File, reference dotenv.Reference, lookUp Lookup) {
	s.Address, s.Stored, s.Locked, s.Why = reference.Address, lookUp(f, reference.Address), true, "it is already a reference"
	if s.Stored == "" {
		s.Why = "it refers to a secret that is not stored"
	}
}

// NeedsReview reports whether the person should see the setting before an import. Other settings are plain, or already imported.
func (s *Setting) NeedsReview() bool {
	if s.Address != "" {
		return s.Stored == "" || s.GainsMark
	}
	looksSecret, _ := keyshape.Judge(s.Name, s.Value)
	return looksSecret || s.HoldsSecret() || s.Why == whyUserChose
}

// cannotMove keeps a setting in its file, even if the person asks to import it.
func (s *Setting) cannotMove(why string) {
	if s.HoldsSecret() {
		s.Secret, s.Exposed = false, true
	}
	s.Locked, s.Why = true, why
}

// classify guesses whether a setting is a secret, and checks that it can move.
// A value that loaders read differently stays in place, because the file is the only record of what was meant.
func (s *Setting) classify(f *File, variables map[string]dotenv.Entry, wasStored bool) {
	s.Secret, s.Why = keyshape.JudgeLiteral(s.Name, s.Value)
	_, expanded := keyshape.Judge(s.Name, s.Value)
	// A single letter after a $ is too likely to be a coincidence.
	usesAnother := slices.ContainsFunc(s.Uses(), func(name string) bool { return len(name) > 1 && variables[name].Name != "" })
	isComposed := usesAnother || expanded == keyshape.Composed
	switch {
	case s.Value == "":
		s.Locked = true
		return
	case strings.HasPrefix(s.Value, "encrypted:"):
		s.Secret, s.Locked, s.Why = false, true, "dotenvx has encrypted it"
		return
	case isComposed && s.Quote != "'":
		s.Secret, s.Exposed, s.Why = false, keyshape.HoldsPassword(s.Value), keyshape.Composed
		if s.Exposed {
			s.Why += ": give its password a variable of its own"
		}
	case strings.HasPrefix(s.Value, "op://"):
		s.Secret, s.Managed, s.Why = true, true, "1Password keeps it, and keygrant will fetch it from there"
	case wasStored:
		s.Secret, s.Why = true, "it has been stored before"
	case s.Secret && s.Why == keyshape.ByName && isHarmless(s.Name, s.Value):
		s.Secret, s.Why = false, "it is a common word or an example value"
	}
	if strings.HasSuffix(strings.TrimRight(f.text[s.Head:s.Start], " \t\"'`"), ":") {
		// a reference in a comment cannot use NAME: value
		s.KeepInFile("%s: write it as NAME=value, or give --secret %s", s.Unsure, s.Name)
	}
	s.classifyForTool(f)
	if err := varname.Check(s.Name); err != nil && varname.Check(varname.From(s.Name)) == nil {
		s.cannotMove("no secret can have this name: rename it to " + varname.From(s.Name) + ", here and in your code")
	} else if err != nil {
		s.cannotMove(err.Error())
	} else if dotenv.Escape(s.Value, s.Escaped, f.eol) != f.text[s.Start:s.End] {
		s.cannotMove("it mixes ways to write a line break or an escape")
	}
}

var (
	isIndexName = lazy.Regexp(`(?i)(?:^|_)(?:CACHE|SORT|PARTITION|HASH|RANGE|PRIMARY|FOREIGN|ROUTING|` +
		`LOOKUP|STORAGE|REDIS|ORDER|INDEX)_KEY$`)
	isIdentifier  = lazy.Regexp(`^[a-z][A-Za-z]*(?:[_:.-][a-z]+\d?)*$`)
	isPlaceholder = lazy.Regexp(`(?i)^(?:postgres(?:ql)?|mysql|maria(?:db)?|mongo(?:db)?|redis|minio(?:admin)?|` +
		`root|admin|guest|user|app|test|dev|local|secret|example|pass(?:word)?|` +
		`change[_-]?(?:me|it|this)|todo|x{3,40}|\.{3}|<[\w -]+>|(?:your|replace)[_-][a-z_-]+)$`)
)

// isHarmless reports whether a value is not a secret, although its name suggests one.
func isHarmless(name, value string) bool {
	isIndex := isIndexName().MatchString(name) && isIdentifier().MatchString(value) && !keyshape.Scrambled(value)
	return isIndex || isPlaceholder().MatchString(value)
}

func (envFormat) hide(f *File, s *Setting) []edit {
	reference := dotenv.Reference{Address: cmp.Or(s.Stored, f.Address(s.Name)), Escaped: s.Escaped, Unsure: s.Unsure != ""}
	reference.Unquoted = !reference.Unsure && isShellSyntax(s.Quote, s.Value)
	if s.Address == "" && f.isServed() && f.needs().Has(stacks.JoinsQuotes) {
		reference.Unsure = reference.Unsure || joinsQuotes(s.Value, f.text[s.End:s.To])
	}
	companion, hasForm := simplestCompanion(f.needs(), s.Name)
	isUnresolved := !s.Commented && s.Stored == ""
	if s.Address != "" && (!hasForm || isUnresolved) {
		return nil
	}
	if s.companion != nil && !s.Commented {
		// A value that was pasted over a reference may still have keygrant's line above it.
		if !s.wasStored || !f.acceptsCompanion(f.needs(), s) {
			reference.Above = f.text[s.companion.From:s.companion.To]
		}
	}
	line := "#" + f.text[s.Head:s.Start] + reference.String()
	if s.Address != "" && s.Commented {
		line = f.text[s.From:s.End]
	}
	line = strings.Replace(line, "#"+s.Name+": ", "#"+s.Name+"=", 1)
	if s.Address != "" && f.acceptsCompanion(f.needs(), s) {
		return []edit{{s.From, s.End, line}}
	}
	// The companion goes first, as an old Node joins a line that has no = to the next.
	if companion != "" {
		line = companion + f.eol + line
	}
	return append(f.deleteLine(s.outdated), edit{s.firstOffset(), s.End, line})
}

// reveal writes a value as it was written before import, if that form still fits the value.
// A value that was replaced since then gets quotes that all loaders read in the same way, if there are any.
func (envFormat) reveal(f *File, s *Setting, value string) ([]edit, error) {
	head, rest := s.Name+"=", ""
	if project.IsEnvrc(f.Path) {
		head = "export " + head
	}
	if s.To > 0 {
		head, rest = f.text[s.Head:s.Start-len(s.Quote)], f.text[s.End+len(s.Quote):s.To]
	}
	if project.IsTfvars(f.Path) {
		written, ok := quoteForTerraform(value)
		if !ok {
			return nil, errors.New("its value would be read as a template")
		}
		return f.place(s, head+written), nil
	}
	// render returns the line, and the entry that it parses to. isRight is set if that entry has the value.
	render := func(quote, escaped string) (line string, read dotenv.Entry, isRight bool) {
		line = head + quote + dotenv.Escape(value, escaped, f.eol) + quote
		entries := dotenv.Parse(line + rest)
		if len(entries) != 1 {
			return line, read, false
		}
		return line, entries[0], entries[0].Value == value
	}
	was, _ := s.Reference()
	above := ""
	if own := dotenv.Parse(was.Above); len(own) == 1 && own[0].Name == s.Name && own[0].Inherits() {
		above = was.Above + f.eol
	}
	if line, read, isRight := render(s.Quote, was.Escaped); isRight && matchesOriginal(was, read) {
		return f.place(s, above+line), nil
	}
	if !utf8.ValidString(value) || strings.Contains(value, "\x00") {
		return nil, errors.New("its value is not text")
	}
	problem := "no quotes would give every loader its value"
	for _, quote := range []string{"'", `"`, ""} {
		line, read, isRight := render(quote, "")
		switch {
		case !isRight:
		case read.Unsure != "":
			problem = read.Unsure
		case f.suitsLoaders(read):
			return f.place(s, above+line), nil
		}
	}
	was.Address, was.Escaped, was.Unsure = cmp.Or(was.Address, f.Address(s.Name)), "", true
	if _, read, isRight := render("'", ""); isRight && read.Unsure != "" {
		return nil, fmt.Errorf("%s. If yours keeps a value in single quotes as it is, make the line #%s'%s'", problem, head, was)
	}
	return nil, fmt.Errorf("%s. Use another value, or paste it there from `keygrant show %s`", problem, was.Address)
}

// matchesOriginal reports whether a line has no problem that the line before import did not have.
func matchesOriginal(was dotenv.Reference, e dotenv.Entry) bool {
	if e.Unsure != "" {
		return was.Unsure
	}
	return was.Unquoted || !isShellSyntax(e.Quote, e.Value)
}

// suitsLoaders reports whether the file's loaders read the entry's value correctly with its quotes.
// Any file may be sourced, so a shell counts too, unless a known loader would keep the quotes that the shell needs.
func (f *File) suitsLoaders(e dotenv.Entry) bool {
	if misreads(f.needs(), "NAME="+e.Quote, dotenv.Escape(e.Value, "", f.eol), e.Quote+"\n") {
		return false
	}
	return !isShellSyntax(e.Quote, e.Value) || f.needs().Has(stacks.KeepsQuotes)
}

// firstOffset returns where the setting begins, including its companion line.
func (s *Setting) firstOffset() int { return cmp.Or(s.companion, &s.Entry).From }

// place returns the edit that puts line where a setting and its companion are. A comment after the value stays.
// A new setting goes at the end, or before a line that uses it or has an unclosed quote.
func (f *File) place(s *Setting, line string) []edit {
	if s.To > 0 {
		return []edit{{s.firstOffset(), s.End + len(s.Quote), line}}
	}
	for _, other := range f.Settings {
		if other.Unclosed || strings.Contains(other.Value, s.Name) && slices.Contains(other.Uses(), s.Name) {
			return []edit{{other.From, other.From, line + f.eol}}
		}
	}
	if f.text != "" && !strings.HasSuffix(f.text, f.eol[len(f.eol)-1:]) {
		return []edit{{len(f.text), len(f.text), f.eol + line}}
	}
	return []edit{{len(f.text), len(f.text), line + f.eol}}
}
