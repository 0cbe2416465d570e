//go:build unix

package agentshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"keygrant/internal/project/moved"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/proc"
)

const (
	// refusedStatus is the exit status when nothing ran.
	refusedStatus = 125
	// maskedVariable is set for the commands of a masking shell.
	maskedVariable = "KEYGRANT_MASKED"
)

// Main runs the shell or one of its helpers and exits, if this process is one. A program calls it after [run.Main].
func Main() {
	switch {
	case os.Args[0] == backgroundMaskerName:
		runBackgroundMasker(os.Args[1])
	case os.Args[0] == relayName:
		runRelayHelper()
	case len(os.Args) >= 5 && os.Args[1] == shellFlag:
		s := &session{level: confine.Level(os.Args[2]), home: os.Args[3]}
		exit, err := s.run(os.Args[4:])
		if err != nil {
			note(err.Error())
			exit.Status = refusedStatus
		}
		s.waitForRelays()
		exitAs(exit)
	default:
		return
	}
	os.Exit(0)
}

// exitAs ends this process in the way that the real shell ended.
func exitAs(exit run.Exit) {
	if signal := exit.Signal(); signal != 0 {
		// Go ignores some signals, and prints its stacks at others. A new program has the system's defaults.
		_ = syscall.Exec("/bin/sh", []string{"sh", "-c", fmt.Sprintf("kill -%d $$; exit %d", signal, exit.Status)}, nil)
	}
	os.Exit(exit.Status)
}

func note(text string) { fmt.Fprintln(os.Stderr, "keygrant: "+text) }

// A session is one run of the shell.
type session struct {
	level confine.Level
	home  string
	// relays has a helper for each stream, if the agent itself is confined.
	relays []*exec.Cmd
	// hasJobs is set if a background job still has an output stream open.
	hasJobs atomic.Bool
}

// openMask returns the mask and its fingerprints. If a sandbox hides the home, there are no fingerprints. That is an
// error, unless the output is masked again outside the sandbox.
func openMask(home string, isMaskedOutside bool) (*redact.Set, *redact.Fingerprints, error) {
	prints, err := redact.OpenFingerprints(home)
	if confine.Inside(home) {
		err = fmt.Errorf("this agent is confined, with no keygrant outside to mask for it: %w", os.ErrPermission)
	}
	if errors.Is(err, os.ErrPermission) && isMaskedOutside {
		prints, err = redact.NewFingerprints(nil), nil
	}
	return redact.NewSet(nil).ForModel(prints), prints, err
}

// run runs the real shell. It returns an error only if nothing ran.
func (s *session) run(args []string) (exit run.Exit, err error) {
	err = s.startRelays()
	mask, prints, openErr := openMask(s.home, s.relays != nil || os.Getenv(maskedVariable) != "")
	if err := cmp.Or(err, openErr); err != nil {
		return exit, fmt.Errorf("nothing ran, as its output could not be masked: %w. Ask the user to run `keygrant doctor`", err)
	}
	if err := s.checkMarkers(mask, args[1:]); err != nil {
		return exit, err
	}
	c := run.Command{Path: args[0], Args: args, Env: shellEnv(prints, args[0])}
	stale := func() string { return "" }
	if s.level != "" {
		var spec *confine.Spec
		if c.Env, spec = confine.ForShell(s.level, s.home, c.Env); spec != nil {
			c.Confine, stale = spec.Apply, spec.TrackStale()
		}
	}
	var printed moved.Excerpt
	wait, err := run.Attached{Handoff: s.maskInBackground}.Start(context.Background(), c, mask.Watched(printed.Add))
	if err != nil && c.Confine != nil {
		confine.Fail(err)
	}
	if err != nil {
		return exit, err
	}
	// Set this only after the start, or the shell would inherit the limit.
	proc.NoCoreDumps()
	if exit = wait(); exit.Signal() != 0 {
		return exit, nil
	}
	if exit.Status != 0 {
		printHints(&printed, s.level)
	}
	if exit.OutputErr != nil {
		note(fmt.Sprintf("the output is incomplete: %v", exit.OutputErr))
		exit.Status = max(exit.Status, 1)
	}
	if text := stale(); text != "" {
		note(text)
		exit.Status = max(exit.Status, 1)
	}
	return exit, nil
}

// printHints prints what a failed command seems to have needed: a secret, or something that confinement blocks.
func printHints(printed *moved.Excerpt, level confine.Level) {
	head, tail := printed.Ends()
	var notes []string
	cwd, _ := os.Getwd()
	if hint := MovedHint(head+"\n"+tail, cwd); hint != "" {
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

// shellEnv returns the real shell's environment. If the agent was started by a keygrant command, it drops that command's
// secrets, which were approved only for the agent's own process. Variables that the person set are kept.
func shellEnv(prints *redact.Fingerprints, realShell string) []string {
	given, isInCommand := run.Given()
	user, _ := os.UserHomeDir()
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return isInCommand && (slices.Contains(given, name) || prints.Find([]byte(value)) != nil)
	})
	// Otherwise a program that runs `$SHELL -c COMMAND > FILE` would get markers in its file.
	if strings.HasPrefix(os.Getenv("SHELL"), confine.ShellDir(user)) {
		env = append(env, "SHELL="+realShell)
	}
	return append(env, maskedVariable+"=1")
}

// checkMarkers returns an error if the command holds a marker, and may write to a file where that marker stands for a real value.
func (s *session) checkMarkers(mask *redact.Set, args []string) error {
	at := slices.IndexFunc(args, redact.HasMarker)
	if at < 0 {
		return nil
	}
	cwd, _ := os.Getwd()
	paths := MayWrite(args[at], cwd)
	if s.relays != nil {
		return redact.CheckWrite(maskViaRelay, args[at], paths...)
	}
	return mask.CheckWrite(args[at], paths...)
}
