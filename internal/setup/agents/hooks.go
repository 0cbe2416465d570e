package agents

import (
	_ "embed"
	"path/filepath"
	"strings"

	"keygrant/internal/agenthook"
	"keygrant/internal/command/shell"
	"keygrant/internal/run/confine"
)

const trustAdvice = "start codex, type /hooks and trust keygrant's three hooks"

//go:embed opencode_hooks.js
var opencodeHooks string

// AddHooks plans hooks that send the agent's tool calls, tool results and prompts through keygrant.
func (p *Plan) AddHooks(a Agent) {
	dialect, hasHooks := agenthook.Dialects[a.Name]
	if !hasHooks {
		return
	}
	p.agent = a.Name
	f := p.open(a.hooksFile())
	if a.Name == "opencode" {
		p.writeOwnFile(f, p.hooksPlugin(a))
		return
	}
	group := p.hookGroup(a)
	for _, event := range dialect.All() {
		p.addToList(f, &step{Path: []string{"hooks", event}, Item: serverName, New: group}, group, string(toJSON(group)))
	}
	if a.Name == "codex" && (f.changed() || !p.codexTrusts(a)) {
		p.advise("Codex silently skips a new hook, and then nothing is masked: %s.", trustAdvice)
	}
}

func (a Agent) hooksFile() string {
	switch a.Name {
	case "codex":
		return filepath.Join(a.dir, "hooks.json")
	case "opencode":
		return filepath.Join(a.dir, "plugins", "keygrant-hooks.js")
	}
	return filepath.Join(a.dir, "settings.json")
}

func (p *Plan) hookWords(a Agent) []string {
	return []string{confine.QuickProgram(p.Program), agenthook.Word, a.Name, p.Home}
}

func (p *Plan) hooksPlugin(a Agent) string {
	return strings.Replace(opencodeHooks, `["COMMAND"]`, string(toJSON(p.hookWords(a))), 1)
}

// hookGroup returns the entry that each event gets.
func (p *Plan) hookGroup(a Agent) map[string]any {
	handler := map[string]any{"type": "command", "command": p.hookScript(a)}
	if words := p.hookWords(a); p.OS == "windows" && a.Name == "claude" {
		// On Windows its shell may be bash or PowerShell. With args it uses no shell.
		handler["command"], handler["args"] = words[0], words[1:]
	}
	return map[string]any{"hooks": []any{handler}}
}

// hookScript returns the hook's command for sh, or for PowerShell on Windows.
func (p *Plan) hookScript(a Agent) string {
	words := p.hookWords(a)
	if p.OS == "windows" {
		// PowerShell takes curly quotes for straight ones.
		doubled := strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")
		for i, word := range words {
			words[i] = "'" + doubled.Replace(word) + "'"
		}
		return "& " + strings.Join(words, " ")
	}
	// Agents expand $NAME in their settings even inside quotes, so close the quotes after each $. Every agent treats status 1
	// as a warning, so the hook blocks nothing once keygrant is removed.
	return strings.ReplaceAll(shell.Join(words), "$", "$''") + " || exit 1"
}
