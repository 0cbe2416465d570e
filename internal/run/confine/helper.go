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

// The helper's first argument selects its job.
const (
	// enterFlag is followed by a Spec, a program's path and its arguments.
	enterFlag       = "--enter-confinement"
	probeAccessFlag = "--check-confinement"
	probeWritesFlag = "--check-writes"
)

const (
	failurePrefix = "keygrant: nothing ran, as it could not be confined: "
	failureSuffix = "; run `keygrant init` in a terminal, or see `keygrant doctor`"
	failureStatus = 125

	// startOp is the Op of an error in executing the program, as opposed to confining it. The statuses are a shell's.
	startOp         = "starting"
	cannotRunStatus = 126
	notFoundStatus  = 127
)

// Main runs the helper and exits, if this process was started as one. A program that uses this package must call it first.
func Main() {
	if len(os.Args) < 5 {
		return
	}
	var err error
	switch args := os.Args[2:]; os.Args[1] {
	case enterFlag:
		var s Spec
		if err = json.Unmarshal([]byte(args[0]), &s); err == nil {
			err = s.enter(args[1], args[2:])
		}
	case probeAccessFlag:
		fmt.Print(strings.Join(probeAccess(args), ", "))
		os.Exit(0)
	case probeWritesFlag:
		fmt.Print(strings.Join(probeWrites(args), ", "))
		os.Exit(0)
	default:
		return
	}
	Fail(err)
}

// Fail prints why a program could not be confined or started, and exits.
func Fail(err error) {
	if start, ok := errors.AsType[*os.PathError](err); ok && start.Op == startOp {
		fmt.Fprintf(os.Stderr, "keygrant: %s cannot be run: %v\n", start.Path, start.Err)
		if errors.Is(err, os.ErrNotExist) {
			os.Exit(notFoundStatus)
		}
		os.Exit(cannotRunStatus)
	}
	fmt.Fprintln(os.Stderr, failurePrefix+err.Error()+failureSuffix)
	os.Exit(failureStatus)
}

// Helper returns the program that applies confinement: keygrant-confine if it is beside keygrant, or else keygrant itself.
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

// Apply rewrites cmd, which must not have started, so that it runs confined.
func (s Spec) Apply(cmd *exec.Cmd) {
	if s.overlays != nil {
		const firstExtraFD = 3
		s.OverlaysFD = firstExtraFD + len(cmd.ExtraFiles)
		cmd.ExtraFiles = append(cmd.ExtraFiles, s.overlays)
	}
	spec, _ := json.Marshal(s) // it is plain data
	cmd.Path, cmd.Args = Helper(), slices.Concat([]string{helperName, enterFlag, string(spec), cmd.Path}, cmd.Args)
	s.prepare(cmd)
}

// environ returns the confined program's environment: env without the variables that lead to what is blocked.
func (s Spec) environ(env []string) []string {
	if s.KeepsDesktop {
		return append(env, confinedVariable+"="+s.Home)
	}
	dropped := append(strings.Fields(desktopVariables), confinedVariable)
	added := []string{confinedVariable + "=" + s.Home}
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

// RestoreDesktop returns env with the desktop's variables, and those named in more, taken from outside.
func RestoreDesktop(env, outside []string, more ...string) []string {
	isNamed := setsOneOf(slices.Concat(strings.Fields(desktopVariables), more, []string{confinedVariable}))
	env = slices.DeleteFunc(slices.Clone(env), isNamed)
	return append(env, slices.DeleteFunc(slices.Clone(outside), func(pair string) bool { return !isNamed(pair) })...)
}

// QuickProgram returns the program to write into an agent's settings: keygrant-confine, which starts faster, or else
// program. program is a path to keygrant that stays valid after an upgrade.
func QuickProgram(program string) string {
	return cmp.Or(helperBeside(program), helperBeside(Helper()), program)
}

// ForShell returns the environment and the Spec for an agent's shell. The Spec is nil if this process is already confined.
func ForShell(level Level, home string, env []string) ([]string, *Spec) {
	env = WithoutSessions(env)
	if isSandboxed(home) {
		return Spec{Home: home}.environ(env), nil
	}
	// Guard the agent's own directory too. That is its project, even if the shell has changed directory.
	here, _ := os.Getwd()
	agents, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", os.Getppid()))
	s := NewSpec(level, home, here, agents)
	return env, &s
}

var errUnsupported = errors.New("this system does not support confinement")
