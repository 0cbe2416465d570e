package agents

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"keygrant/internal/agenthook"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/lazy"
	"keygrant/internal/redact/keyshape"
)

var (
	// These match the variables that an agent expands in its config. Only some agents expand $NAME without braces.
	bracedReference = lazy.Regexp(`\$\{[^}]+\}|\{(?:env|file):[^}]+\}|keygrant://\w+`)
	anyReference    = lazy.Regexp(bracedReference().String() + `|\$\w+`)
	schemePattern   = lazy.Regexp(`^(?i:bearer|basic|token|key|api-?key|[a-z]+-bearer) +`)
	addressParts    = lazy.Regexp(`^([^/]*//[^/?]*)([^?]*)(\??)(.*)$`)
)

// A template is a remote server's URL and headers as arguments of wrap, with a slot for each credential.
type template struct {
	remote
	credentials []credential
	// references finds the variables that the agent expands. It will expand them in wrap's arguments too.
	references func(text string, n int) [][]int
	// certain is set if some credential is recognised by more than looking random, which IDs do too.
	certain bool
	// fetched is set if the agent expands a credential, which would then be visible in wrap's arguments.
	fetched bool
}

// A credential is a value, and how it is written in the entry.
type credential struct{ value, written string }

func slot(i int) string { return "\x00" + strconv.Itoa(i) + "\x00" }

func newTemplate(a Agent, r remote) *template {
	t := &template{remote: remote{keys: r.keys}, references: bracedReference().FindAllStringIndex}
	if a.expandsBareNames() {
		t.references = anyReference().FindAllStringIndex
	}
	t.addAddress(r.address)
	for _, header := range r.headers {
		name, value, _ := strings.Cut(header, ":")
		value = strings.TrimSpace(value)
		scheme := schemePattern().FindString(value)
		label := name
		if scheme != "" {
			label = "authorization"
		}
		t.headers = append(t.headers, name+": "+scheme+t.addValue(label, value[len(scheme):], value[len(scheme):]))
	}
	return t
}

func (a Agent) expandsBareNames() bool { return a.forward == "$%s" }

func (t *template) addAddress(address string) {
	parts := addressParts().FindStringSubmatch(address)
	if parts == nil {
		t.address = address
		return
	}
	written := strings.Split(parts[2], "/")
	segments := slices.Clone(written)
	for i := 1; i < len(written); i++ {
		label := ""
		if keyshape.LooksRandom(written[i]) && slices.Contains([]string{"s", "key", "token", "secret"}, written[i-1]) {
			label = "key"
		}
		if !strings.Contains(written[i], "%") {
			segments[i] = t.addValue(label, written[i], written[i])
		}
	}
	pairs := strings.Split(parts[4], "&")
	for i, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		if value, err := url.QueryUnescape(text); err == nil && text != "" {
			pairs[i] = name + "=" + t.addValue(name, value, text)
		}
	}
	t.address = parts[1] + strings.Join(segments, "/") + parts[3] + strings.Join(pairs, "&")
}

// addValue returns a named value as it goes into wrap's arguments: a slot if it is a credential, and otherwise with $ escaped.
func (t *template) addValue(name, value, written string) string {
	secret, why := keyshape.JudgeLiteral(name, value)
	references := t.references(written, -1)
	if secret && references == nil {
		t.certain = t.certain || why != keyshape.Random
		t.credentials = append(t.credentials, credential{value, written})
		return slot(len(t.credentials) - 1)
	}
	text, done := "", 0
	for _, at := range references {
		reference := written[at[0]:at[1]]
		if secret || isSecretName(name) || mayBeSecret(reference) {
			t.fetched = true
		}
		text += strings.ReplaceAll(written[done:at[0]], "$", "$$") + reference
		done = at[1]
	}
	return text + strings.ReplaceAll(written[done:], "$", "$$")
}

// isSecretName reports whether a name alone marks its value as a secret.
func isSecretName(name string) bool {
	secret, _ := keyshape.JudgeLiteral(name, "two words 123456789")
	return secret
}

func mayBeSecret(reference string) bool {
	words := strings.FieldsFunc(reference, func(r rune) bool { return strings.ContainsRune("${}:", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"input", "file", "keygrant"}, word) || isSecretName(word)
	})
}

// arguments returns wrap's arguments, with a variable for each credential.
func (t *template) arguments(variables []string) []string {
	var pairs []string
	for i, variable := range variables {
		pairs = append(pairs, slot(i), "$"+variable)
	}
	fill := strings.NewReplacer(pairs...).Replace
	words := []string{"--url", fill(t.address)}
	for _, header := range t.headers {
		words = append(words, "--header", fill(header))
	}
	return words
}

func (t *template) target(variables []string) (*origin.Target, error) {
	var lines []string
	for word := range slices.Chunk(t.arguments(variables), 2) {
		lines = append(lines, bracedReference().ReplaceAllString(word[1], "x"))
	}
	return origin.Parse(lines[0], lines[1:])
}

// WorksBound reports whether the token would still work if it were bound to its usual hosts. That is known only for a
// remote server, where wrap itself sends the token. A local server may run in a container, or use a host where a
// placeholder would not work.
func (t Token) WorksBound() bool {
	binding := usual.For(t.Var, t.Value)
	if t.written == "" || !binding.IsDefault() {
		return false
	}
	var variables []string
	given := map[string]httpproxy.Secret{}
	for i, c := range t.entry.template.credentials {
		s := httpproxy.Secret{Name: "SECRET" + strconv.Itoa(i), Value: c.value}
		if c.value == t.Value {
			s.Hosts = binding.Hosts
		}
		variables, given[s.Name] = append(variables, s.Name), s
	}
	target, err := t.entry.template.target(variables)
	if err == nil {
		_, err = target.Open(given, httpproxy.Config{})
	}
	return err == nil
}

// extractCredentials adds the tokens of a remote entry to s.Tokens, or returns why the entry cannot be moved.
func (s *Server) extractCredentials(e *entry, r remote) (why, fix string) {
	t := newTemplate(s.Agent, r)
	switch host := addressParts().FindStringSubmatch(r.address); {
	case t.fetched:
		return outsidePolicy + "the agent takes its token from a variable or an input", fixWrapByHand
	case !t.certain:
		return outsidePolicy + "it has no token, and may sign in with OAuth", fixAddHeader
	case host == nil || t.references(host[1], 1) != nil:
		return outsidePolicy + "its URL has no fixed host name", "write the host in the URL, and run init again"
	case slices.ContainsFunc(t.credentials, func(c credential) bool { return !containsText(e.settings, c.written) }):
		return outsidePolicy + "its token is written in pieces", fixWrapByHand
	}
	if _, err := t.target(slices.Repeat([]string{"SECRET"}, len(t.credentials))); err != nil {
		return outsidePolicy + "wrap cannot serve it", err.Error()
	}
	e.template = t
	for _, c := range t.credentials {
		variable := s.freeVariable("MCP_TOKEN", nil)
		s.Tokens = append(s.Tokens, Token{Var: variable, Name: variable, Value: c.value, entry: e, written: c.written})
	}
	return "", ""
}

// containsText reports whether text is in any string of some settings.
func containsText(settings any, text string) (found bool) {
	mapStrings(settings, func(s string) string {
		found = found || strings.Contains(s, text)
		return s
	})
	return found
}

// mapStrings returns settings with each string changed.
func mapStrings(settings any, change func(string) string) any {
	return agenthook.MapStrings("", settings, func(_, text string) string { return change(text) })
}
