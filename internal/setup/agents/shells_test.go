//go:build unix

package agents

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"keygrant/internal/run/confine"
)

func confining(t *testing.T, variables map[string]string) Machine {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	return Machine{
		Program: user + "/bin/keygrant", Home: user + "/home", User: user, Project: user + "/project", OS: runtime.GOOS,
		Getenv: func(name string) string { return variables[name] }, Confine: true, Level: confine.Namespaces,
	}
}

func TestConfinementGuardsEveryFileThatInitReadsOrWrites(t *testing.T) {
	for _, variables := range []map[string]string{nil, {
		"CLAUDE_CONFIG_DIR": "/a", "CODEX_HOME": "/b", "GEMINI_CLI_HOME": "/c", "XDG_CONFIG_HOME": "/d", "OPENCODE_CONFIG": "/e.json", "OPENCODE_CONFIG_DIR": "/f", "CURSOR_CONFIG_DIR": "/g", "COPILOT_HOME": "/h",
	}} {
		m := confining(t, variables)
		guarded := append(confine.Settings(m.User, m.Getenv), confine.ProjectFiles(m.Project)...)
		for _, path := range append(m.ConfigFiles(), m.Init(m.Agents(), nil, nil).Changed()...) {
			if filepath.Ext(path) != ".md" && !slices.ContainsFunc(guarded, func(own string) bool { return strings.HasPrefix(path+"/", own+"/") }) {
				t.Errorf("confined code could change %s", path)
			}
		}
	}
}

func TestCodexKeepsWhatItsSandboxAllowed(t *testing.T) {
	for before, want := range map[string]string{
		"":                                    `":workspace"`,
		`sandbox_mode = "read-only"`:          `":read-only"`,
		`sandbox_mode = "danger-full-access"`: "enabled = true",
		"[sandbox_workspace_write]\nwritable_roots = [\"/data\"]": `"/data" = "write"`,
		"[shell_environment_policy]\nexclude = [\"AWS_*\"]":       `"BW_SESSION"`,
		"[shell_environment_policy.filters]\nA = \"exclude\"":     `BW_SESSION = "exclude"`,
		`default_permissions = "mine"`:                            "mine",
	} {
		m := confining(t, nil)
		codex, _ := m.Pick([]string{"codex"})
		file := codex[0].user.file
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil || os.WriteFile(file, []byte(before+"\n"), 0o600) != nil {
			t.Fatal(err)
		}
		err := m.Init(codex, nil, nil).Apply()
		if text, _ := os.ReadFile(file); err != nil || !strings.Contains(string(text), want) || !strings.Contains(string(text), `"`+m.Home+`" = "deny"`) {
			t.Errorf("%q became:\n%s\n%v", before, text, err)
		}
		undo := NewPlan(m)
		undo.Undo(nil, nil)
		err = undo.Apply()
		if text, _ := os.ReadFile(file); err != nil || string(text) != before+"\n" {
			t.Errorf("%q came back as %q, %v", before, text, err)
		}
	}
}

// Codex's sandbox fails to start if two of them lack the same parent, in a place that it can write to.
func TestTheKeyringsThatCodexDeniesHaveAParent(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "")
	m := confining(t, nil)
	m.OS = "linux"
	codex, _ := m.Pick([]string{"codex"})
	if err := m.Init(codex, nil, nil).Commit(func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	for _, keyring := range confine.Keyrings(m.User) {
		if _, err := os.Stat(filepath.Dir(keyring)); err != nil {
			t.Error(err)
		}
	}
}

func TestManagedSettingsThatReplaceTheShellAreNoticedOnAMac(t *testing.T) {
	const managed = "/Library/Application Support/ClaudeCode/managed-settings.json"
	m := confining(t, nil)
	m.OS = "darwin"
	claude, _ := m.Pick([]string{"claude"})
	p := NewPlan(m)
	p.open(managed).text = `{"env": {"CLAUDE_CODE_SHELL": "/bin/zsh"}}`
	if why := claudeOverridden(p, claude[0]); !strings.Contains(why, managed) {
		t.Errorf("the override was reported as %q", why)
	}
}
