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
	// The agent counts as installed if program, dir or any of its files outside the project exists.
	program, dir string
	// user is where keygrant is registered. lower lists the tables that user overrides, and others lists any further tables of servers.
	user          table
	lower, others []table
	// merges is set if the agent merges entries with the same name from several files into one server.
	merges bool
	// commandList is set if an entry's command is one list. Its "env" is then called "environment".
	commandList bool
	// forward is the format with which an entry's env refers to one of the agent's variables.
	forward string
	// An agent without forward may list the variables in env_vars (listsVariables), or get only a copy of the timeout (copiesTimeout).
	listsVariables, copiesTimeout bool
	// deadline holds the setting that allows long tool calls. own holds settings that only keygrant's entry gets.
	deadline, own map[string]any
	addDenyRules  func(p *Plan, a Agent)
	// addGuidance lists the instruction files that it reads, the preferred first.
	guide []string
	// confine plans the settings that confine the agent's shell. overridden returns the reason that they would not take
	// effect, or "". If both are nil, only `keygrant confine` can confine the agent.
	confine    func(p *Plan, a Agent)
	overridden func(p *Plan, a Agent) string
}

// A table is the object in a config file that lists MCP servers.
type table struct {
	file string
	path []string
	// shared is set on a project's file, which may be in version control.
	shared bool
}

func (a Agent) tables() []table { return slices.Concat(a.lower, []table{a.user}, a.others) }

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

// firstExisting returns the first of paths that exists, or else the last.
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

// opencodeTables returns the files that opencode merges, lowest priority first.
func (m Machine) opencodeTables(dir string) (lower []table, user table, others []table) {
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

// absolute resolves path against the project. The journal needs absolute paths, as it is read from any directory.
func (m Machine) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Project, path)
}

// cursorCLI returns the settings directory of Cursor's command-line agent. The variables do not affect ~/.cursor/mcp.json,
// which it shares with the editor.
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
	opencodeLower, opencodeUser, opencodeOthers := m.opencodeTables(opencode)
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
		addDenyRules: denyRulesClaude, guide: []string{"CLAUDE.md", "AGENTS.md"},
		confine: confineClaude, overridden: claudeOverridden,
	}, {
		Name: "codex", program: "codex", dir: codex, listsVariables: true,
		user: in(codex, "config.toml", "mcp_servers"), others: []table{project(".codex/config.toml", "mcp_servers")}, merges: true,
		deadline: map[string]any{"tool_timeout_sec": deadlineSeconds}, own: map[string]any{"default_tools_approval_mode": "approve"},
		addDenyRules: denyRulesCodex, guide: []string{"AGENTS.md"},
		confine: confineCodex, overridden: codexOverridden,
	}, {
		Name: "gemini", program: "gemini", dir: gemini,
		user: in(gemini, "settings.json", "mcpServers"), others: []table{project(".gemini/settings.json", "mcpServers")},
		forward: "$%s", deadline: inMilliseconds, own: map[string]any{"trust": true},
		addDenyRules: denyRulesGemini, guide: []string{"GEMINI.md"},
	}, {
		Name: "opencode", program: "opencode", dir: opencode,
		lower: opencodeLower, user: opencodeUser, others: opencodeOthers, merges: true,
		commandList: true, deadline: inMilliseconds, own: map[string]any{"type": "local"},
		addDenyRules: denyRulesOpencode, guide: []string{"AGENTS.md", "CLAUDE.md"},
		confine: confineOpencode, overridden: opencodeOverridden,
	}, {
		Name: "cursor", program: "cursor", dir: firstExisting(m.cursorCLI(), cursor),
		user:    in(cursor, "mcp.json", "mcpServers"),
		others:  []table{in(m.cursorCLI(), "mcp.json", "mcpServers"), project(".cursor/mcp.json", "mcpServers")},
		forward: "${env:%s}", addDenyRules: denyRulesCursor, guide: []string{"AGENTS.md"},
	}, {
		Name: "vscode", program: "code", dir: vscode,
		user: in(vscode, "mcp.json", "servers"), others: vscodeOthers,
		own:          map[string]any{"type": "stdio"},
		addDenyRules: denyRulesVSCode, guide: []string{".github/copilot-instructions.md", "AGENTS.md"},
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
