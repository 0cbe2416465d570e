package agents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keygrant/internal/lazy"
)

// A remote is a server at a URL, as an agent's entry describes it.
type remote struct {
	address string
	// headers holds each as "Name: value".
	headers []string
	// keys names the settings that describe the server, which the wrap command replaces.
	keys []string
}

var (
	// addressKeys are the settings that hold a URL, highest priority first.
	addressKeys = []string{"httpUrl", "url", "serverUrl"}
	headerKeys  = []string{"headers", "http_headers"}
	// signInKeys configure OAuth or a similar sign-in. fetchKeys make the agent fetch a header when it connects.
	signInKeys = []string{"oauth", "oauth_resource", "scopes", "auth", "authProviderType"}
	fetchKeys  = []string{"bearer_token_env_var", "env_http_headers", "headersHelper", "http_headers_helper"}
	// httpTransports are the types that wrap can serve.
	httpTransports = []string{"", "http", "streamable-http", "streamableHttp", "sse", "remote"}

	mcpRemotePackage  = lazy.Regexp(`^mcp-remote(@[\w.^~-]+)?$`)
	mcpRemoteVariable = lazy.Regexp(`\$\{[^}]+\}`)
)

const (
	outsidePolicy = "is outside the policy, as "
	fixAddHeader  = "if it also accepts a token, put that in its headers, and run init again"
	fixWrapByHand = "store the token with `keygrant set`, and run the server through `keygrant wrap --url`"
)

func (e *entry) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return e.settings[key] != nil })
}

func (e *entry) isRemote() bool {
	return e.command == nil && (e.hasAny(addressKeys...) || e.hasAny("tcp"))
}

// isEnabled reports whether a setting is present and not turned off, as by "oauth": false.
func isEnabled(setting any) bool {
	table, _ := setting.(map[string]any)
	return setting != nil && setting != false && table["enabled"] != false
}

// readRemote reads an entry that has a URL, or says why wrap cannot serve it.
func readRemote(e *entry) (r remote, why, fix string) {
	for _, key := range slices.Backward(addressKeys) {
		address, _ := e.settings[key].(string)
		r.address = cmp.Or(address, r.address)
	}
	kind, _ := e.settings["type"].(string)
	switch {
	case slices.ContainsFunc(signInKeys, func(key string) bool { return isEnabled(e.settings[key]) }):
		return r, outsidePolicy + "it signs in with OAuth", fixAddHeader + ", without the sign-in settings"
	case !slices.Contains(httpTransports, kind), e.hasAny("tcp"), strings.HasPrefix(r.address, "ws"):
		return r, outsidePolicy + "wrap cannot serve its transport", "use its HTTP address if it has one, and run init again"
	case e.hasAny(fetchKeys...):
		return r, outsidePolicy + "the agent takes a header from a variable or a program", fixWrapByHand
	case e.settings["sandboxEnabled"] == true:
		return r, outsidePolicy + "VS Code's sandbox would keep keygrant from its home", "remove sandboxEnabled, and run init again"
	}
	for _, key := range headerKeys {
		headers, isTable := e.settings[key].(map[string]any)
		hasNested := slices.ContainsFunc(slices.Collect(maps.Values(headers)), func(value any) bool { return !isScalar(value) })
		if hasNested || e.hasAny(key) && !isTable {
			return r, outsidePolicy + "its headers are not a table of names and strings", "correct them, and run init again"
		}
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			r.headers = append(r.headers, name+": "+stringList([]any{headers[name]})[0])
		}
	}
	if token, _ := e.settings["bearer_token"].(string); token != "" {
		r.headers = append(r.headers, "Authorization: Bearer "+token)
	}
	r.keys = slices.Concat(addressKeys, headerKeys, signInKeys, []string{"bearer_token", "args"})
	return r, "", ""
}

// readMCPRemote reads an entry that runs mcp-remote, which connects a stdio-only agent to a URL. It fails if the entry has
// an option or a variable that wrap might not honour.
func readMCPRemote(e *entry) (r remote, ok bool) {
	at := slices.IndexFunc(e.command, mcpRemotePackage().MatchString)
	if at < 0 || !e.isFlatCommand() || slices.ContainsFunc(e.command[:at], func(word string) bool { return !isLauncher(word) }) {
		return r, false
	}
	for words := e.command[at+1:]; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == "--header" && len(words) > 1:
			words = words[1:]
			r.headers = append(r.headers, words[0])
		case word == "--transport" && len(words) > 1:
			words = words[1:]
		case word == "--allow-http", word == "--debug", word == "--silent":
		case r.address == "" && strings.HasPrefix(word, "http"):
			r.address = word
		default:
			return r, false
		}
	}
	// mcp-remote fills in headers from its environment. Any other variable may set up a proxy or a CA.
	unused, known := maps.Clone(e.env()), true
	for i, header := range r.headers {
		r.headers[i] = mcpRemoteVariable().ReplaceAllStringFunc(header, func(reference string) string {
			variable := strings.Trim(reference, "${}")
			value, isText := e.env()[variable].(string)
			known = known && isText
			delete(unused, variable)
			return value
		})
	}
	r.keys = []string{"command", "args", "env", "environment"}
	return r, known && len(unused) == 0
}

func isLauncher(word string) bool {
	name := strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".cmd")
	return word == "/c" || slices.Contains([]string{"npx", "bunx", "pnpx", "pnpm", "dlx", "cmd", "-y", "--yes"}, name)
}

// planRemoteMove marks the entry e to be moved to `wrap --url`, or returns why it cannot be.
func (s *Server) planRemoteMove(e *entry) (why, fix string) {
	r, why, fix := readRemote(e)
	if why != "" {
		return why, fix
	}
	merged := slices.ContainsFunc(s.entries, func(other *entry) bool {
		return other != e && other.hasAny(slices.Concat(r.keys, fetchKeys, []string{"command", "type"})...)
	})
	if merged {
		return outsidePolicy + "the agent merges it with another file's", "put its settings in one file, and run init again"
	}
	return s.extractCredentials(e, r)
}

// planMCPRemoteMove marks the entry e to be moved to `wrap --url` if it runs mcp-remote, and reports whether it did.
func (s *Server) planMCPRemoteMove(e *entry) bool {
	r, ok := readMCPRemote(e)
	if !ok || len(s.entries) > 1 {
		return false
	}
	why, _ := s.extractCredentials(e, r)
	return why == ""
}
