package agents

import (
	"errors"
	"strings"
	"testing"

	"keygrant/internal/agenthook"
)

func (x *fixture) addHooks() (said string) {
	x.Helper()
	p := NewPlan(x.Machine)
	for _, a := range x.Agents() {
		p.AddHooks(a)
	}
	x.must(p.Apply())
	return strings.Join(p.Advice, "\n")
}

const ownHooks = `{
  "hooks": {
    "PreToolUse": [
      {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]} // mine
    ],
    "PostToolUse": []
  }
}
`

func TestHooksGoBesideThePersonsOwnAndComeOutAgain(t *testing.T) {
	for _, system := range []string{"linux", "windows"} {
		before := map[string]string{".claude/settings.json": ownHooks, ".gemini/settings.json": "{\r\n\t\"theme\": \"dark\"\r\n}\r\n"}
		x := newFixture(t, before)
		x.OS = system
		x.has(x.addHooks(), "/hooks")
		once := x.files()
		x.has(once[".claude/settings.json"], `"lint"`, "// mine", "UserPromptSubmit")
		x.has(once[".config/opencode/plugins/keygrant-hooks.js"], `"--agent-hook","opencode"`)
		x.addHooks()
		x.holds(once)

		x.Program = "/moved/keygrant"
		x.addHooks()
		for _, name := range []string{".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"} {
			if text := x.files()[name]; strings.Count(text, agenthook.Word) != 3 || strings.Count(text, "/moved/") != 3 {
				t.Errorf("%s is %s", name, text)
			}
		}
		x.undo()
		x.holds(before)
	}
}

func TestUndoNamesAHookThatWasEdited(t *testing.T) {
	x := newFixture(t, nil)
	x.addHooks()
	x.edit(".codex/hooks.json", `"type"`, `"timeout": 5, "type"`)
	x.has(x.undo(), "hooks.PreToolUse", "remove it yourself")
}

func TestWhatTurnsHooksOffIsNoticed(t *testing.T) {
	for _, c := range []struct{ agent, file, text, want string }{
		{"claude", "p/.claude/settings.local.json", `{"disableAllHooks": true}`, "sets disableAllHooks"},
		{"claude", ".claude/settings.json", ownHooks, ErrHooksMissing.Error()},
		{"codex", ".codex/config.toml", "[features]\nhooks = false\n", "sets features.hooks"},
		{"codex", ".codex/config.toml", "", ErrHooksUntrusted.Error()},
		{"gemini", "p/.gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, "sets hooksConfig.enabled"},
		{"opencode", ".config/opencode/plugins/keygrant-hooks.js", "", ErrHooksMissing.Error()},
	} {
		x := newFixture(t, nil)
		x.addHooks()
		x.write(c.file, c.text)
		if _, err := NewPlan(x.Machine).CheckHooks(t.Context(), x.agent(c.agent)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s, %s has %v", c.file, c.agent, err)
		}
	}
	x := newFixture(t, nil)
	if _, err := NewPlan(x.Machine).CheckHooks(t.Context(), x.agent("cursor")); !errors.Is(err, ErrHooksUnsupported) {
		t.Error(err)
	}
}
