//go:build unix

package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatUndoesAConfinedShellIsWarnedOf(t *testing.T) {
	const shim = "../.local/share/keygrant/shell/bash"
	for _, c := range []struct{ agent, file, text, want string }{
		{"claude", ".claude/settings.local.json", `{"env": {"OTHER": "1"}}`, ""},
		{"claude", ".claude/settings.local.json", `{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}`, "sets env.CLAUDE_CODE_SHELL"},
		{"claude", ".claude/settings.json", `{"env": {"CLAUDE_CODE_SHELL": ""}}`, "sets env.CLAUDE_CODE_SHELL"},
		{"claude", ".claude/settings.json", `{"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}` + strings.Repeat(" ", 1<<20), "cannot be read"},
		{"claude", shim, "", "is missing"},
		{"claude", shim, "#!/bin/sh\nexec /bin/bash \"$@\"\n", "is not as init wrote it"},
		{"opencode", "opencode.json", `{"shell": "/bin/sh"}`, "sets shell"},
		{"opencode", ".opencode/opencode.jsonc", "// mine\n" + `{"shell": "/bin/sh"}`, "sets shell"},
		{"opencode", "../.config/opencode/plugins/keygrant.js", "", "plugin"},
		{"codex", ".codex/config.toml", `sandbox_mode = "danger-full-access"`, "sets sandbox_mode"},
		{"codex", ".codex/config.toml", `default_permissions = ":danger-full-access"`, "sets default_permissions"},
	} {
		m := confining(t, nil)
		picked, _ := m.Pick([]string{c.agent})
		if err := m.Init(picked, nil, nil).Apply(); err != nil {
			t.Fatal(err)
		}
		m.Level = "" // a server has not tested it
		if got := m.ShellWarnings(); got != nil {
			t.Fatalf("just after init: %q", got)
		}
		path := filepath.Join(m.Project, c.file)
		_ = os.Remove(path)
		if c.text != "" && (os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(c.text), 0o700) != nil) {
			t.Fatal("cannot write", path)
		}
		got := strings.Join(m.ShellWarnings(), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %.60q: got %q, want %q", c.file, c.text, got, c.want)
		}
	}
}

func TestAMacIsNotAdvisedToConfineAgentsThatThisWouldBreak(t *testing.T) {
	for _, a := range confining(t, nil).Agents() {
		isAdvised := strings.Contains(a.LauncherAdvice("darwin"), "keygrant confine")
		if a.HasShell() && isAdvised != (a.Name == "gemini" || a.Name == "opencode") {
			t.Errorf("%s: %s", a.Name, a.LauncherAdvice("darwin"))
		}
	}
}
