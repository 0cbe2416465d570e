package agents

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/sys/disk"
)

const key = "sk-proj-madeUp0123456789madeUp0123456789"

// A fixture is a user's directory, with the project in p, and what init has stored.
type fixture struct {
	testing.TB
	Machine
	stored map[string][]byte
}

func newFixture(t testing.TB, files map[string]string, env ...string) *fixture {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	x := &fixture{TB: t, stored: map[string][]byte{}}
	x.Machine = Machine{Program: "/bin/keygrant", Home: t.TempDir(), User: user, Project: filepath.Join(user, "p"), OS: "linux"}
	x.Getenv = func(name string) string {
		if at := slices.Index(env, name); at >= 0 {
			return filepath.Join(user, env[at+1])
		}
		return ""
	}
	for name, text := range files {
		x.write(name, strings.ReplaceAll(text, "KEY!", key))
	}
	return x
}

func (x *fixture) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *fixture) write(name, text string) {
	path := filepath.Join(x.User, name)
	x.must(os.MkdirAll(filepath.Dir(path), 0o700))
	x.must(os.WriteFile(path, []byte(text), 0o600))
}

func (x *fixture) files() map[string]string {
	files := map[string]string{}
	x.must(fs.WalkDir(os.DirFS(x.User), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, err := os.ReadFile(filepath.Join(x.User, name)); err == nil {
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func (x *fixture) edit(name string, pairs ...string) {
	x.write(name, strings.NewReplacer(pairs...).Replace(x.files()[name]))
}

func (x *fixture) agent(name string) Agent {
	agents, err := x.Pick([]string{name})
	x.must(err)
	return agents[0]
}

// init does as the command does, and returns the exceptions.
func (x *fixture) init(names ...string) (said string) {
	x.Helper()
	finder, p := NewPlan(x.Machine), NewPlan(x.Machine)
	for _, name := range names {
		servers, exceptions := finder.Servers(x.agent(name))
		p.Register(x.agent(name))
		p.updateWrapped(x.agent(name))
		for _, s := range servers {
			for i, t := range s.Tokens {
				for x.stored[t.Name] != nil {
					t.Name += "_2"
				}
				s.Tokens[i], x.stored[t.Name] = t, []byte(t.Value)
			}
			p.wrap(s)
		}
		for _, e := range exceptions {
			said += e.Text + "\n"
		}
	}
	x.must(finder.Err())
	x.must(p.Apply())
	return said + strings.Join(p.Advice, "\n")
}

func (x *fixture) undo() (said string) {
	x.Helper()
	p := NewPlan(x.Machine)
	p.Undo(nil, x.stored)
	x.must(p.Apply())
	return strings.Join(p.Advice, "\n")
}

func (x *fixture) holds(want map[string]string) {
	x.Helper()
	got := x.files()
	if len(got) != len(want) {
		x.Errorf("the files are %q", slices.Sorted(maps.Keys(got)))
	}
	for name, text := range want {
		if got[name] != text {
			x.Errorf("%s is\n%s\nwant\n%s", name, got[name], text)
		}
	}
}

func (x *fixture) has(text string, wants ...string) {
	x.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			x.Errorf("%q is missing from\n%s", want, text)
		}
	}
}

func (x *fixture) hasNoKey() {
	x.Helper()
	files := x.files()
	files["the journal"], _ = disk.ReadText(filepath.Join(x.Home, journalFile), maxFile)
	for name, data := range files {
		if text, _ := disk.Text([]byte(data)); strings.Contains(text, key) {
			x.Errorf("%s holds the key:\n%s", name, text)
		}
	}
}

const (
	cursorFile = ".cursor/mcp.json"
	codexFile  = ".codex/config.toml"
	oneServer  = `{"mcpServers": {"a": {"command": "a", "env": {"API_KEY": "KEY!"}}}}`
)

func TestUndoGivesBackEveryByte(t *testing.T) {
	utf16, _ := disk.EncodedLike([]byte("\xff\xfe"), strings.Replace(oneServer, "KEY!", key, 1))
	for name, c := range map[string][3]string{
		"numbers":              {"cursor", cursorFile, `{"mcpServers":{"a":{"command":"a","args":["--port", 8080, true,1.50]}}}`},
		"numbers and a token":  {"cursor", cursorFile, `{"mcpServers":{"a":{"command":"a","args":["--port", 8080,"--key","KEY!", "", "it's"]}}}`},
		"comments in the list": {"cursor", cursorFile, "{\n\t\"mcpServers\": {\n\t\t\"a\": {\n\t\t\t\"args\": [ // why, ]\n\t\t\t\t\"-y\", /* x */\n\t\t\t\t\"KEY!\", // last\n\t\t\t],\n\t\t\t\"command\": \"a\",\n\t\t},\n\t},\n}"},
		"escapes":              {"cursor", cursorFile, `{"mcpServers": {"a": {"command": "\/bin\/a", "args": ["caf\u00e9", "<&>"], "env": {}}}}`},
		"empty args":           {"claude", ".claude.json", "{\r\n  \"mcpServers\": {\r\n    \"a\": {\r\n      \"command\": \"a\",\r\n      \"args\": [ ],\r\n      \"env\": { }\r\n    }\r\n  }\r\n}\r\n"},
		"no servers":           {"gemini", ".gemini/settings.json", `{"mcpServers": {}}`},
		"empty object":         {"gemini", ".gemini/settings.json", "{}"},
		"empty file":           {"gemini", ".gemini/settings.json", ""},
		"empty lists":          {"claude", ".claude/settings.json", "{\"permissions\": {\"allow\": [], \"deny\": [\n// none\n]}}"},
		"a mark":               {"cursor", cursorFile, "\ufeff" + oneServer},
		"UTF-16":               {"cursor", cursorFile, string(utf16)},
		"an entry by hand":     {"cursor", cursorFile, `{"mcpServers": {"keygrant": {"command": "keygrant", "args": [ "mcp" ]}}}`},
		"a command list":       {"opencode", ".config/opencode/opencode.json", `{"mcp": {"a": {"command": ["a",  "--token=KEY!", 1]}, "b": {"command": ["b"]}}}`},
		"Copilot's file":       {"vscode", ".copilot/mcp-config.json", oneServer},
		"a profile":            {"vscode", ".config/Code/User/profiles/-1a/mcp.json", strings.Replace(oneServer, "mcpServers", "servers", 1)},
		"opencode's folder":    {"opencode", "p/.opencode/opencode.jsonc", `{"mcp": {"a": {"command": ["a"], "environment": {"API_KEY": "KEY!"}}}}`},
		"a file named .codex":  {"codex", "p/.codex", ""},
		"TOML literals":        {"codex", codexFile, "[mcp_servers.a]\ncommand='C:\\a'\nargs=[\n  'C:\\b', # b\n  \"KEY!\",\n]\nenv={Z='1', API_KEY='KEY!'}\nenv_vars = [ 'A' ]"},
		"TOML inline":          {"codex", codexFile, "[mcp_servers]\r\na = { env = { Z = \"#\", API_KEY = \"KEY!\" }, command = \"a\" } # c\r\nb.command = '''b'''\r\nb.args = [\"\"\"x\"\"\"]\r\n"},
		"TOML tables":          {"codex", codexFile, "[mcp_servers.a]\n  command = \"a\"\n  args = [\"--token\", \"KEY!\"]\n\n# next\n[projects.\"/p\"]\ntrust_level = \"trusted\"\n\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			x := newFixture(t, map[string]string{c[1]: c[2]})
			before := x.files()
			x.init(c[0])
			x.hasNoKey()
			after := x.files()
			x.init(c[0])
			x.holds(after)
			if said := x.undo(); said != "" {
				t.Error(said)
			}
			x.holds(before)
		})
	}
}

func TestOnlyTheKeyMovesAndTheServerGetsTheSameArguments(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("tokens in arguments take sh")
	}
	for _, c := range []struct{ args, moved []string }{
		{[]string{"-c", "API_KEY=" + key + " exec server /dir"}, []string{key}},
		{[]string{"-lc", "cd /x && export A_TOKEN='pa$$ word9';B_SECRET=\"other9\" server"}, []string{"pa$$ word9", "other9"}},
		{[]string{"-c", "API_KEY=" + key + ";server"}, []string{key}},
		{[]string{"-c", `server --header "Authorization: Bearer made-up" 2>/dev/null`}, []string{"made-up"}},
		{[]string{"-c", "server --password server"}, []string{"server"}},
		{[]string{"-c", `A_TOKEN=$(cat f) B_TOKEN="$B" server --key ` + "`cat g`"}, nil},
		{[]string{"-c", `A_TOKEN="$PREFIX` + "-" + key + `" server`}, []string{key}},
		{[]string{"-c", `ssh host "A_TOKEN=made-up server"`}, []string{"made-up"}},
		{[]string{"--stdio", "npx server postgres://u:made-up@db/x --ro"}, []string{"postgres://u:made-up@db/x"}},
		{[]string{"--stdio=npx server --token made-up"}, []string{"made-up"}},
		{[]string{"--password", "two words", "-e", "DB_PASSWORD=three more words"}, []string{"two words", "three more words"}},
		{[]string{"--config", `{"apiKey":"same9","token":"same9"}`}, []string{"same9", "same9"}},
		{[]string{"--max-tokens", "8080", "--title", "my key ring"}, nil},
	} {
		command := append([]string{"printf", "%s|"}, c.args...)
		x := newFixture(t, map[string]string{cursorFile: `{"mcpServers": {"a": {"command": "printf", "args": ` + string(toJSON(command[1:])) + "}}}"})
		p := NewPlan(x.Machine)
		servers, _ := p.Servers(x.agent("cursor"))
		var moved []string
		run := exec.CommandContext(t.Context(), "sh", "-c", buildScript(command, slices.Clone(servers[0].Tokens)))
		run.Env = os.Environ()
		for _, token := range servers[0].Tokens {
			moved, run.Env = append(moved, token.Value), append(run.Env, token.Var+"="+token.Value)
		}
		if got, err := run.Output(); !slices.Equal(moved, c.moved) || string(got) != strings.Join(c.args, "|")+"|" {
			t.Errorf("%q: moved %q, and the server got %q (%v)", c.args, moved, got, err)
		}
	}
}

func TestUndoFollowsAServer(t *testing.T) {
	const config = `{"mcpServers": {"a": {"command": "one", "args": [1, "--key", "KEY!"]}, "b": {"command": "two", "env": {"B_TOKEN": "made-up"}}}}`
	for name, pairs := range map[string][]string{
		"renamed":            {`"a":`, `"c":`},
		"swapped":            {`"a":`, `"b":`, `"b":`, `"a":`},
		"renamed in a chain": {`"a":`, `"b":`, `"b":`, `"c":`},
	} {
		for _, replan := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				x := newFixture(t, map[string]string{cursorFile: config})
				want := strings.NewReplacer(pairs...).Replace(x.files()[cursorFile])
				x.init("cursor")
				x.edit(cursorFile, pairs...)
				if replan {
					x.init("cursor")
				}
				x.undo()
				x.holds(map[string]string{cursorFile: want})
			})
		}
	}
}

func TestUndoUnwrapsADuplicate(t *testing.T) {
	x := newFixture(t, map[string]string{cursorFile: oneServer})
	original := x.files()[cursorFile]
	duplicate := func() {
		p := NewPlan(x.Machine)
		source := p.open(filepath.Join(x.User, cursorFile)).source([]string{"mcpServers", "a"})
		x.edit(cursorFile, `"a": {`, `"twin": `+source+`, "a": {`)
	}
	duplicate()
	want := x.files()
	x.write(cursorFile, original)
	x.init("cursor")
	duplicate()
	x.undo()
	x.holds(want)
}

func TestUndoNamesWhatItCannotTakeBack(t *testing.T) {
	for _, c := range [][3]string{
		{`"wrap"`, `"wrap", "OTHER"`, "the server a in"},
		{`"exec a`, `"cd /x; exec a`, "the server a in"},
		{`"keygrant":`, `"secrets":`, "the server secrets in"},
		{`"API_KEY":`, `"NEW_KEY":`, "still has a keygrant:// reference"},
	} {
		x := newFixture(t, map[string]string{cursorFile: `{"mcpServers": {"a": {"command": "a", "args": ["KEY!"], "env": {"API_KEY": "made-up"}}}}`})
		before := x.files()
		x.init("cursor")
		x.edit(cursorFile, c[0], c[1])
		x.has(x.undo(), c[2])
		if c[2] == "the server a in" { // it is whole, and can be undone later
			x.hasNoKey()
			x.edit(cursorFile, c[1], c[0])
			x.undo()
			x.holds(before)
		}
	}
}

func TestATokenPastedIntoAWrappedServerMoves(t *testing.T) {
	x := newFixture(t, map[string]string{cursorFile: strings.Replace(oneServer, "KEY!", "made-up-old", 1)})
	x.init("cursor")
	x.edit(cursorFile, "keygrant://API_KEY", key)
	x.init("cursor")
	x.hasNoKey()
	x.undo()
	x.holds(map[string]string{cursorFile: strings.Replace(oneServer, "KEY!", key, 1)})
}

func TestATokenChangedDuringInitIsNotOverwritten(t *testing.T) {
	x := newFixture(t, map[string]string{cursorFile: oneServer})
	servers, _ := NewPlan(x.Machine).Servers(x.agent("cursor"))
	x.edit(cursorFile, key, "made-up-new")
	p := NewPlan(x.Machine)
	p.wrap(servers[0])
	if p.Apply() == nil {
		t.Error("the new token was overwritten")
	}
}

func TestOpencodesFilesAreOneConfig(t *testing.T) {
	const dir = ".config/opencode/"
	x := newFixture(t, map[string]string{
		dir + "config.json":    `{"mcp": {"a": {"environment": {"API_KEY": "KEY!"}}}}`,
		dir + "opencode.json":  `{"permission": {"bash": "ask"}, "mcp": {"a": {"command": ["a"], "timeout": 5}}}`,
		dir + "opencode.jsonc": "{}",
		"p/opencode.json":      `{"mcp": {"a": {"command": ["a", "--here"]}}}`,
		"custom.json":          `{"mcp": {"b": {"command": ["b", "KEY!"]}}}`,
	}, "OPENCODE_CONFIG", "custom.json")
	before := x.files()
	x.has(strings.Join(NewPlan(x.Machine).ConfigLeaks(x.agent("opencode")), "\n"), "config.json: API_KEY", "custom.json")
	x.init("opencode")
	x.hasNoKey()
	x.has(x.files()["p/opencode.json"], `"--", "a", "--here"]}`) // or it would get the reference
	x.has(x.files()[dir+"opencode.jsonc"], `"*": "ask"`)
	x.undo()
	x.holds(before)
}

func TestCursorsSettingsAreFoundWhereTheyWereMoved(t *testing.T) {
	for dir, env := range map[string][]string{"own": {"CURSOR_CONFIG_DIR", "own"}, "xdg/cursor": {"XDG_CONFIG_HOME", "xdg"}} {
		x := newFixture(t, map[string]string{dir + "/cli-config.json": "{}", dir + "/mcp.json": oneServer}, env...)
		if !x.agent("cursor").installed() {
			t.Errorf("Cursor is not found in %s", dir)
		}
		x.init("cursor")
		x.hasNoKey()
		x.has(x.files()[dir+"/cli-config.json"], "Shell(secret-tool)")
		x.has(x.files()[cursorFile], `"keygrant"`)
	}
}

func TestAServerThatWouldBreakIsNamedAndLeft(t *testing.T) {
	for settings, why := range map[string]string{
		`"command": "a", "sandboxEnabled": true`: "sandbox",
		`"command": "npx -y a"`:                  "holds arguments",
		`"command": "a", "args": "-y"`:           "list of words",
		`"command": "a", "args": [{"b": 1}]`:     "list of words",
	} {
		config := `{"servers": {"a": {` + settings + `, "env": {"API_KEY": "made-up"}}}}`
		x := newFixture(t, map[string]string{"p/.vscode/mcp.json": config})
		x.has(x.init("vscode"), "the server a in", why)
		x.has(x.files()["p/.vscode/mcp.json"], config)
	}
}

func TestAFileThatTwoAgentsReadIsWrappedOnce(t *testing.T) {
	x := newFixture(t, map[string]string{"p/.mcp.json": oneServer})
	x.init("claude", "vscode")
	if n := strings.Count(x.files()["p/.mcp.json"], `"wrap"`); n != 1 {
		t.Errorf("it is wrapped %d times", n)
	}
}

func TestInitAgainUpdatesWhatItWrappedInAnyProject(t *testing.T) {
	x := newFixture(t, map[string]string{"p/.mcp.json": oneServer, "p/opencode.json": `{"mcp": {"a": {"command": ["a", "KEY!"]}}}`})
	before := x.files()
	x.init("claude", "opencode")
	for name := range before {
		x.edit(name, `"--ask", `, "")
	}
	x.has(strings.Join(NewPlan(x.Machine).Passthroughs(x.agent("claude")), ""), "the server a")
	x.Project, x.Program = x.User, "/new/keygrant"
	x.init("claude", "opencode")
	for name := range before {
		x.has(x.files()[name], `"a", "--ask", "--"`, "/new/keygrant")
	}
	x.undo()
	x.holds(before)
}
