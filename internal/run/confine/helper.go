package confine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const helperName = "keygrant-confine"

// The helper's first argument says what it is to do.
const (
	// enterWord is followed by a Spec, a program's path and its arguments.
	enterWord = "--enter-confinement"
	checkWord = "--check-confinement"
	writeWord = "--check-writes"
)

const (
	failurePrefix = "keygrant: nothing ran, as it could not be confined: "
	failureSuffix = "; run `keygrant init` in a terminal, or see `keygrant doctor`"
	failureStatus = 125

	// starting is the Op of an error that is the program's own, and no fault of confinement. A shell has these statuses for it.
	starting        = "starting"
	cannotRunStatus = 126
	notFoundStatus  = 127
)

// Main does a helper's work and exits, if this process is one. A program that uses the package calls it first.
func Main() {
	if len(os.Args) < 5 {
		return
	}
	var err error
	switch args := os.Args[2:]; os.Args[1] {
	case enterWord:
		var s Spec
		if err = json.Unmarshal([]byte(args[0]), &s); err == nil {
			err = s.enter(args[1], args[2:])
		}
	case checkWord:
		fmt.Print(strings.Join(reached(args), ", "))
		os.Exit(0)
	case writeWord:
		fmt.Print(strings.Join(written(args), ", "))
		os.Exit(0)
	default:
		return
	}
	Fail(err)
}

// Fail exits, with the reason that a program could not be confined or started.
func Fail(err error) {
	if start, ok := errors.AsType[*os.PathError](err); ok && start.Op == starting {
		fmt.Fprintf(os.Stderr, "keygrant: %s cannot be run: %v\n", start.Path, start.Err)
		if errors.Is(err, os.ErrNotExist) {
			os.Exit(notFoundStatus)
		}
		os.Exit(cannotRunStatus)
	}
	fmt.Fprintln(os.Stderr, failurePrefix+err.Error()+failureSuffix)
	os.Exit(failureStatus)
}

// Helper returns the program that confines: the small one beside keygrant, or else keygrant itself.
func Helper() string {
	self, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(self); err == nil {
		self = resolved
	}
	return cmp.Or(helperBeside(self), self)
}

// helperBeside returns the keygrant-confine in the directory of program, or "".
func helperBeside(program string) string {
	if helper := filepath.Join(filepath.Dir(program), helperName); exists(helper) {
		return helper
	}
	return ""
}

// Apply has a command that is yet to start run confined.
func (s Spec) Apply(cmd *exec.Cmd) {
	if s.overlays != nil {
		const firstExtraFD = 3
		s.OverlaysFD = firstExtraFD + len(cmd.ExtraFiles)
		cmd.ExtraFiles = append(cmd.ExtraFiles, s.overlays)
	}
	spec, _ := json.Marshal(s) // it is plain data
	cmd.Path, cmd.Args = Helper(), slices.Concat([]string{helperName, enterWord, string(spec), cmd.Path}, cmd.Args)
	s.prepare(cmd)
}

// environ returns env as the confined program is to have it.
func (s Spec) environ(env []string) []string {
	if s.KeepsDesktop {
		return append(env, variable+"="+s.Home)
	}
	dropped := append(strings.Fields(desktopVariables), variable)
	added := []string{variable + "=" + s.Home}
	if s.Pass != nil {
		dropped = append(dropped, "SSH_AUTH_SOCK")
		if s.Pass.TempDir != "" {
			dropped, added = append(dropped, "TMPDIR"), append(added, "TMPDIR="+s.Pass.TempDir)
		}
		for _, pair := range s.Pass.Defaults {
			if name, _, _ := strings.Cut(pair, "="); os.Getenv(name) == "" {
				added = append(added, pair)
			}
		}
	}
	return append(slices.DeleteFunc(env, setsOneOf(dropped)), added...)
}

// setsOneOf returns a function that reports whether a NAME=value pair sets one of names.
func setsOneOf(names []string) func(pair string) bool {
	return func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(names, name)
	}
}

// RestoreDesktop returns the environment of confined code, with the desktop that outside leads to.
func RestoreDesktop(env, outside []string, more ...string) []string {
	isNamed := setsOneOf(slices.Concat(strings.Fields(desktopVariables), more, []string{variable}))
	env = slices.DeleteFunc(slices.Clone(env), isNamed)
	return append(env, slices.DeleteFunc(slices.Clone(outside), func(pair string) bool { return !isNamed(pair) })...)
}

// QuickProgram returns the small program for an agent's settings to name, or else program.
// program is keygrant, by the path that outlasts an upgrade.
func QuickProgram(program string) string {
	return cmp.Or(helperBeside(program), helperBeside(Helper()), program)
}

// ForShell returns env as an agent's confined shell is to have it, and the shell's Spec. That is nil if this process is confined already.
func ForShell(level Level, home string, env []string) ([]string, *Spec) {
	env = WithoutSessions(env)
	if isShut(home) {
		return Spec{Home: home}.environ(env), nil
	}
	// The agent's own directory is its project, wherever its shell has gone since.
	here, _ := os.Getwd()
	agents, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", os.Getppid()))
	s := NewSpec(level, home, here, agents)
	return env, &s
}

var errNoWay = errors.New("this system offers no way")
