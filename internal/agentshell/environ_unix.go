//go:build unix

package agentshell

import (
	"os"
	"slices"
	"strings"

	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
)

// environ returns the real shell's environment. It lacks the secrets of any keygrant command that the agent was started in,
// as those were approved for the agent's own process. A variable that the person set stays, and is only masked.
func environ(prints *redact.Fingerprints, realShell string) []string {
	given, isInCommand := run.Given()
	user, _ := os.UserHomeDir()
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return isInCommand && (slices.Contains(given, name) || prints.Find([]byte(value)) != nil)
	})
	// Otherwise a program that runs `$SHELL -c COMMAND > FILE` would get markers in its file.
	if strings.HasPrefix(os.Getenv("SHELL"), confine.ShellDir(user)) {
		env = append(env, "SHELL="+realShell)
	}
	return append(env, maskedVariable+"=1")
}
