package run

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// A Shell runs an agent's commands.
type Shell struct {
	// Name is bash, sh, pwsh or powershell. Title is the name shown to a person.
	Name, Title string
	Path        string
	// Bins are the directories of its own tools, which go first on PATH.
	Bins []string
}

// IsPowerShell reports whether the shell is PowerShell 7 or Windows PowerShell.
func (s Shell) IsPowerShell() bool { return s.Name == "pwsh" || s.Name == "powershell" }

// Variable returns the shell's syntax for the value of a variable.
func (s Shell) Variable(name string) string {
	if s.IsPowerShell() {
		return "$env:" + name
	}
	return `"$` + name + `"`
}

// SearchPath returns path with the shell's own directories in front.
func (s Shell) SearchPath(path string) string {
	return strings.Join(append(slices.Clone(s.Bins), path), ";")
}

// scriptVariable passes the script to the shell on Windows. An argument would not be safe, as each program there has
// its own rules for quotes and backslashes.
const scriptVariable = "KEYGRANT_COMMAND"

// A Handling is a way of passing a secret on Windows that may alter its value.
type Handling int

const (
	// InEnvironment applies to every secret. Git Bash rewrites variables that look like paths.
	InEnvironment Handling = iota
	// AsArgument means in an argument, which Git Bash rewrites in the same way.
	AsArgument
	// ByOldPowerShell means in an argument in Windows PowerShell 5.1, which does not escape quotes.
	ByOldPowerShell
	// ThroughCmd means in the environment of cmd.
	ThroughCmd
	// QuotedInCmd means inside quotes, in a line that cmd parses.
	QuotedInCmd
	// BareInCmd means in a line that cmd parses, possibly outside quotes.
	BareInCmd
)

// A Use is one way that a command handles the secret in a variable.
type Use struct {
	Var string
	How Handling
}

// lookupEnv returns a variable as Windows finds it: the last one wins, whatever its case.
func lookupEnv(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if have, value, _ := strings.Cut(pair, "="); strings.EqualFold(have, name) {
			return value
		}
	}
	return ""
}

// checkUses returns an error if a secret's value would be altered, or partly run as a command.
func (c Command) checkUses() error {
	const instead = "have the program read it from the environment"
	const unknownArgument = " (an argument that is worked out as the command runs counts as every secret)"
	for _, use := range c.Uses {
		value := lookupEnv(c.Env, use.Var)
		switch inCmd := use.How == QuotedInCmd || use.How == BareInCmd; {
		case inCmd && lengthInCmd(value) > maxCmdLine:
			return fmt.Errorf("%s is longer than the %d characters that cmd can take: %s", use.Var, maxCmdLine, instead)
		// Delayed expansion, which the registry can turn on too, acts on ! and ^ even within quotes.
		case inCmd && strings.ContainsAny(value, "\"\r\n!^"), use.How == BareInCmd && strings.ContainsAny(value, "&|<>%()"):
			return fmt.Errorf("%s would be parsed by cmd, in a batch file or a package script, "+
				"and has a character that cmd would act on: %s"+unknownArgument, use.Var, instead)
		case use.How == ByOldPowerShell && (strings.Contains(value, `"`) || strings.HasSuffix(value, `\`)):
			return fmt.Errorf("%s has a character that Windows PowerShell 5.1 alters in an argument: %s, "+
				"or install Git for Windows or PowerShell 7"+unknownArgument, use.Var, instead)
		}
	}
	return nil
}

// neverRewritten matches the values that Git Bash never rewrites: those with no slash, URLs, and base64 that begins with none.
var neverRewritten = regexp.MustCompile(`^[^/]*$|^[a-zA-Z][\w+]+://\S*$|^[\w+][\w+/.-]*=*$`)

func (c Command) mayBeRewritten(how Handling) bool {
	return slices.ContainsFunc(c.Uses, func(use Use) bool {
		return use.How == how && !neverRewritten.MatchString(lookupEnv(c.Env, use.Var))
	})
}

// windowsVariables returns the variables to add to the command's environment on Windows.
func (c Command) windowsVariables() (added []string) {
	// Path conversion is turned off only where it could touch a value, since /c/… and /dev/null need it.
	if c.mayBeRewritten(InEnvironment) {
		added = append(added, "MSYS2_ENV_CONV_EXCL=*")
	}
	if c.mayBeRewritten(AsArgument) {
		added = append(added, "MSYS2_ARG_CONV_EXCL=*")
	}
	if c.script == "" {
		return added
	}
	added = append(added, scriptVariable+"="+c.script, "PATH="+c.shell.SearchPath(lookupEnv(c.Env, "PATH")))
	if lookupEnv(c.Env, "PYTHONIOENCODING") == "" {
		added = append(added, "PYTHONIOENCODING=utf-8")
	}
	if c.shell.Name == "bash" && lookupEnv(c.Env, "MSYSTEM") == "" {
		added = append(added, "MSYSTEM=MINGW64")
	}
	return added
}

// addWindowsNotes adds to a failed command's exit the Windows limits that may have caused the failure.
func (c Command) addWindowsNotes(exit Exit) Exit {
	if exit.Status == 0 || exit.Stopped {
		return exit
	}
	for _, use := range c.Uses {
		if use.How == ThroughCmd && lengthInCmd(lookupEnv(c.Env, use.Var)) > maxCmdLine {
			exit.Notes = append(exit.Notes, fmt.Sprintf("the command runs through cmd, "+
				"which ignores a variable of over %d characters, such as %s: "+
				"start the program without npm or a batch file, or store the secret with --file", maxCmdLine, use.Var))
		}
	}
	if c.shell.Name == "bash" && c.mayBeRewritten(AsArgument) {
		exit.Notes = append(exit.Notes, "Git Bash's conversion of paths was off, as it could have altered a secret: "+
			"write C:/dir for /c/dir, and NUL for /dev/null, in a program's arguments")
	}
	return exit
}

// maxCmdLine is cmd's limit on the length of a command line and of a variable.
const maxCmdLine = 8191

func lengthInCmd(text string) int { return len(utf16.Encode([]rune(text))) }

// IsBatch reports whether Windows runs a file with cmd.
func IsBatch(file string) bool {
	ext := strings.ToLower(filepath.Ext(strings.TrimRight(file, ". ")))
	return ext == ".bat" || ext == ".cmd"
}

// Startable lists the suffixes of the files that Windows starts without a file association, in the order that it tries them.
var Startable = []string{".com", ".exe", ".bat", ".cmd"}

// Search returns the file that name refers to on Windows, or "". It tries each suffix in each of places. places is
// ignored if name has a directory. A name that already has one of the suffixes is first tried as it is.
func Search(name, dir string, places, suffixes []string) string {
	if strings.ContainsAny(name, `:\/`) {
		places = []string{""}
	}
	if slices.Contains(suffixes, strings.ToLower(filepath.Ext(name))) {
		suffixes = append([]string{""}, suffixes...)
	}
	for _, place := range places {
		file := filepath.Join(place, name)
		if file != "" && os.IsPathSeparator(file[0]) && !filepath.IsAbs(file) {
			file = filepath.VolumeName(dir) + file
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		for _, suffix := range suffixes {
			if info, err := os.Stat(file + suffix); err == nil && !info.IsDir() {
				return file + suffix
			}
		}
	}
	return ""
}
