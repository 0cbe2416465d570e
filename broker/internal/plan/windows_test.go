package plan

import (
	"strings"
	"testing"

	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

func TestASecretWrittenForAnotherShellIsRefused(t *testing.T) {
	for _, c := range []struct{ shell, script, advice string }{
		{"bash", "curl -u %K% x", `write "$K"`}, {"bash", "curl -u $env:K x", `write "$K"`}, {"bash", `date +%Y%m%d; curl -u "$K" x`, ""},
		{"pwsh", "curl -u %k% x", "write $env:K"}, {"pwsh", `curl -u "it's $K" x`, "write $env:K"}, {"pwsh", `$K = $env:K; curl -u "$K" x`, ""}, {"pwsh", `sh -c 'echo $K'`, ""},
	} {
		analysis, err := pin.Follow(t.Context(), pin.Invocation{Shell: c.shell, Script: c.script, Dir: t.TempDir(), Env: shell.NewEnv(nil), Windows: true})
		if err == nil {
			err = checkForWindows(c.script, run.Shell{Name: c.shell}, analysis, []Binding{{Var: "K"}})
		}
		if (err == nil) != (c.advice == "") || err != nil && !strings.HasSuffix(err.Error(), c.advice) {
			t.Errorf("%s in %s: %v", c.script, c.shell, err)
		}
	}
}
