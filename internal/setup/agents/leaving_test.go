//go:build unix

package agents

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/sys/disk"
)

func TestAShellSaysHowToMendTheSettingsOnceTheProgramsAreGone(t *testing.T) {
	m := confining(t, nil)
	m.Program = m.User + "/it's $(touch ran) %s/keygrant"
	both, _ := m.Pick([]string{"claude", "opencode"})
	if err := m.Init(both, nil, nil).Apply(); err != nil {
		t.Fatal(err)
	}
	if replan := m.Init(both, nil, nil); replan.Changed() != nil {
		t.Errorf("a second run changes %v", replan.Changed())
	}
	for _, a := range both {
		p := NewPlan(m)
		f, path := p.shellSetting(a)
		cmd := exec.Command(p.get(f, path...).(string), "-c", "touch ran")
		cmd.Dir = m.User
		out, err := cmd.CombinedOutput()
		if err == nil || disk.Exists(filepath.Join(m.User, "ran")) {
			t.Errorf("the shell of %s ran the command", a.Name)
		}
		for _, want := range []string{m.Program, strings.Join(path, ".") + " from " + f.path, both[1].plugin()} {
			if !strings.Contains(string(out), want) {
				t.Errorf("the shell of %s does not name %s:\n%s", a.Name, want, out)
			}
		}
	}
}

func TestNoSettingNamesAShellThatCouldNotBeWritten(t *testing.T) {
	m := confining(t, nil)
	claude, _ := m.Pick([]string{"claude"})
	if err := os.WriteFile(m.User+"/.local", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := m.Init(claude, nil, nil).Apply(); err == nil || disk.Exists(m.User+"/.claude/settings.json") {
		t.Errorf("the settings were written first: %v", err)
	}
}
