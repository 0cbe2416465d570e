package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

func configHome(user string, getenv func(string) string) string {
	return cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(user, ".config"))
}

func dataHome(user string) string {
	return cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(user, ".local", "share"))
}

// Settings returns the user's files that say what a shell or an agent runs, whether or not they exist.
func Settings(user string, getenv func(string) string) []string {
	paths := append(startUpFiles(user, getenv), agentFiles(user, getenv)...)
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// startUpFiles returns what a shell or a session loads code from.
func startUpFiles(user string, getenv func(string) string) []string {
	const zsh = ".zshrc .zshenv .zprofile .zlogin .zlogout"
	return slices.Concat(
		under(user, zsh+` .bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .profile .kshrc .cshrc .tcshrc
			.xprofile .xsessionrc .xinitrc .pam_environment .local/share/dbus-1`),
		under(cmp.Or(getenv("ZDOTDIR"), user), zsh),
		under(configHome(user, getenv), "fish/config.fish fish/conf.d environment.d autostart systemd/user"),
	)
}

// ShellDir returns where init keeps the shell that it gives to agents. It must be readable where the home is not.
func ShellDir(user string) string { return filepath.Join(user, ".local", "share", "keygrant", "shell") }

func agentFiles(user string, getenv func(string) string) []string {
	config := configHome(user, getenv)
	apps := config
	if runtime.GOOS == "darwin" {
		apps = filepath.Join(user, "Library", "Application Support")
	}
	const opencode = "config.json opencode.json opencode.jsonc plugin plugins"
	profiles, _ := filepath.Glob(filepath.Join(apps, "Code", "User", "profiles", "*", "mcp.json"))
	return slices.Concat(
		[]string{ShellDir(user), getenv("OPENCODE_CONFIG"), filepath.Join(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), user), ".claude.json")},
		under(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(user, ".claude")), "settings.json settings.local.json hooks"),
		under(cmp.Or(getenv("CODEX_HOME"), filepath.Join(user, ".codex")), "config.toml hooks.json rules"),
		under(filepath.Join(cmp.Or(getenv("GEMINI_CLI_HOME"), user), ".gemini"), "settings.json policies"),
		under(filepath.Join(config, "opencode"), opencode), under(filepath.Join(user, ".opencode"), opencode),
		under(getenv("OPENCODE_CONFIG_DIR"), opencode),
		under(user, ".cursor/mcp.json .cursor/cli-config.json .cursor/hooks.json"),
		under(cmp.Or(getenv("CURSOR_CONFIG_DIR"), filepath.Join(config, "cursor")), "mcp.json cli-config.json"),
		under(cmp.Or(getenv("COPILOT_HOME"), filepath.Join(user, ".copilot")), "mcp-config.json"),
		under(apps, "Code/User/mcp.json Code/User/settings.json Claude/claude_desktop_config.json"), profiles,
	)
}

// ProjectFiles returns those of a project.
func ProjectFiles(dir string) []string {
	return under(dir, `.claude/settings.json .claude/settings.local.json .mcp.json .codex/config.toml .codex/hooks.json .gemini/settings.json
		opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc .opencode/plugin .opencode/plugins
		.cursor/mcp.json .vscode/mcp.json`)
}
