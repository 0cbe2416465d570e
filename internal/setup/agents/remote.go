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
	// keys are the entry's settings that say all this, which wrap's command takes the place of.
	keys []string
}

var (
	// addressKeys are the settings that hold a URL, the one that wins first.
	addressKeys = []string{"httpUrl", "url", "serverUrl"}
	headerKeys  = []string{"headers", "http_headers"}
	// signInKeys set up OAuth or its like, and fetchKeys have the agent fetch a header as it connects.
	signInKeys = []string{"oauth", "oauth_resource", "scopes", "auth", "authProviderType"}
	fetchKeys  = []string{"bearer_token_env_var", "env_http_headers", "headersHelper", "http_headers_helper"}
	// overHTTP are the types that wrap can serve.
	overHTTP = []string{"", "http", "streamable-http", "streamableHttp", "sse", "remote"}

	bridgePackage  = lazy.Regexp(`^mcp-remote(@[\w.^~-]+)?$`)
	bridgeVariable = lazy.Regexp(`\$\{[^}]+\}`)
)

const (
	outside   = "is outside the policy, as "
	useAToken = "if it also takes a token, put that in its headers, and run init again"
	wrapIt    = "store the token with `keygrant set`, and run the server through `keygrant wrap --url`"
)

func (e *entry) sets(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return e.settings[key] != nil })
}

func (e *entry) isRemote() bool { return e.command == nil && (e.sets(addressKeys...) || e.sets("tcp")) }

// isOn tells a setting from one that only says to do without, as "oauth": false does.
func isOn(setting any) bool {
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
	case slices.ContainsFunc(signInKeys, func(key string) bool { return isOn(e.settings[key]) }):
		return r, outside + "it signs in with OAuth", useAToken + ", without the sign-in settings"
	case !slices.Contains(overHTTP, kind), e.sets("tcp"), strings.HasPrefix(r.address, "ws"):
		return r, outside + "wrap cannot serve its transport", "use its HTTP address if it has one, and run init again"
	case e.sets(fetchKeys...):
		return r, outside + "the agent takes a header from a variable or a program", wrapIt
	case e.settings["sandboxEnabled"] == true:
		return r, outside + "VS Code's sandbox would keep keygrant from its home", "remove sandboxEnabled, and run init again"
	}
	for _, key := range headerKeys {
		headers, isTable := e.settings[key].(map[string]any)
		hasNested := slices.ContainsFunc(slices.Collect(maps.Values(headers)), func(value any) bool { return !isScalar(value) })
		if hasNested || e.sets(key) && !isTable {
			return r, outside + "its headers are not names with texts", "correct them, and run init again"
		}
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			r.headers = append(r.headers, name+": "+texts([]any{headers[name]})[0])
		}
	}
	if token, _ := e.settings["bearer_token"].(string); token != "" {
		r.headers = append(r.headers, "Authorization: Bearer "+token)
	}
	r.keys = slices.Concat(addressKeys, headerKeys, signInKeys, []string{"bearer_token", "args"})
	return r, "", ""
}

// readBridge reads an entry that runs mcp-remote, which is how an agent that has only stdio
// reaches a URL. It fails on one that asks for anything that wrap might not do.
func readBridge(e *entry) (r remote, ok bool) {
	at := slices.IndexFunc(e.command, bridgePackage().MatchString)
	if at < 0 || !e.flat() || slices.ContainsFunc(e.command[:at], func(word string) bool { return !isLauncher(word) }) {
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
		r.headers[i] = bridgeVariable().ReplaceAllStringFunc(header, func(reference string) string {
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

// findRemote has the server's entry e move to `wrap --url`, or says why it cannot.
func (s *Server) findRemote(e *entry) (why, fix string) {
	r, why, fix := readRemote(e)
	if why != "" {
		return why, fix
	}
	merged := slices.ContainsFunc(s.entries, func(other *entry) bool {
		return other != e && other.sets(slices.Concat(r.keys, fetchKeys, []string{"command", "type"})...)
	})
	if merged {
		return outside + "the agent merges it with another file's", "put its settings in one file, and run init again"
	}
	return s.takeCredentials(e, r)
}

// findBridge reports whether the server's entry e runs mcp-remote, and will move to `wrap --url`.
func (s *Server) findBridge(e *entry) bool {
	r, ok := readBridge(e)
	if !ok || len(s.entries) > 1 {
		return false
	}
	why, _ := s.takeCredentials(e, r)
	return why == ""
}
