//go:build unix

package agentshell

import (
	"os"
	"strings"

	"keygrant/internal/project/moved"
	"keygrant/internal/run/confine"
)

// explain prints what a command that failed seems to have lacked.
func explain(printed *moved.Excerpt, level confine.Level) {
	head, tail := printed.Ends()
	var notes []string
	here, _ := os.Getwd()
	if hint := MovedHint(head+"\n"+tail, here); hint != "" {
		notes = append(notes, hint)
	}
	if needs := level.Explain(tail); needs != "" {
		notes = append(notes, "this shell is confined, and the command seems to need "+needs+". "+
			confine.Remedy(needs, `If so, use run_with_secrets with "unconfined": true, or ask the user.`))
	}
	if notes != nil && !strings.HasSuffix(tail, "\n") {
		_, _ = os.Stderr.WriteString("\n")
	}
	for _, text := range notes {
		note(text)
	}
}
