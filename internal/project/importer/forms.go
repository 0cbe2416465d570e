package importer

import (
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project/stacks"
)

// forms are the lines that can stand above a reference, the plainest first, each under the need that rules it out.
var forms = []struct {
	not  stacks.Need
	line string
}{{stacks.NotComment, ""}, {stacks.NotExport, "export NAME"}, {stacks.NotBare, "NAME"}, {stacks.NotSelf, "NAME=${NAME}"}}

// plainest returns the first line that readers with those needs all take.
func plainest(needs stacks.Need, name string) (line string, ok bool) {
	for _, form := range forms {
		if !needs.Has(form.not) {
			return strings.ReplaceAll(form.line, "NAME", name), true
		}
	}
	return "", false
}

// takes reports whether readers with those needs all take the line that stands above a setting, or its lack of one.
func (f *File) takes(needs stacks.Need, s *Setting) bool {
	above := ""
	if s.companion != nil {
		above = f.text[s.companion.From:s.companion.To]
	}
	for _, form := range forms {
		if above == strings.ReplaceAll(form.line, "NAME", s.Name) {
			return !needs.Has(form.not)
		}
	}
	return false
}

// needs returns those of all the file's loaders. Served, it needs no line above a reference.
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

// misreads reports whether a reader with those needs takes a line otherwise than the rest do.
func misreads(needs stacks.Need, before, value, after string) bool {
	switch {
	case needs&(stacks.Container|stacks.ShellSyntax) != 0 && strings.Contains(value, "\r"):
		return true
	case needs.Has(stacks.KeepsQuotes) && strings.TrimRight(after, "\r\n") != "":
		return true
	case !needs.Has(stacks.ShellSyntax):
		return false
	case !shellHead().MatchString(before), !shellTail().MatchString(after):
		return true
	}
	return isShellSyntax(before[strings.Index(before, "=")+1:], value)
}

// isShellSyntax reports whether a shell would take some of a value, between such quotes, for more than text. It leaves $ to Entry.Unsure.
func isShellSyntax(quote, value string) bool {
	switch quote {
	case "'":
		return false
	case `"`:
		return strings.ContainsAny(value, "\\`")
	}
	return strings.ContainsAny(value, "\\` \t\"'&;|<>()~") || strings.Contains(value, "{") && !strings.Contains(value, "${")
}
