package agentshell

import (
	"maps"
	"os"
	"slices"
	"strings"

	"keygrant/internal/project/moved"
)

// maxNamed is how many variables a hint names.
const maxNamed = 3

// MovedHint returns a line that names run_with_secrets, if the output of a command that failed in dir names a moved variable.
func MovedHint(output, dir string) string {
	names := slices.Sorted(maps.Keys(moved.Find(output, dir, func(name string) bool { return os.Getenv(name) != "" })))
	if names == nil {
		return ""
	}
	return "this shell does not have " + strings.Join(names[:min(len(names), maxNamed)], ", ") +
		", which keygrant keeps for this project. If the command needs that, run it with the MCP tool run_with_secrets."
}
