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

// A move is how a remote entry became one that runs `wrap --url`. It has a blank for each token.
type move struct {
	// Old holds the settings that were changed, and Arguments is what keygrant is given.
	Old       map[string]any `json:"old"`
	Arguments []string       `json:"arguments"`
	// Before and After are how the entry was written. They are empty if the journal may not hold them.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// blankPattern matches a blank. One that ends in % is for a value that is escaped for a query.
var blankPattern = lazy.Regexp(`<` + dotenv.Scheme + `(\w+)(%?)>`)

// blanking returns what takes tokens out of a text.
func blanking(tokens []Token) func(string) string {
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

// filling is the inverse of blanking. A secret with no value becomes a reference.
func filling(names []string, values map[string][]byte) func(string) string {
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

// remoteArguments returns what keygrant is given to serve an entry.
func (p *Plan) remoteArguments(s *Server, e *entry, tokens []Token) []string {
	var variables, aliases []string
	for i, t := range tokens {
		variable := t.Name
		if s.Agent.expandsBareNames() { // it would fill in a variable of the user's that had the secret's name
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

// moveRemote has a remote entry run `wrap --url`, and keeps its other settings.
func (p *Plan) moveRemote(f *file, s *Server, e *entry, tokens []Token) {
	m := &move{Old: map[string]any{}, Arguments: p.remoteArguments(s, e, tokens)}
	settings := s.Agent.commandSettings(p.Program, m.Arguments...)
	if kind := s.Agent.own["type"]; kind != nil {
		settings["type"] = kind
	}
	blank := blanking(tokens)
	keys := slices.DeleteFunc(slices.Concat(e.template.keys, []string{"type"}), func(key string) bool { return !e.sets(key) })
	for _, key := range keys {
		m.Old[key] = withTexts(e.settings[key], blank)
	}
	done := &step{Path: e.path, Wrapped: true, Server: s.Name, Move: m}
	for _, t := range tokens {
		done.Secrets = append(done.Secrets, t.Name)
		p.masked = append(p.masked, t.written)
	}
	p.note(f, done)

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

// isFreeOfTokens reports whether blanking left nothing in an entry, as it would of a token written with escapes.
func isFreeOfTokens(f *file, text string, path []string, tokens []Token) bool {
	data, err := decode(f, text)
	settings := confedit.Get(data, path)
	return err == nil && !slices.ContainsFunc(tokens, func(t Token) bool { return holds(settings, t.written) })
}

// extent returns where the entry at path is written, or 0 and 0 if it has no one place.
func (f *file) extent(path []string) (start, end int) {
	if f.isTOML() {
		return confedit.ExtentTOML(f.text, path)
	}
	return f.span(path)
}

// moveBack gives a remote entry its settings back, and its very bytes if they have not been edited.
func (p *Plan) moveBack(f *file, s *step, values map[string][]byte) {
	m, fill := s.Move, filling(s.Secrets, values)
	e, wrapped := p.entryAt(f, s.Path), f.text
	start, _ := f.extent(s.Path)
	for _, key := range slices.Sorted(maps.Keys(m.Old)) {
		old := withTexts(m.Old[key], fill)
		table, isTable := old.(map[string]any)
		if added, _ := e.settings[key].(map[string]any); isTable {
			maps.Copy(table, added)
		}
		p.write(f, e.at(key), old)
	}
	for _, key := range []string{"type", "command", "args"} {
		if m.Old[key] == nil && e.sets(key) {
			p.write(f, e.at(key), nil)
		}
	}
	rest, unedited := strings.CutPrefix(wrapped[start:], m.After)
	if m.After == "" || !unedited {
		return
	}
	// A value that has been replaced since may need escapes that the old text lacks.
	exact := wrapped[:start] + fill(m.Before) + rest
	if data, err := decode(f, exact); err == nil && same(confedit.Get(data, s.Path), p.get(f, s.Path...)) {
		f.text = exact
	}
}
