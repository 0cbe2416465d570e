package agents

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/agentshell"
	"keygrant/internal/command/shell"
	"keygrant/internal/run/confine"
)

// HasShell reports whether the agent runs commands itself.
func (a Agent) HasShell() bool { return a.program != "" }

// LauncherAdvice says how to confine an agent that has no setting for it.
func (a Agent) LauncherAdvice(system string) string {
	if system == "windows" {
		return "run it and keygrant in WSL 2, since nothing confines it on Windows itself"
	}
	// Confined whole, Claude Code loses its login, which is in the Keychain, and Codex cannot start its own sandbox.
	if system == "darwin" && (a.Name == "claude" || a.Name == "codex") {
		return "use its own sandbox, and run `keygrant passphrase set`"
	}
	if a.Name == "cursor" || a.Name == "vscode" {
		return "turn on its own sandbox for commands, since an editor cannot do without the display"
	}
	return "start it as `keygrant confine -- " + a.program + "`"
}

// canConfine reports whether init can confine the agent's shell here. Codex uses its own sandbox, and the others keygrant's shell.
func (p *Plan) canConfine(a Agent) bool {
	hasOwnSandbox := a.Name == "codex" && p.OS != "windows"
	return a.confine != nil && (p.Level != "" || hasOwnSandbox)
}

// supportsShim reports whether the agent has a setting for its shell. A shim is the script that init puts there, which
// runs the real shell through keygrant.
func (p *Plan) supportsShim(a Agent) bool {
	return (a.Name == "claude" || a.Name == "opencode") && p.OS != "windows"
}

// ConfineShell plans to mask and confine the agent's own commands, as far as its settings allow.
func (p *Plan) ConfineShell(a Agent) {
	if !a.HasShell() {
		return
	}
	p.agent, p.shells = a.Name, append(p.shells, a.Name)
	wasConfined := p.supportsShim(a) && p.confinementSetting(a) != ""
	confines := p.Confine && p.canConfine(a)
	switch {
	case wasConfined && p.Level == "":
		p.advise("The shell of %s runs nothing, as this system cannot confine it. "+
			"To have it unconfined, run `keygrant init %[1]s --undo`, then `keygrant init`.", a.Name)
		return
	case wasConfined && !p.Confine:
		p.advise("The shell of %s stays confined: run `keygrant init %[1]s --undo` first.", a.Name)
		return
	}
	if err := p.setShell(a, confines); err != nil {
		p.advise("The shell of %s is left as it was, since keygrant's shell failed its test: %v. "+
			"Fix that, and run `keygrant init` again.", a.Name, err)
		return
	}
	switch {
	case confines:
		a.confine(p, a)
		p.Confined = append(p.Confined, a.Name)
		if why := a.overridden(p, a); why != "" {
			p.advise("The shell of %s is not wholly confined, as %s. Change that, or %s.", a.Name, why, a.LauncherAdvice(p.OS))
		}
	case !p.Confine:
	case p.OS != "windows" && (p.Level != "" || p.OS == "darwin"):
		p.advise("To confine %s, %s.", a.Name, a.LauncherAdvice(p.OS))
	}
}

// Costs returns messages that say what the agents can no longer do once confined.
func (p *Plan) Costs() (lines []string) {
	if shimmed := slices.DeleteFunc(slices.Clone(p.Confined), func(name string) bool { return name == "codex" }); len(shimmed) > 0 {
		lines = append(lines, "the shell of "+strings.Join(shimmed, " and ")+" will be confined. "+
			"It loses sudo, windows, the clipboard, keyring logins and your tmux, "+
			"and cannot change the agents' configs or shell start-up files that exist",
			"confinement here is "+p.Level.Describe()+". It does not cover "+confine.NotCovered)
	}
	if slices.Contains(p.Confined, "codex") {
		lines = append(lines, "codex will use its own sandbox, with keygrant's home denied. "+
			"Its commands can write only to the project and temporary files")
	}
	if lines != nil {
		lines = append(lines, "--no-confine declines that, and --undo takes it back")
	}
	return lines
}

// realShell returns the shell that the shim runs. setting is the shell that the agent is configured with now.
func (p *Plan) realShell(setting string) string {
	candidates := []string{setting, p.Getenv("SHELL"), "/bin/bash", "bash"}
	if p.isShim(setting) {
		// The shell that it wrapped before is its last word.
		text := strings.TrimSuffix(p.open(setting).text, ` "$@"`+"\n")
		candidates[0] = text[strings.LastIndexByte(text, ' ')+1:]
	}
	for _, path := range candidates {
		isSupported := slices.Contains([]string{"bash", "zsh"}, filepath.Base(path))
		if found, err := exec.LookPath(path); err == nil && isSupported && !p.isShim(found) {
			return found
		}
	}
	return "/bin/bash"
}

// shim returns the path and text of a script that runs the real shell masked, and confined at level. It is named after the
// real shell, since Claude Code checks the name. Agents share a shim, so an unconfined one has a separate path.
func (p *Plan) shim(setting string, level confine.Level) (path, text string) {
	dir, own := confine.ShellDir(p.User), p.realShell(setting)
	if level == "" {
		dir = filepath.Join(dir, "unconfined")
	}
	command := agentshell.Command(p.Program, level, p.Home, own)
	text = fmt.Sprintf(shimScript, shell.Join(command[:1]), shell.Join(p.recoveryHelp(command[0])), shell.Join(command))
	return filepath.Join(dir, filepath.Base(own)), text
}

// shimScript runs nothing if keygrant has been removed. The person must not lose its protection without noticing.
const shimScript = `#!/bin/sh
# Written by keygrant init. It runs an agent's commands, and masks their output.
if [ ! -x %s ]; then
	printf '%%s\n' %s >&2
	exit 126
fi
exec %s "$@"
`

// recoveryHelp returns the lines that the shim prints if keygrant is gone. Agents share a shim, so they name each agent's settings.
func (p *Plan) recoveryHelp(program string) []string {
	lines := []string{
		"keygrant: nothing ran, as " + program + ", which runs this shell, is gone.",
		"Install keygrant again, and run `keygrant init` to go on or `keygrant uninstall` to leave. Or edit the settings yourself:",
	}
	for _, a := range p.Agents() {
		switch a.Name {
		case "claude":
			lines = append(lines, "  Claude Code: remove env.CLAUDE_CODE_SHELL from "+filepath.Join(a.dir, "settings.json"))
		case "opencode":
			lines = append(lines, "  opencode: remove shell from "+a.user.file+", and delete "+a.plugin())
		}
	}
	return append(lines, "Then restart the agent. Its shell will not be masked or confined.")
}

func (a Agent) plugin() string { return filepath.Join(a.dir, "plugins", "keygrant.js") }

// writeOwnFile replaces the content of a file that only keygrant writes.
func (p *Plan) writeOwnFile(f *file, text string) {
	if f.text != text {
		f.text = ""
	}
	f.first = true
	p.appendText(f, text)
}

func (p *Plan) isShim(path string) bool {
	return strings.HasPrefix(path, confine.ShellDir(p.User)+string(filepath.Separator))
}

// shellSetting returns the file and the path in it that name an agent's shell.
func (p *Plan) shellSetting(a Agent) (*file, []string) {
	if a.Name == "claude" {
		return p.open(filepath.Join(a.dir, "settings.json")), []string{"env", "CLAUDE_CODE_SHELL"}
	}
	return p.open(a.user.file), []string{"shell"}
}

// shellOf returns the shell that the user's own config gives an agent, or "".
func (p *Plan) shellOf(a Agent) string {
	f, path := p.shellSetting(a)
	setting, _ := p.get(f, path...).(string)
	return setting
}

// setShell sets the agent's shell to the shim, if the agent supports that. It returns an error if the shim fails its test.
func (p *Plan) setShell(a Agent, confines bool) error {
	if !p.supportsShim(a) {
		return nil
	}
	var level confine.Level
	if confines {
		level = p.Level
	}
	shim, text := p.shim(p.shellOf(a), level)
	if p.TestShell != nil {
		if err := p.TestShell([]string{"/bin/sh", "-c", text, shim}, level); err != nil {
			return err
		}
	}
	p.writeOwnFile(p.open(shim), text)
	f, path := p.shellSetting(a)
	p.set(f, path, shim)
	return nil
}

// overrides returns "FILE sets PATH" for the first of files that sets path to something other than own, or "".
func (p *Plan) overrides(files []string, own any, path ...string) string {
	for _, name := range files {
		if other := p.get(p.open(name), path...); other != nil && !equalJSON(other, own) {
			return name + " sets " + strings.Join(path, ".")
		}
	}
	return ""
}

// inProject returns files of those names in the project's directory and those above it.
func (p *Plan) inProject(names ...string) (paths []string) {
	for dir := p.Project; dir != p.User && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// confineClaude adds deny rules so that Claude Code's file tools, which run outside the shell, cannot get round confinement.
func confineClaude(p *Plan, a Agent) {
	f, _ := p.shellSetting(a)
	p.include(f, []string{"permissions", "deny"}, "Edit(~/.local/share/keygrant/**)", "Edit(/"+p.Program+"*)", "Read(//proc/*/environ)")
	for _, dir := range append(confine.Keyrings(p.User), confine.FileDirs()...) {
		p.include(f, []string{"permissions", "deny"}, "Read(/"+dir+"/**)")
	}
	for _, store := range confine.ManagerStores(p.User, p.Getenv) {
		p.include(f, []string{"permissions", "deny"}, "Read(/"+store+")", "Read(/"+store+"/**)")
	}
}

func claudeOverridden(p *Plan, a Agent) string {
	f, path := p.shellSetting(a)
	files := append(p.inProject(".claude/settings.local.json", ".claude/settings.json"), p.claudeManagedFile())
	return p.overrides(files, p.get(f, path...), path...)
}

//go:embed opencode_plugin.js
var opencodePlugin string

func confineOpencode(p *Plan, a Agent) {
	hidden := slices.Concat([]string{p.Home, "/proc"}, confine.FileDirs(), confine.Keyrings(p.User))
	hidden = append(hidden, confine.ManagerStores(p.User, p.Getenv)...)
	p.writeOwnFile(p.open(a.plugin()), strings.NewReplacer(
		`["HIDDEN"]`, string(toJSON(hidden)),
		`["FIXED"]`, string(toJSON(append(confine.Settings(p.User, p.Getenv), p.Program, p.Program+"-ts", p.Program+"-confine"))),
	).Replace(opencodePlugin))
}

func opencodeOverridden(p *Plan, a Agent) string {
	files := p.inProject("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
	for _, t := range a.others {
		files = append(files, t.file)
	}
	return p.overrides(files, p.get(p.open(a.user.file), "shell"), "shell")
}

// confineCodex sets up a permissions profile that denies keygrant's home. It keeps the user's sandbox settings as far as a profile can.
func confineCodex(p *Plan, a Agent) {
	f := p.open(a.user.file)
	profile, _ := p.get(f, "default_permissions").(string)
	mode, _ := p.get(f, "sandbox_mode").(string)
	if profile == "" || strings.HasPrefix(profile, ":") {
		base := ":workspace"
		if profile == ":read-only" || profile == "" && mode == "read-only" {
			base = ":read-only"
		}
		hasNetwork := strings.Contains(profile+mode, "full-access") || p.get(f, "sandbox_workspace_write", "network_access") == true
		profile = serverName
		p.set(f, []string{"default_permissions"}, profile)
		p.set(f, []string{"permissions", profile, "extends"}, base)
		for _, root := range stringList(p.get(f, "sandbox_workspace_write", "writable_roots")) {
			p.set(f, []string{"permissions", profile, "filesystem", root}, "write")
		}
		if hasNetwork {
			p.set(f, []string{"permissions", profile, "network", "enabled"}, true)
		}
	}
	denied := []string{p.Home}
	if p.OS == "linux" {
		denied = slices.Concat(denied, confine.FileDirs(), confine.Keyrings(p.User), confine.ManagerStores(p.User, p.Getenv))
	}
	// Without a network it refuses every socket by itself.
	if p.OS == "linux" && p.get(f, "permissions", profile, "network", "enabled") == true {
		denied = append(denied, "/tmp/.X11-unix", fmt.Sprint("/tmp/tmux-", os.Getuid()),
			cmp.Or(p.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid())))
	}
	for _, dir := range denied {
		p.set(f, []string{"permissions", profile, "filesystem", dir}, "deny")
	}
	excludeSessions(p, f)
}

// excludeSessions hides password managers' session variables from Codex's commands. Codex has two settings for that, which
// cannot be mixed.
func excludeSessions(p *Plan, f *file) {
	const policy = "shell_environment_policy"
	if p.get(f, policy, "filters") == nil {
		p.include(f, []string{policy, "exclude"}, confine.SessionVariables()...)
		return
	}
	for _, pattern := range confine.SessionVariables() {
		p.set(f, []string{policy, "filters", pattern}, "exclude")
	}
}

func codexOverridden(p *Plan, a Agent) string {
	f := p.open(a.user.file)
	files, profile := p.inProject(".codex/config.toml"), p.get(f, "default_permissions")
	name, _ := profile.(string)
	why := cmp.Or(
		p.overrides(files, profile, "default_permissions"),
		p.overrides(files, nil, "sandbox_mode"),
		p.overrides(files, nil, "permissions", name),
	)
	if p.get(f, "permissions", name, "network", "enabled") == true && p.OS == "linux" {
		return cmp.Or(why, codexReachesX11)
	}
	return why
}

const codexReachesX11 = "with its network on, Codex's sandbox leaves an X11 display within reach"
