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

// A Shell is the one that runs an agent's commands.
type Shell struct {
	// Name is bash, sh, pwsh or powershell, and Title what a person calls it.
	Name, Title string
	Path        string
	// Bins are the directories of its own tools, which go first on PATH.
	Bins []string
}

// IsPowerShell reports whether it is either edition.
func (s Shell) IsPowerShell() bool { return s.Name == "pwsh" || s.Name == "powershell" }

// Variable returns how a command in this shell writes a variable.
func (s Shell) Variable(name string) string {
	if s.IsPowerShell() {
		return "$env:" + name
	}
	return `"$` + name + `"`
}

// SearchPath returns the PATH that its commands get in place of path.
func (s Shell) SearchPath(path string) string {
	return strings.Join(append(slices.Clone(s.Bins), path), ";")
}

// scriptVariable carries a command to its shell on Windows, where each program
// has rules of its own for the quotes and backslashes of a command line.
const scriptVariable = "KEYGRANT_COMMAND"

// A Handling is something that may alter a secret on its way to a program on Windows.
type Handling int

const (
	// InEnvironment is how every secret is given. Git Bash rewrites what looks like a path there.
	InEnvironment Handling = iota
	// AsArgument is subject to the same.
	AsArgument
	// ByOldPowerShell is as an argument in Windows PowerShell 5.1, which does not escape quotes.
	ByOldPowerShell
	// ThroughCmd is in the environment of cmd.
	ThroughCmd
	// QuotedInCmd is within quotes, in a line that cmd goes on to parse.
	QuotedInCmd
	// BareInCmd is in such a line, and may be outside them.
	BareInCmd
)

// A Use is one way that a command handles the secret in a variable.
type Use struct {
	Var string
	How Handling
}

// valueOf returns a variable as Windows finds it: the last one wins, whatever its case.
func valueOf(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if have, value, _ := strings.Cut(pair, "="); strings.EqualFold(have, name) {
			return value
		}
	}
	return ""
}

// checkUses refuses a command that would alter a value, or run a part of it.
func (c Command) checkUses() error {
	const instead = "have the program read it from the environment"
	const unknownArgument = " (an argument that is worked out as the command runs counts as every secret)"
	for _, use := range c.Uses {
		value := valueOf(c.Env, use.Var)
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

// notLikePath matches the values that Git Bash never rewrites: those with no slash, URLs, and base64 that begins with none.
var notLikePath = regexp.MustCompile(`^[^/]*$|^[a-zA-Z][\w+]+://\S*$|^[\w+][\w+/.-]*=*$`)

func (c Command) mayBeRewritten(how Handling) bool {
	return slices.ContainsFunc(c.Uses, func(use Use) bool {
		return use.How == how && !notLikePath.MatchString(valueOf(c.Env, use.Var))
	})
}

// windowsVariables returns what is added to the environment on Windows.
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
	added = append(added, scriptVariable+"="+c.script, "PATH="+c.shell.SearchPath(valueOf(c.Env, "PATH")))
	if valueOf(c.Env, "PYTHONIOENCODING") == "" {
		added = append(added, "PYTHONIOENCODING=utf-8")
	}
	if c.shell.Name == "bash" && valueOf(c.Env, "MSYSTEM") == "" {
		added = append(added, "MSYSTEM=MINGW64")
	}
	return added
}

// explain adds what may have made a command fail on Windows.
func (c Command) explain(exit Exit) Exit {
	if exit.Status == 0 || exit.Stopped {
		return exit
	}
	for _, use := range c.Uses {
		if use.How == ThroughCmd && lengthInCmd(valueOf(c.Env, use.Var)) > maxCmdLine {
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

// maxCmdLine is the longest line, and the longest variable, that cmd takes.
const maxCmdLine = 8191

func lengthInCmd(text string) int { return len(utf16.Encode([]rune(text))) }

// IsBatch reports whether Windows runs a file with cmd.
func IsBatch(file string) bool {
	ext := strings.ToLower(filepath.Ext(strings.TrimRight(file, ". ")))
	return ext == ".bat" || ext == ".cmd"
}

// Startable lists the suffixes of the files that Windows starts without a file association, in the order that it tries them.
var Startable = []string{".com", ".exe", ".bat", ".cmd"}

// Search returns the file that name means on Windows, or "". It tries each suffix in each of the places,
// which count only for a name with no directory. A name that has one of the suffixes is tried as it is first.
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
