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

// AddHooks has an agent send its tools' calls and results, and its prompts, through keygrant.
func (p *Plan) AddHooks(a Agent) {
	dialect, hasHooks := agenthook.Dialects[a.Name]
	if !hasHooks {
		return
	}
	p.agent = a.Name
	f := p.open(a.hooksFile())
	if a.Name == "opencode" {
		p.own(f, p.hooksPlugin(a))
		return
	}
	group := p.hookGroup(a)
	for _, event := range dialect.All() {
		p.addToList(f, &step{Path: []string{"hooks", event}, Item: serverName, New: group}, group, string(encoded(group)))
	}
	if a.Name == "codex" && (f.changed() || !p.codexTrusts(a)) {
		p.advise("Codex skips a new hook without a word, and then nothing is masked: %s.", trustAdvice)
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
	return strings.Replace(opencodeHooks, `["COMMAND"]`, string(encoded(p.hookWords(a))), 1)
}

// hookGroup returns the entry that each event gets.
func (p *Plan) hookGroup(a Agent) map[string]any {
	handler := map[string]any{"type": "command", "command": p.hookScript(a)}
	if words := p.hookWords(a); p.OS == "windows" && a.Name == "claude" {
		// Its shell there may be either of two, and with args it uses none.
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
	// An agent fills in $NAME in its settings, whatever the quotes, so the quotes are closed after each $.
	// Status 1 is the only one that every agent takes for a warning, so a keygrant that was removed blocks nothing.
	return strings.ReplaceAll(shell.Join(words), "$", "$''") + " || exit 1"
}
