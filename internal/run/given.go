package run

import (
	"os"
	"strings"
)

// GivenVariable tells an exec inside a command what that command was given: its environment's name, and then
// VARIABLE:TAG for each secret. A forged one releases nothing: at most, the inner exec does without a secret.
const GivenVariable = "KEYGRANT_GIVEN"

// ShellVariable is PROJECT:ENVIRONMENT in the shell that exec opens, for the person's prompt.
const ShellVariable = "KEYGRANT_SHELL"

// Given reports whether this process is inside a command that keygrant ran. It returns the variables that hold or list its secrets.
func Given() (variables []string, isInCommand bool) {
	for word := range strings.FieldsSeq(os.Getenv(GivenVariable)) {
		if variable, _, isSecret := strings.Cut(word, ":"); isSecret {
			variables = append(variables, variable)
		}
	}
	return append(variables, GivenVariable, ShellVariable), variables != nil || os.Getenv(requestVariable) != ""
}
