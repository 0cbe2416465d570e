package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/run"
)

var (
	cmdVariable        = regexp.MustCompile(`%(\w+)%`)
	powerShellVariable = regexp.MustCompile(`(?i)\$\{?env:(\w+)`)
)

// checkForWindows refuses a command that uses another shell's syntax for a secret's variable, or whose arguments Windows would alter.
func checkForWindows(script string, shell run.Shell, analysis *pin.Result, bindings []Binding) error {
	written := map[string]string{}
	matches := cmdVariable.FindAllStringSubmatch(script, -1)
	if !shell.IsPowerShell() && !slices.ContainsFunc(analysis.Programs, isPowerShell) {
		matches = append(matches, powerShellVariable.FindAllStringSubmatch(script, -1)...)
	}
	for _, match := range matches {
		written[strings.ToUpper(match[1])] = match[0]
	}
	if shell.IsPowerShell() {
		for _, name := range analysis.Unassigned() {
			written[name] = "$" + name
		}
	}
	for _, binding := range bindings {
		if wrong := written[strings.ToUpper(binding.Var)]; wrong != "" {
			const text = "the command runs in %s, where %s is not the secret: write %s"
			return fmt.Errorf(text, shell.Title, wrong, shell.Variable(binding.Var))
		}
	}
	if analysis.AlteredArgument != "" {
		return fmt.Errorf("%s: run the real program directly, or put the argument in a file or a variable", analysis.AlteredArgument)
	}
	return nil
}

func isPowerShell(program pin.Program) bool {
	name := strings.ToLower(program.Name)
	return strings.Contains(name, "powershell") || strings.Contains(name, "pwsh")
}
