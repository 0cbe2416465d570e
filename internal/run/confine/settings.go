package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

func configHome(userHome string, getenv func(string) string) string {
	return cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(userHome, ".config"))
}

func dataHome(userHome string) string {
	return cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(userHome, ".local", "share"))
}

// Settings returns the user's files that control what a shell or an agent runs, whether or not they exist.
func Settings(userHome string, getenv func(string) string) []string {
	paths := append(startUpFiles(userHome, getenv), agentFiles(userHome, getenv)...)
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// startUpFiles returns what a shell or a session loads code from.
func startUpFiles(userHome string, getenv func(string) string) []string {
	const zsh = ".zshrc .zshenv .zprofile .zlogin .zlogout"
	return slices.Concat(
		joinAll(userHome, zsh+` .bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .profile .kshrc .cshrc .tcshrc
			.xprofile .xsessionrc .xinitrc .pam_environment .local/share/dbus-1`),
		joinAll(cmp.Or(getenv("ZDOTDIR"), userHome), zsh),
		joinAll(configHome(userHome, getenv), "fish/config.fish fish/conf.d environment.d autostart systemd/user"),
	)
}

// ShellDir returns where init keeps the shell that it gives to agents. It must be readable where the home is not.
func ShellDir(userHome string) string {
	return filepath.Join(userHome, ".local", "share", "keygrant", "shell")
}

func agentFiles(userHome string, getenv func(string) string) []string {
	config := configHome(userHome, getenv)
	apps := config
	if runtime.GOOS == "darwin" {
		apps = filepath.Join(userHome, "Library", "Application Support")
	}
	const opencode = "config.json opencode.json opencode.jsonc plugin plugins"
	profiles, _ := filepath.Glob(filepath.Join(apps, "Code", "User", "profiles", "*", "mcp.json"))
	return slices.Concat(
		[]string{ShellDir(userHome), getenv("OPENCODE_CONFIG")},
		joinAll(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), userHome), ".claude.json"),
		joinAll(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(userHome, ".claude")), "settings.json settings.local.json hooks"),
		joinAll(cmp.Or(getenv("CODEX_HOME"), filepath.Join(userHome, ".codex")), "config.toml hooks.json rules"),
		joinAll(filepath.Join(cmp.Or(getenv("GEMINI_CLI_HOME"), userHome), ".gemini"), "settings.json policies"),
		joinAll(filepath.Join(config, "opencode"), opencode), joinAll(filepath.Join(userHome, ".opencode"), opencode),
		joinAll(getenv("OPENCODE_CONFIG_DIR"), opencode),
		joinAll(userHome, ".cursor/mcp.json .cursor/cli-config.json .cursor/hooks.json"),
		joinAll(cmp.Or(getenv("CURSOR_CONFIG_DIR"), filepath.Join(config, "cursor")), "mcp.json cli-config.json"),
		joinAll(cmp.Or(getenv("COPILOT_HOME"), filepath.Join(userHome, ".copilot")), "mcp-config.json"),
		joinAll(apps, "Code/User/mcp.json Code/User/settings.json Claude/claude_desktop_config.json"), profiles,
	)
}

// ProjectFiles returns the agents' config files in dir, whether or not they exist.
func ProjectFiles(dir string) []string {
	return joinAll(dir, `.claude/settings.json .claude/settings.local.json .mcp.json .codex/config.toml .codex/hooks.json
		.gemini/settings.json opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc
		.opencode/plugin .opencode/plugins .cursor/mcp.json .vscode/mcp.json`)
}
