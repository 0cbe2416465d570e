package prompt

import (
	"slices"

	"keygrant/internal/approval"
)

// ForShell words the prompt for a person's shell.
func (v *Review) ForShell() approval.Request {
	q := v.beginExec("this shell")
	const warning = "Whatever is typed in this shell gets these secrets. Allow it only if you just ran keygrant exec yourself."
	q.Warnings = slices.Insert(q.Warnings, 0, warning)
	return v.end(q, "this shell, until it exits", "")
}
