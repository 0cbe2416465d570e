package dotenv

import (
	"net/url"
	"strings"
)

// Scheme begins a value that refers to a stored secret.
const Scheme = "keygrant://"

// A Reference names a stored secret in place of its value. It also notes how the value
// was written, so that it can be put back as it was.
type Reference struct {
	// Address is [PROJECT:][FILE/]NAME.
	Address string
	// Escaped is copied from the Entry that the reference replaced. Unsure is set if loaders read that entry differently.
	Escaped string
	Unsure  bool
	// Unquoted is set if that entry lacked the quotes that a shell would need.
	Unquoted bool
	// Above is the person's own line, such as `export NAME`, that was just above the entry.
	Above string
}

// ParseReference reads a variable's value as a reference.
func ParseReference(value string) (r Reference, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(value), Scheme)
	address, query, _ := strings.Cut(rest, "?")
	r.Address, _ = url.PathUnescape(address) // if it is malformed, it names nothing
	notes, _ := url.ParseQuery(query)
	r.Escaped, r.Unsure, r.Unquoted = notes.Get("escaped"), notes.Has("verbatim"), notes.Has("unquoted")
	r.Above = notes.Get("above")
	return r, ok
}

func (r Reference) String() string {
	text := Scheme + strings.NewReplacer("%2F", "/", "%3A", ":").Replace(url.QueryEscape(r.Address))
	var notes []string
	if r.Escaped != "" {
		notes = append(notes, "escaped="+url.QueryEscape(r.Escaped))
	}
	if r.Unsure {
		notes = append(notes, "verbatim")
	}
	if r.Unquoted {
		notes = append(notes, "unquoted")
	}
	if r.Above != "" {
		notes = append(notes, "above="+url.QueryEscape(r.Above))
	}
	return strings.ReplaceAll(strings.TrimSuffix(text+"?"+strings.Join(notes, "&"), "?"), "+", "%20")
}

// Reference returns the secret that an entry refers to.
// A reference in a comment counts only if its address has a file or a project.
// With a bare NAME, it is a line that somebody has commented out.
func (e Entry) Reference() (r Reference, ok bool) {
	r, ok = ParseReference(e.Value)
	return r, ok && (!e.Commented || strings.ContainsAny(r.Address, "/:"))
}

// Inherits reports whether an entry only passes on the variable from the environment.
func (e Entry) Inherits() bool { return !e.Commented && (e.Bare || e.Value == "${"+e.Name+"}") }

// Effective returns the entry that decides each variable.
// A value wins over a reference in a comment, because loaders see only the value.
func Effective(entries []Entry) map[string]Entry {
	inForce := map[string]Entry{}
	for _, e := range entries {
		if !e.Commented && !e.Inherits() {
			inForce[e.Name] = e
		}
	}
	for _, e := range entries {
		_, refers := e.Reference()
		isOpen := inForce[e.Name].Value == "" || inForce[e.Name].Commented
		if refers && e.Commented && isOpen {
			inForce[e.Name] = e
		}
	}
	return inForce
}
