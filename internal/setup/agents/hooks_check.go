package agents

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/internal/agenthook"
)

// The reasons that an agent's tools are not masked yet.
var (
	ErrHooksUnsupported = errors.New("keygrant has no hooks for it")
	ErrHooksMissing     = errors.New("keygrant's hooks are missing, or not as init writes them")
	ErrHooksUntrusted   = errors.New("it skips keygrant's hooks until you trust them")
)

// CheckHooks runs the agent's hooks. If they would not mask in this project, it returns the reason and the fix.
func (p *Plan) CheckHooks(ctx context.Context, a Agent) (fix string, err error) {
	if _, hasHooks := agenthook.Dialects[a.Name]; !hasHooks {
		return "", ErrHooksUnsupported
	}
	fix = "run `keygrant init " + a.Name + "`"
	arePresent, setting := p.hasHooks(a), p.hooksOff(a)
	switch {
	case p.err != nil:
		return "fix that file", p.err
	case !arePresent:
		return fix, ErrHooksMissing
	case setting != "":
		return "remove that setting", errors.New(setting + " turns keygrant's hooks off")
	case a.Name == "codex" && !p.codexTrusts(a):
		return trustAdvice, ErrHooksUntrusted
	}
	return "fix the cause, or " + fix, p.tryHook(ctx, a)
}

func (p *Plan) hasHooks(a Agent) bool {
	if a.Name == "opencode" {
		return p.open(a.hooksFile()).text == p.hooksPlugin(a)
	}
	return !slices.ContainsFunc(agenthook.Dialects[a.Name].All(), func(event string) bool { return p.hookIndex(a, event) < 0 })
}

func (p *Plan) hookIndex(a Agent, event string) int {
	return indexOf(p.get(p.open(a.hooksFile()), "hooks", event), p.hookGroup(a))
}

// hooksOff names a setting that turns the hooks off, if there is one.
func (p *Plan) hooksOff(a Agent) string {
	switch a.Name {
	case "claude":
		managed := p.claudeManagedFile()
		files := append(p.inProject(".claude/settings.local.json", ".claude/settings.json"), a.hooksFile(), managed)
		return cmp.Or(p.overrides(files, false, "disableAllHooks"), p.overrides([]string{managed}, false, "allowManagedHooksOnly"))
	case "codex":
		files := append(p.inProject(".codex/config.toml"), a.user.file, "/etc/codex/config.toml", "/etc/codex/requirements.toml")
		return cmp.Or(p.overrides(files, true, "features", "hooks"), p.overrides(files, true, "features", "codex_hooks"),
			p.overrides(files, false, "allow_managed_hooks_only"))
	case "gemini":
		system := cmp.Or(p.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), p.systemFile("GeminiCli", "gemini-cli", "settings.json"))
		files := append(p.inProject(".gemini/settings.json"), a.hooksFile(), system)
		for _, name := range files {
			if indexOf(p.get(p.open(name), "hooksConfig", "disabled"), p.hookScript(a)) >= 0 {
				return name + " sets hooksConfig.disabled"
			}
		}
		return p.overrides(files, true, "hooksConfig", "enabled")
	}
	if slices.Contains([]string{"1", "true"}, p.Getenv("OPENCODE_PURE")) {
		return "the environment sets OPENCODE_PURE"
	}
	return ""
}

// systemFile returns where an administrator keeps an agent's settings.
func (m Machine) systemFile(macDir, linuxDir, name string) string {
	if m.OS == "darwin" {
		return filepath.Join("/Library/Application Support", macDir, name)
	}
	return filepath.Join("/etc", linuxDir, name)
}

func (m Machine) claudeManagedFile() string {
	return m.systemFile("ClaudeCode", "claude-code", "managed-settings.json")
}

// codexTrusts reports whether Codex has a trust record for each hook. It cannot verify the record's hash, whose format is private.
func (p *Plan) codexTrusts(a Agent) bool {
	events := agenthook.Dialects[a.Name].All()
	for i, name := range []string{"pre_tool_use", "post_tool_use", "user_prompt_submit"} {
		key := fmt.Sprintf("%s:%s:%d:0", a.hooksFile(), name, p.hookIndex(a, events[i]))
		state, _ := p.get(p.open(a.user.file), "hooks", "state", key).(map[string]any)
		if state["trusted_hash"] == nil || state["enabled"] == false {
			return false
		}
	}
	return true
}

// tryHook runs the hook as the agent would, on a tool's result that holds a made-up key.
func (p *Plan) tryHook(ctx context.Context, a Agent) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	words := p.hookWords(a)
	switch {
	case a.Name == "opencode", a.Name == "claude" && p.OS == "windows":
	case p.OS == "windows":
		words = []string{"powershell", "-NoProfile", "-Command", p.hookScript(a)}
	default:
		words = []string{"/bin/sh", "-c", p.hookScript(a)}
	}
	key := "ghp_" + strings.Repeat("m4deUp0K9", 4)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin = bytes.NewReader(toJSON(map[string]string{"hook_event_name": agenthook.Dialects[a.Name].AfterTool, "tool_response": key}))
	reply, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(reply, []byte(":REDACTED]")) || bytes.Contains(reply, []byte(key)) {
		return fmt.Errorf("its hook did not mask a made-up key, and printed %q", bytes.TrimSpace(reply))
	}
	return nil
}
