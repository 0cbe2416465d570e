package agents

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Deny rules stop an agent that comes across the store by accident. They do not stop one that searches for it.

const denyMessage = "Use the keygrant tool run_with_secrets"

// keychainTools returns the commands that read or change the keychain.
func (m Machine) keychainTools() []string {
	switch m.OS {
	case "darwin":
		return []string{"security find-generic-password", "security dump-keychain", "security delete-generic-password", "security export"}
	case "windows":
		return []string{"cmdkey", "cmdkey.exe", "vaultcmd", "vaultcmd.exe", "Get-StoredCredential"}
	}
	return []string{"secret-tool", "kwallet-query"}
}

// homeSuffix returns the home's path relative to the user's home directory, if it is inside that. A rule on this part
// matches ~, $HOME and the full path alike.
func (m Machine) homeSuffix() (suffix string, underUser bool) {
	suffix, underUser = strings.CutPrefix(m.Home, m.User+string(filepath.Separator))
	return filepath.ToSlash(suffix), underUser
}

func denyRulesClaude(p *Plan, a Agent) {
	f := p.open(filepath.Join(a.dir, "settings.json"))
	// One slash would mean a path from the settings file, and a drive is written /c.
	home := "/" + regexp.MustCompile(`^(\w):`).ReplaceAllStringFunc(filepath.ToSlash(p.Home), func(drive string) string {
		return "/" + strings.ToLower(drive[:1])
	})
	if suffix, underUser := p.homeSuffix(); underUser {
		home = "~/" + suffix
	}
	rules := []string{"Read(" + home + "/**)", "Edit(" + home + "/**)"}
	for _, tool := range p.keychainTools() {
		rules = append(rules, "Bash("+tool+" *)")
	}
	if p.OS == "windows" {
		rules = append(rules, p.powerShellRules()...)
	}
	p.include(f, []string{"permissions", "deny"}, rules...)
	p.include(f, []string{"permissions", "allow"}, "mcp__"+serverName)
}

// powerShellRules are for Claude Code's second shell, to which no Bash rule applies.
func (m Machine) powerShellRules() (rules []string) {
	for _, tool := range m.keychainTools() {
		rules = append(rules, "PowerShell("+tool+" *)")
	}
	suffix, _ := m.homeSuffix()
	return append(rules, "PowerShell(*"+strings.ReplaceAll(suffix, "/", "*")+"*)") // either slash may be written
}

func denyRulesCodex(p *Plan, a Agent) {
	rules := "# Written by keygrant init.\n"
	forbid := func(pattern any) {
		rules += fmt.Sprintf("prefix_rule(pattern=%s, decision=\"forbidden\", justification=%q)\n", toJSON(pattern), denyMessage)
	}
	for _, tool := range p.keychainTools() {
		forbid(strings.Fields(tool))
	}
	fileTools := strings.Fields("cat head tail less cp mv rm jq base64")
	if p.OS == "windows" {
		fileTools = append(fileTools, strings.Fields("Get-Content Copy-Item Move-Item Remove-Item gc type copy move del")...)
	}
	forbid([][]string{fileTools, {p.Home, filepath.Join(p.Home, "store.json")}})
	p.appendText(p.open(filepath.Join(a.dir, "rules", "keygrant.rules")), rules)
}

func denyRulesGemini(p *Plan, a Agent) {
	rules := "# Written by keygrant init.\n"
	deny := func(tool, key, value string) {
		rules += fmt.Sprintf("[[rule]]\ntoolName = %q\n%s = %s\ndecision = \"deny\"\npriority = 900\ndenyMessage = %q\n",
			tool, key, toJSON(value), denyMessage)
	}
	for _, tool := range p.keychainTools() {
		deny("run_shell_command", "commandPrefix", tool)
	}
	suffix, _ := p.homeSuffix()
	for _, tool := range strings.Fields("run_shell_command read_file read_many_files write_file replace") {
		deny(tool, "argsPattern", strings.ReplaceAll(regexp.QuoteMeta(suffix), "/", `[/\\]+`))
	}
	p.appendText(p.open(filepath.Join(a.dir, "policies", "keygrant.toml")), rules)
}

func denyRulesOpencode(p *Plan, a Agent) {
	f := p.open(a.user.file)
	deny := func(tool, pattern string) {
		// A single word, such as "ask", becomes the rule for *, which later rules override.
		for _, path := range [][]string{{"permission"}, {"permission", tool}} {
			// Our object would override a word in a lower-priority file, so copy that word here.
			setting := p.get(f, path...)
			for _, t := range slices.Backward(a.lower) {
				if setting == nil {
					setting = p.get(p.open(t.file), path...)
				}
			}
			if word, ok := setting.(string); ok {
				p.set(f, path, map[string]any{"*": word})
			}
		}
		p.set(f, []string{"permission", tool, pattern}, "deny")
	}
	for _, tool := range p.keychainTools() {
		deny("bash", tool+" *")
	}
	suffix, _ := p.homeSuffix()
	for _, tool := range []string{"bash", "read", "edit"} {
		deny(tool, "*"+suffix+"/*")
		if p.OS == "windows" {
			deny(tool, "*"+strings.ReplaceAll(suffix+"/*", "/", `\`))
		}
	}
}

func denyRulesCursor(p *Plan, _ Agent) {
	home := filepath.ToSlash(p.Home)
	rules := []string{"Read(" + home + "/**)", "Write(" + home + "/**)"}
	for _, tool := range p.keychainTools() {
		rules = append(rules, "Shell("+strings.Fields(tool)[0]+")")
	}
	for _, dir := range []string{p.cursorCLI(), filepath.Join(p.User, ".cursor")} {
		// Only Cursor's command-line agent has deny rules, and it makes this file.
		if f := p.open(filepath.Join(dir, "cli-config.json")); f.existed {
			p.include(f, []string{"permissions", "deny"}, rules...)
		}
	}
}

// denyRulesVSCode forces a prompt, as VS Code cannot deny.
func denyRulesVSCode(p *Plan, a Agent) {
	f := p.open(filepath.Join(a.dir, "settings.json"))
	suffix, _ := p.homeSuffix()
	for _, rule := range append(p.keychainTools(), "/"+strings.ReplaceAll(regexp.QuoteMeta(suffix), "/", `[\/\\]`)+"/") {
		p.set(f, []string{"chat.tools.terminal.autoApprove", rule}, false)
	}
}
