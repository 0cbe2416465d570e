package agents

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOnWindowsTheDenyRulesCoverPowerShell(t *testing.T) {
	x := newFixture(t, nil)
	x.OS = "windows"
	x.Home = filepath.Join(x.User, ".keygrant")
	x.Confine = true
	agents, err := x.Pick([]string{"claude", "codex", "opencode"})
	x.must(err)
	plan := x.Init(agents, nil, nil)
	x.must(plan.Apply())
	files := x.files()
	for file, rules := range map[string][]string{
		".claude/settings.json":          {"Bash(cmdkey *)", "PowerShell(cmdkey *)", "PowerShell(vaultcmd.exe *)", "PowerShell(*.keygrant*)"},
		".codex/rules/keygrant.rules":    {"Get-Content", "cmdkey.exe"},
		".config/opencode/opencode.json": {`*.keygrant\\*`, "*.keygrant/*"},
	} {
		for _, rule := range rules {
			if !strings.Contains(files[file], rule) {
				t.Errorf("%s lacks %s:\n%s", file, rule, files[file])
			}
		}
	}
	if steps := strings.Join(plan.NextSteps(false, true), "\n"); strings.Contains(steps, "sandbox") || strings.Contains(steps, "keygrant confine") {
		t.Errorf("the advice is for another system:\n%s", steps)
	}
}
