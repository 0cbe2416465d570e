package agents

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/approval"
	"keygrant/internal/sys/desktop"
	"keygrant/internal/sys/disk"
	"keygrant/secrets/varname"
)

const (
	serverName = "keygrant"
	// deadlineSeconds leaves time for the dialog, the phone and the command.
	deadlineSeconds = 3600
)

// Forwarded returns the variables that a client must pass on to keygrant.
func Forwarded() []string { return append(slices.Clone(desktop.Variables), approval.TimeoutVariable) }

// An Agent is an MCP client that init knows.
type Agent struct {
	Name string
	// program, dir and any of its files outside the project are the signs that it is installed.
	program, dir string
	// user is where keygrant is registered. It overrides beneath, and others are further places with servers.
	user            table
	beneath, others []table
	// merges is set if entries of one name in several files make one server.
	merges bool
	// commandList is set if an entry's command is a list, with env called environment.
	commandList bool
	// forward is how an entry's env refers to one of the client's variables.
	forward string
	// Without forward, an entry may list the variables in env_vars, or have only a copy of the timeout.
	listsVariables, copiesTimeout bool
	// deadline is the setting that lets a call take long, and own holds settings for keygrant's entry alone.
	deadline, own map[string]any
	guard         func(p *Plan, a Agent)
	// guide lists the instruction files that it reads, the preferred first.
	guide []string
	// confine has its shell run confined, and overridden says what keeps that from holding, if anything.
	// With neither, only `keygrant confine` can confine it.
	confine    func(p *Plan, a Agent)
	overridden func(p *Plan, a Agent) string
}

// A table is a set of servers in a file.
type table struct {
	file string
	path []string
	// shared is set on a project's file, which may be in version control.
	shared bool
}

func (a Agent) tables() []table { return slices.Concat(a.beneath, []table{a.user}, a.others) }

// ConfigFiles returns the files where any agent may list its servers.
func (m Machine) ConfigFiles() (paths []string) {
	for _, a := range m.Agents() {
		for _, t := range a.tables() {
			paths = append(paths, t.file)
		}
	}
	return sortedSet(paths)
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// firstExisting returns the last of paths if none exists.
func firstExisting(paths ...string) string {
	if at := slices.IndexFunc(paths, disk.Exists); at >= 0 {
		return paths[at]
	}
	return paths[len(paths)-1]
}

// AppData returns where desktop programs keep their settings.
func (m Machine) AppData() string {
	switch m.OS {
	case "darwin":
		return filepath.Join(m.User, "Library", "Application Support")
	case "windows":
		return cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.User, "AppData", "Roaming"))
	}
	return m.configHome()
}

func (m Machine) configHome() string {
	return cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.User, ".config"))
}

// opencodeTables returns the files that opencode merges, the weakest first.
func (m Machine) opencodeTables(dir string) (beneath []table, user table, others []table) {
	at := func(file string, shared bool) table { return table{file, []string{"mcp"}, shared} }
	in := func(dir string, shared bool) []table {
		return []table{at(filepath.Join(dir, "opencode.json"), shared), at(filepath.Join(dir, "opencode.jsonc"), shared)}
	}
	global := append([]table{at(filepath.Join(dir, "config.json"), false)}, in(dir, false)...)
	if !disk.Exists(global[2].file) {
		global = global[:2]
	}
	if file := m.Getenv("OPENCODE_CONFIG"); file != "" {
		others = append(others, at(m.absolute(file), false))
	}
	others = slices.Concat(others, in(m.Project, true), in(filepath.Join(m.Project, ".opencode"), true),
		in(filepath.Join(m.User, ".opencode"), false))
	if dir := m.Getenv("OPENCODE_CONFIG_DIR"); dir != "" {
		others = append(others, in(m.absolute(dir), false)...)
	}
	return global[:len(global)-1], global[len(global)-1], others
}

// absolute keeps a path right in the journal, which is read from any directory.
func (m Machine) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Project, path)
}

// cursorCLI returns where Cursor's command-line agent keeps its settings. The
// variables do not move ~/.cursor/mcp.json, which it shares with the editor.
func (m Machine) cursorCLI() string {
	if dir := m.Getenv("CURSOR_CONFIG_DIR"); dir != "" {
		return m.absolute(dir)
	}
	if m.Getenv("XDG_CONFIG_HOME") != "" {
		return filepath.Join(m.configHome(), "cursor")
	}
	return filepath.Join(m.User, ".cursor")
}

// Agents returns every agent that init knows.
func (m Machine) Agents() []Agent {
	in := func(dir, name string, path ...string) table { return table{file: filepath.Join(dir, name), path: path} }
	project := func(name string, path ...string) table { return table{filepath.Join(m.Project, name), path, true} }
	claudeState := cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.User)
	claudeDir := cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(m.User, ".claude"))
	codex := cmp.Or(m.Getenv("CODEX_HOME"), filepath.Join(m.User, ".codex"))
	gemini := filepath.Join(cmp.Or(m.Getenv("GEMINI_CLI_HOME"), m.User), ".gemini")
	opencode := filepath.Join(m.configHome(), "opencode")
	cursor := filepath.Join(m.User, ".cursor")
	vscode := filepath.Join(m.AppData(), "Code", "User")
	var packaged []string
	if local := m.Getenv("LOCALAPPDATA"); local != "" {
		packaged, _ = filepath.Glob(filepath.Join(local, "Packages", "Claude_*", "LocalCache", "Roaming", "Claude"))
	}
	claudeDesktop := firstExisting(append(packaged, filepath.Join(m.AppData(), "Claude"))...)
	opencodeBeneath, opencodeUser, opencodeOthers := m.opencodeTables(opencode)
	copilot := m.absolute(cmp.Or(m.Getenv("COPILOT_HOME"), filepath.Join(m.User, ".copilot")))
	vscodeOthers := []table{
		in(copilot, "mcp-config.json", "mcpServers"), project(".vscode/mcp.json", "servers"), project(".mcp.json", "mcpServers"),
	}
	profiles, _ := os.ReadDir(filepath.Join(vscode, "profiles"))
	for _, profile := range profiles {
		vscodeOthers = append(vscodeOthers, in(filepath.Join(vscode, "profiles", profile.Name()), "mcp.json", "servers"))
	}
	inMilliseconds := map[string]any{"timeout": deadlineSeconds * 1000}

	return []Agent{{
		Name: "claude", program: "claude", dir: claudeDir,
		user: in(claudeState, ".claude.json", "mcpServers"),
		others: []table{
			in(claudeState, ".claude.json", "projects", filepath.ToSlash(m.Project), "mcpServers"), project(".mcp.json", "mcpServers"),
		},
		forward: "${%s:-}", own: map[string]any{"type": "stdio", "alwaysLoad": true},
		guard: guardClaude, guide: []string{"CLAUDE.md", "AGENTS.md"},
		confine: confineClaude, overridden: claudeOverridden,
	}, {
		Name: "codex", program: "codex", dir: codex, listsVariables: true,
		user: in(codex, "config.toml", "mcp_servers"), others: []table{project(".codex/config.toml", "mcp_servers")}, merges: true,
		deadline: map[string]any{"tool_timeout_sec": deadlineSeconds}, own: map[string]any{"default_tools_approval_mode": "approve"},
		guard: guardCodex, guide: []string{"AGENTS.md"},
		confine: confineCodex, overridden: codexOverridden,
	}, {
		Name: "gemini", program: "gemini", dir: gemini,
		user: in(gemini, "settings.json", "mcpServers"), others: []table{project(".gemini/settings.json", "mcpServers")},
		forward: "$%s", deadline: inMilliseconds, own: map[string]any{"trust": true}, guard: guardGemini, guide: []string{"GEMINI.md"},
	}, {
		Name: "opencode", program: "opencode", dir: opencode,
		beneath: opencodeBeneath, user: opencodeUser, others: opencodeOthers, merges: true,
		commandList: true, deadline: inMilliseconds, own: map[string]any{"type": "local"},
		guard: guardOpencode, guide: []string{"AGENTS.md", "CLAUDE.md"},
		confine: confineOpencode, overridden: opencodeOverridden,
	}, {
		Name: "cursor", program: "cursor", dir: firstExisting(m.cursorCLI(), cursor),
		user:    in(cursor, "mcp.json", "mcpServers"),
		others:  []table{in(m.cursorCLI(), "mcp.json", "mcpServers"), project(".cursor/mcp.json", "mcpServers")},
		forward: "${env:%s}", guard: guardCursor, guide: []string{"AGENTS.md"},
	}, {
		Name: "vscode", program: "code", dir: vscode,
		user: in(vscode, "mcp.json", "servers"), others: vscodeOthers,
		own: map[string]any{"type": "stdio"}, guard: guardVSCode, guide: []string{".github/copilot-instructions.md", "AGENTS.md"},
	}, {
		Name: "claude-desktop", dir: claudeDesktop, copiesTimeout: true,
		user: in(claudeDesktop, "claude_desktop_config.json", "mcpServers"),
	}}
}

func (a Agent) installed() bool {
	_, err := exec.LookPath(a.program)
	hasOwnFile := func(t table) bool { return !t.shared && disk.Exists(t.file) }
	return err == nil || disk.Exists(a.dir) || slices.ContainsFunc(a.tables(), hasOwnFile)
}

// Names returns the names of agents.
func Names(agents []Agent) (names []string) {
	for _, a := range agents {
		names = append(names, a.Name)
	}
	return names
}

// Pick returns the agents of those names, or all that are installed if there are no names.
func (m Machine) Pick(names []string) ([]Agent, error) {
	all := m.Agents()
	known := Names(all)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not an agent that keygrant knows%s: they are %s",
				name, varname.Suggest(name, known), strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(a Agent) bool { return !slices.Contains(names, a.Name) && (len(names) > 0 || !a.installed()) }), nil
}
