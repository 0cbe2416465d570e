//go:build linux && interop

package run

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestInteropTheShellsOfWindows starts Linux's builds of them as they are started there.
func TestInteropTheShellsOfWindows(t *testing.T) {
	const value = `é&b^c%OS%"$(x)'`
	for _, c := range []struct {
		shell, script, want string
		status              int
	}{
		{"bash", "printf '%s|' \"$K\" 'é\\\\\"' \"$KEYGRANT_COMMAND\" $#\nexit 7", value + `|é\\"||0|`, 7},
		{"pwsh", "\"$env:K|\" + 'é\\\\\"' +\n\"|$env:KEYGRANT_COMMAND|\" # comment", value + `|é\\"||`, 0},
		{"pwsh", "sh -c 'exit 7'", "", 7},
		{"pwsh", "sh -c 'exit 7'; [pscustomobject]@{Name = 'tabled'}", "tabled", 0},
		{"pwsh", "[pscustomobject]@{Name = 'tabled'}; Get-Item missing", "tabled", 1},
		{"pwsh", "exit 3", "", 3},
		{"pwsh", "throw 'thrown'", "thrown", 1},
		{"pwsh", "echo ran |", "empty pipe", 1},
	} {
		command := Shell{Name: c.shell}.commandViaEnv(c.script)
		command.Env = []string{"K=" + value, "PATH=" + os.Getenv("PATH") + ":", "HOME=" + t.TempDir(), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off"}
		cmd := exec.CommandContext(t.Context(), c.shell, command.Args[1:]...)
		cmd.Env = append(command.Env, command.windowsVariables()...)
		out, err := cmd.CombinedOutput()
		if !strings.Contains(string(out), c.want) || cmd.ProcessState.ExitCode() != c.status {
			t.Errorf("%s printed %q (%v), want %q and status %d", c.script, out, err, c.want, c.status)
		}
	}
}
