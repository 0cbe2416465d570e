package findings

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"keygrant/internal/approval"
)

// changes returns the lines that differ between two texts of a script, with those around them.
func changes(label, before, after string) approval.Document {
	var text strings.Builder
	before, after = before+"\n", after+"\n"
	unified, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), 1) // the edits are consistent
	_, hunks, _ := strings.Cut(unified, "\n@@ ")
	_, hunks, _ = strings.Cut(hunks, "\n")
	for line := range strings.Lines(hunks) {
		if strings.HasPrefix(line, "@@") {
			line = "...\n"
		}
		text.WriteString(line)
	}
	title := "changes to the script " + label
	return approval.Document{Title: title, Text: strings.TrimSuffix(text.String(), "\n"), Diff: true, Optional: true}
}
