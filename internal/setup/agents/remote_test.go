package agents

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	claudeFile   = ".claude.json"
	geminiFile   = ".gemini/settings.json"
	opencodeFile = ".config/opencode/opencode.json"
	vscodeFile   = "p/.vscode/mcp.json"
	desktopFile  = ".config/Claude/claude_desktop_config.json"

	// plainToken has no well-known shape, so only its place gives it away.
	plainToken = "made/up+0123456789"
	bearer     = `"headers": {"Authorization": "Bearer ` + plainToken + `"}`
	oneRemote  = `{"mcpServers": {"a": {"url": "https://a.example/mcp", ` + bearer + `, "note": "mine"}}}`
	wrapBearer = "--url|https://a.example/mcp|--header|Authorization: Bearer $A_MCP_TOKEN"
)

// serverA returns the entry of the server a.
func (x *fixture) serverA(agent string) *entry {
	entries := NewPlan(x.Machine).entries(x.agent(agent))
	return entries[slices.IndexFunc(entries, func(e *entry) bool { return e.key() == "a" })]
}

func (x *fixture) hasNoStoredValue() {
	x.Helper()
	files := x.files()
	files["the journal"] = NewPlan(x.Machine).journal.text
	for name, text := range files {
		for _, value := range x.stored {
			if strings.Contains(text, string(value[len(value)-6:])) {
				x.Errorf("%s holds %s:\n%s", name, value, text)
			}
		}
	}
}

func TestARemoteServerMovesAndComesBack(t *testing.T) {
	for name, c := range map[string]struct{ agent, file, config, arguments, settings string }{
		"Claude Code": {
			"claude", claudeFile,
			"{\n  \"mcpServers\": {\n    \"a\": {\n      \"type\": \"http\",\n      \"url\": \"https://a.example/mcp\",\n      " + bearer + ",\n      \"alwaysLoad\": true\n    }\n  }\n}\n",
			wrapBearer, "alwaysLoad args command env type",
		},
		"a variable beside the token": {
			"claude", "p/.mcp.json",
			`{"mcpServers":{"a":{"type":"sse","url":"https://a.example/${TEAM}/sse","headers":{"X-Org":"${ORG:-me} $5 $HOME","X-Api-Key":"KEY!"}}}}`,
			"--url|https://a.example/${TEAM}/sse|--header|X-Api-Key: $A_MCP_TOKEN|--header|X-Org: ${ORG:-me} $$5 $$HOME", "args command env type",
		},
		"Codex, with a table of headers": {
			"codex", codexFile,
			"[mcp_servers.a] # mine\nurl = 'https://a.example/mcp' # where\nenabled_tools = ['x']\n\n[mcp_servers.a.http_headers]\n# rotate\nAuthorization = 'Bearer " + plainToken + "'\n\n[other]\nx = 1\n",
			wrapBearer, "args command enabled_tools env_vars tool_timeout_sec",
		},
		"Codex, with a bearer field": {
			"codex", codexFile, "[mcp_servers.a]\r\nurl=\"https://a.example/mcp\"\r\nbearer_token=\"KEY!\"",
			wrapBearer, "args command env_vars tool_timeout_sec",
		},
		"Codex, inline": {
			"codex", codexFile, `mcp_servers = {a = {url = "https://a.example/mcp", http_headers = {Authorization = "Bearer KEY!"}}}` + "\n",
			wrapBearer, "args command env_vars tool_timeout_sec",
		},
		"Gemini CLI": {
			"gemini", geminiFile,
			`{"mcpServers": {"a": {"httpUrl": "https://a.example/mcp?api_key=abc12345", /* why */ "type": "http", "timeout": 5, "headers": {"Authorization": "token KEY!", "X-Org": "$ORG"},}}}`,
			"WRAPPED_SECRET_1=A_MCP_TOKEN,WRAPPED_SECRET_2=A_MCP_TOKEN_2|--url|https://a.example/mcp?api_key=$WRAPPED_SECRET_1|--header|Authorization: token $WRAPPED_SECRET_2|--header|X-Org: $ORG",
			"args command env timeout",
		},
		"opencode": {
			"opencode", opencodeFile, `{"mcp": {"a": {"type": "remote", "url": "https://a.example/mcp", "oauth": false, "enabled": true, ` + bearer + `}}}`,
			wrapBearer, "command enabled timeout type",
		},
		"Cursor": {"cursor", cursorFile, oneRemote, wrapBearer, "args command env note"},
		"VS Code": {
			"vscode", vscodeFile, "{\r\n\t\"servers\": {\r\n\t\t\"a\": {\r\n\t\t\t\"url\": \"https://a.example/mcp\", // mine\r\n\t\t\t" + bearer + ",\r\n\t\t},\r\n\t},\r\n}",
			wrapBearer, "args command type",
		},
		"an escaped query": {
			"cursor", cursorFile, `{"mcpServers": {"a": {"url": "https://a.example/?v=2&tavilyApiKey=made%2Fup%2B0123456789&flag"}}}`,
			"--url|https://a.example/?v=2&tavilyApiKey=$A_MCP_TOKEN&flag", "args command env",
		},
		"a path": {
			"cursor", cursorFile, `{"mcpServers": {"a": {"url": "https://a.example/api/s/Zx81kQw7Lm2Pv9Rt4Yb6Nc3Hd5Jf0Gs/mcp"}}}`,
			"--url|https://a.example/api/s/$A_MCP_TOKEN/mcp", "args command env",
		},
		"mcp-remote": {
			"claude-desktop", desktopFile,
			`{"mcpServers": {"a": {"command": "npx", "args": ["-y", "mcp-remote@latest", "https://a.example/mcp", "--header", "Authorization: Bearer KEY!", "--transport", "http-only"]}}}`,
			wrapBearer, "args command",
		},
		"mcp-remote with its variable": {
			"cursor", cursorFile,
			`{"mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", "https://a.example/mcp", "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer KEY!"}}}}`,
			wrapBearer, "args command env",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newFixture(t, map[string]string{c.file: c.config})
			x.Home = filepath.Join(x.Home, "a home") // a temporary directory's own name can look like a token
			before := x.files()
			servers, _, err := x.Survey([]Agent{x.agent(c.agent)})
			x.must(err)
			diff := x.Init(nil, servers, func([]string) string { return "" }).Diff()
			if strings.Contains(diff, "0123456789") || strings.Contains(diff, "Zx81") || strings.Contains(diff, "abc12345") {
				t.Errorf("the diff shows a token:\n%s", diff)
			}
			x.init(c.agent)
			x.hasNoStoredValue()
			e := x.serverA(c.agent)
			if got := strings.Join(e.command, "|"); got != "/bin/keygrant|--home|"+x.Home+"|wrap|--server|a|--ask|"+c.arguments {
				t.Errorf("the command is %s", got)
			}
			if got := strings.Join(slices.Sorted(maps.Keys(e.settings)), " "); got != c.settings {
				t.Errorf("the settings are %s", got)
			}
			if leaks := NewPlan(x.Machine).ConfigLeaks(x.agent(c.agent)); leaks != nil {
				t.Errorf("doctor would find %q", leaks)
			}
			after := x.files()
			x.init(c.agent)
			x.holds(after)
			x.Program = "/new/keygrant"
			x.init(c.agent)
			x.has(x.serverA(c.agent).command[0], x.Program)
			if said := x.undo(); said != "" {
				t.Error(said)
			}
			x.holds(before)
		})
	}
}

func TestARemoteServerThatCannotMoveIsNamedAndLeft(t *testing.T) {
	const at = `"url": "https://a.example/mcp"`
	for settings, why := range map[string]string{
		at: "no token",
		`"url": "https://a.example/Zx81kQw7Lm2Pv9Rt4Yb6Nc3Hd5Jf0Gs/mcp", "headers": {"X-Team": "blue"}`: "no token",
		at + `, "oauth": {"clientId": "me"}, ` + bearer:                                                 "signs in with OAuth",
		at + `, "authProviderType": "google_credentials"`:                                               "signs in with OAuth",
		at + `, "type": "ws", ` + bearer:                                                                "transport",
		at + `, "headersHelper": "get-token"`:                                                           "a program",
		at + `, "bearer_token_env_var": "A"`:                                                            "a variable",
		at + `, "headers": {"Authorization": "Bearer ${A}"}`:                                            "a variable",
		at + `, "headers": {"Authorization": "Bearer {env:A}"}`:                                         "a variable",
		at + `, "headers": {"X-Key": "made-up-1", "X-Who": "${input:who}"}`:                             "an input",
		at + `, "headers": {"X-Key": "made-up-1", "X-Who": "${env:MY_TOKEN}"}`:                          "a variable",
		at + `, "headers": ["Authorization"]`:                                                           "not a table of names and strings",
		`"url": "${BASE}/mcp", ` + bearer:                                                               "host",
		`"url": "http://a.example/mcp", ` + bearer:                                                      "wrap cannot serve it",
	} {
		config := `{"servers": {"a": {` + settings + `}}}`
		x := newFixture(t, map[string]string{vscodeFile: config})
		x.has(x.init("vscode"), "the server a in", "outside the policy", why)
		x.has(x.files()[vscodeFile], config)
	}
}

func TestARemoteServerInTwoMergedFilesIsLeft(t *testing.T) {
	const project = `{"mcp": {"a": {` + bearer + `}}}`
	x := newFixture(t, map[string]string{opencodeFile: `{"mcp": {"a": {"type": "remote", "url": "https://a.example", ` + bearer + `}}}`, "p/opencode.json": project})
	x.has(x.init("opencode"), "merges")
	x.has(x.files()["p/opencode.json"], project)
	x.write("p/opencode.json", `{"mcp": {"a": {"enabled": false}}}`)
	x.init("opencode")
	x.has(x.files()[opencodeFile], "--url")
}

func TestMCPRemoteKeepsRunningIfItIsAskedForMore(t *testing.T) {
	for _, more := range []string{`]`, `, "--header", "X-Key: KEY!", "--ignore-tool", "x"]`, `, "--header", "X-Key: KEY!"], "env": {"HTTPS_PROXY": "http://proxy"}`} {
		x := newFixture(t, map[string]string{desktopFile: `{"mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", "https://a.example"` + more + `}}}`})
		x.init("claude-desktop")
		x.has(x.files()[desktopFile], `"--ask", "--"`, "mcp-remote")
	}
}

func TestUndoOfARemoteServerKeepsLaterEdits(t *testing.T) {
	x := newFixture(t, map[string]string{cursorFile: oneRemote})
	want := x.serverA("cursor").settings
	x.init("cursor")
	x.edit(cursorFile, "/mcp\"", "/v2\"")
	x.has(x.undo(), "the server a in", "still runs keygrant")
	x.hasNoStoredValue()

	x.edit(cursorFile, "/v2\"", "/mcp\"", `"mine"`, `"edited"`, `"a":`, `"b":`)
	x.stored["A_MCP_TOKEN"] = []byte(`new"one`)
	x.undo()
	want["note"], want["headers"] = "edited", map[string]any{"Authorization": `Bearer new"one`}
	p := NewPlan(x.Machine)
	if got := p.get(p.open(filepath.Join(x.User, cursorFile)), "mcpServers", "b"); !equalJSON(got, want) {
		t.Errorf("the entry is %v", got)
	}
}

func TestARemoteServerThatCannotBeKeptAsTextComesBackTheSame(t *testing.T) {
	for agent, c := range map[string][2]string{
		"cursor": {cursorFile, strings.Replace(oneRemote, "+", `\u002b`, 1)},
		"codex":  {codexFile, "[mcp_servers.a]\nurl = 'https://a.example'\n[other]\nx = 1\n[mcp_servers.a.http_headers]\nX-Key = 'KEY!'\n"},
	} {
		x := newFixture(t, map[string]string{c[0]: c[1]})
		want := x.serverA(agent).settings
		x.init(agent)
		x.hasNoStoredValue()
		x.undo()
		if got := x.serverA(agent).settings; !equalJSON(got, want) {
			t.Errorf("%s's entry is %v", agent, got)
		}
	}
}

func TestARemoteTokenChangedDuringInitIsNotOverwritten(t *testing.T) {
	x := newFixture(t, map[string]string{cursorFile: oneRemote})
	servers, _ := NewPlan(x.Machine).Servers(x.agent("cursor"))
	x.edit(cursorFile, plainToken, "made-up-new")
	p := NewPlan(x.Machine)
	p.wrap(servers[0])
	if p.Apply() == nil {
		t.Error("the new token was overwritten")
	}
}
