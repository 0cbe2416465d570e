package agents

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/setup/confedit"
)

// A move is the journal's record of a remote entry that was changed to run `wrap --url`. Each token in it is replaced by a
// blank, <keygrant://NAME>.
type move struct {
	// Old holds the settings that were changed, and Arguments is what keygrant is given.
	Old       map[string]any `json:"old"`
	Arguments []string       `json:"arguments"`
	// Before and After are the entry's source text. They are empty if that text could reveal a secret.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// blankPattern matches a blank. One that ends in % is for a value that is escaped for a query.
var blankPattern = lazy.Regexp(`<` + dotenv.Scheme + `(\w+)(%?)>`)

// blankTokens returns a function that replaces each token in a text with its blank.
func blankTokens(tokens []Token) func(string) string {
	var pairs []string
	longestFirst := slices.SortedFunc(slices.Values(tokens), func(a, b Token) int { return len(b.written) - len(a.written) })
	for _, t := range longestFirst {
		blank := "<" + dotenv.Scheme + t.Name + ">"
		if t.written != t.Value {
			blank = "<" + dotenv.Scheme + t.Name + "%>"
		}
		pairs = append(pairs, t.written, blank, strings.ReplaceAll(t.written, "/", `\/`), blank)
	}
	return strings.NewReplacer(pairs...).Replace
}

// fillBlanks returns the inverse of blankTokens. A secret with no value becomes a reference.
func fillBlanks(names []string, values map[string][]byte) func(string) string {
	return func(text string) string {
		return blankPattern().ReplaceAllStringFunc(text, func(blank string) string {
			parts := blankPattern().FindStringSubmatch(blank)
			switch name := parts[1]; {
			case !slices.Contains(names, name) || values[name] == nil:
				return dotenv.Scheme + name
			case parts[2] != "":
				return url.QueryEscape(string(values[name]))
			default:
				return string(values[name])
			}
		})
	}
}

// remoteArguments returns the arguments with which keygrant serves a remote entry.
func (p *Plan) remoteArguments(s *Server, e *entry, tokens []Token) []string {
	var variables, aliases []string
	for i, t := range tokens {
		variable := t.Name
		if s.Agent.expandsBareNames() { // it would expand $NAME if the user had a variable of that name
			variable = fmt.Sprint(aliasPrefix, i+1)
			aliases = append(aliases, variable+"="+t.Name)
		}
		variables = append(variables, variable)
	}
	words := []string{"--home", p.Home, "wrap", "--server", s.Name, "--ask"}
	if aliases != nil {
		words = append(words, strings.Join(aliases, ","))
	}
	return append(words, e.template.arguments(variables)...)
}

const aliasPrefix = "WRAPPED_SECRET_"

// moveRemote changes a remote entry to run `wrap --url`, and keeps its other settings.
func (p *Plan) moveRemote(f *file, s *Server, e *entry, tokens []Token) {
	m := &move{Old: map[string]any{}, Arguments: p.remoteArguments(s, e, tokens)}
	settings := s.Agent.commandSettings(p.Program, m.Arguments...)
	if kind := s.Agent.own["type"]; kind != nil {
		settings["type"] = kind
	}
	blank := blankTokens(tokens)
	keys := slices.DeleteFunc(slices.Concat(e.template.keys, []string{"type"}), func(key string) bool { return !e.hasAny(key) })
	for _, key := range keys {
		m.Old[key] = mapStrings(e.settings[key], blank)
	}
	done := &step{Path: e.path, Wrapped: true, Server: s.Name, Move: m}
	for _, t := range tokens {
		done.Secrets = append(done.Secrets, t.Name)
		p.masked = append(p.masked, t.written)
	}
	p.record(f, done)

	before := f.text
	start, end := f.extent(e.path)
	for _, key := range []string{"type", "command", "args"} {
		if settings[key] != nil {
			p.write(f, e.at(key), settings[key])
		}
	}
	for _, key := range keys {
		if settings[key] == nil {
			p.write(f, e.at(key), nil)
		}
	}
	rest, sameStart := strings.CutPrefix(f.text, before[:start])
	after, sameEnd := strings.CutSuffix(rest, before[end:])
	if end == 0 || !sameStart || !sameEnd {
		return
	}
	source := blank(before[start:end])
	if isFreeOfTokens(f, before[:start]+source+before[end:], e.path, tokens) && keyshape.Find(source) == nil {
		m.Before, m.After = source, after
	}
}

// isFreeOfTokens reports whether no token is left in a blanked entry. blankTokens misses a token that is written with escapes.
func isFreeOfTokens(f *file, text string, path []string, tokens []Token) bool {
	data, err := decode(f, text)
	settings := confedit.Get(data, path)
	return err == nil && !slices.ContainsFunc(tokens, func(t Token) bool { return containsText(settings, t.written) })
}

// extent returns the range of the entry at path in the text, or 0 and 0 if the entry is not in one piece.
func (f *file) extent(path []string) (start, end int) {
	if f.isTOML() {
		return confedit.ExtentTOML(f.text, path)
	}
	return f.span(path)
}

// restoreRemote gives a remote entry its old settings back. If the entry has not been edited, it restores the exact bytes.
func (p *Plan) restoreRemote(f *file, s *step, values map[string][]byte) {
	m, fill := s.Move, fillBlanks(s.Secrets, values)
	e, wrapped := p.entryAt(f, s.Path), f.text
	start, _ := f.extent(s.Path)
	for _, key := range slices.Sorted(maps.Keys(m.Old)) {
		old := mapStrings(m.Old[key], fill)
		table, isTable := old.(map[string]any)
		if added, _ := e.settings[key].(map[string]any); isTable {
			maps.Copy(table, added)
		}
		p.write(f, e.at(key), old)
	}
	for _, key := range []string{"type", "command", "args"} {
		if m.Old[key] == nil && e.hasAny(key) {
			p.write(f, e.at(key), nil)
		}
	}
	rest, unedited := strings.CutPrefix(wrapped[start:], m.After)
	if m.After == "" || !unedited {
		return
	}
	// A value that has been replaced since may need escapes that the old text lacks.
	exact := wrapped[:start] + fill(m.Before) + rest
	if data, err := decode(f, exact); err == nil && equalJSON(confedit.Get(data, s.Path), p.get(f, s.Path...)) {
		f.text = exact
	}
}
