package importer

import (
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project/stacks"
)

// companionLines are the lines that can go above a reference to pass its variable on, the simplest first.
// Each is listed with the Need that rules it out.
var companionLines = []struct {
	not  stacks.Need
	line string
}{{stacks.NotComment, ""}, {stacks.NotExport, "export NAME"}, {stacks.NotBare, "NAME"}, {stacks.NotSelf, "NAME=${NAME}"}}

// simplestCompanion returns the first companion line that loaders with these needs accept. ok is false if there is none.
func simplestCompanion(needs stacks.Need, name string) (line string, ok bool) {
	for _, form := range companionLines {
		if !needs.Has(form.not) {
			return strings.ReplaceAll(form.line, "NAME", name), true
		}
	}
	return "", false
}

// acceptsCompanion reports whether loaders with these needs accept the setting's companion line, or the lack of one.
func (f *File) acceptsCompanion(needs stacks.Need, s *Setting) bool {
	above := ""
	if s.companion != nil {
		above = f.text[s.companion.From:s.companion.To]
	}
	for _, form := range companionLines {
		if above == strings.ReplaceAll(form.line, "NAME", s.Name) {
			return !needs.Has(form.not)
		}
	}
	return false
}

// needs returns the combined needs of the file's loaders. A served file needs no companion lines.
func (f *File) needs() (all stacks.Need) {
	for _, l := range f.loaders {
		all |= l.Needs
	}
	if f.isServed() && !all.Has(stacks.Outside) {
		all &^= stacks.NotComment
	}
	return all
}

var (
	shellHead = lazy.Regexp(`^(?:export +)?\w+=["']?$`)
	shellTail = lazy.Regexp(`^["']?(?:[ \t]+(?:#[^\r]*)?)?\n?$`)
)

// misreads reports whether a loader with these needs reads a line differently from other loaders.
func misreads(needs stacks.Need, before, value, after string) bool {
	switch {
	case needs&(stacks.Container|stacks.ShellSyntax) != 0 && strings.Contains(value, "\r"):
		return true
	case needs.Has(stacks.KeepsQuotes) && strings.TrimRight(after, "\r\n") != "":
		return true
	case needs.Has(stacks.JoinsQuotes) && joinsQuotes(value, after):
		return true
	case !needs.Has(stacks.ShellSyntax):
		return false
	case !shellHead().MatchString(before), !shellTail().MatchString(after):
		return true
	}
	return isShellSyntax(before[strings.Index(before, "=")+1:], value)
}

// joinsQuotes reports whether an unquoted value has a quote or an escape, or a # touches the quote that closes a value.
func joinsQuotes(value, after string) bool {
	if rest := strings.TrimLeft(after, `"'`); rest != after {
		return strings.HasPrefix(rest, "#")
	}
	return strings.ContainsAny(value, `"'\`)
}

// isShellSyntax reports whether a shell would treat part of a value inside these quotes as syntax. Entry.Unsure covers $.
func isShellSyntax(quote, value string) bool {
	switch quote {
	case "'":
		return false
	case `"`:
		return strings.ContainsAny(value, "\\`")
	}
	return strings.ContainsAny(value, "\\` \t\"'&;|<>()~") || strings.Contains(value, "{") && !strings.Contains(value, "${")
}
