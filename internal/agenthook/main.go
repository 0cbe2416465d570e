// Package agenthook is the program behind the hooks that init gives to agents.
//
// An agent sends it an event as JSON. It masks a tool's result, refuses a call that would write a marker
// over a real value, and stops a prompt that holds a key. If none of those applies it prints nothing.
// It never allows a call, so the agent's own prompts and rules stay as they were.
package agenthook

import (
	"errors"
	"fmt"
	"io"
	"os"

	"keygrant/internal/redact"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
)

// Word is the first argument of a hook process. The agent's name and the home follow. It is stored in agents' settings, so
// it must not change.
const Word = "--agent-hook"

// Main handles one event and exits, if this process is a hook. Otherwise it returns.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != Word {
		return
	}
	agent, home := os.Args[2], os.Args[3]
	open := func() (*redact.Set, error) { return openMask(home) }
	if confine.Inside(home) {
		reply, err := relay.Call(relay.HookRole, relay.Request{Command: []string{agent}})
		if err == nil {
			os.Exit(reply.Status)
		}
		if errors.Is(err, relay.ErrNone) {
			err = errors.New("this agent is confined, with no keygrant outside to mask for it: start it with `keygrant confine`")
		}
		open = func() (*redact.Set, error) { return nil, err }
	}
	os.Exit(exitStatus(serve(agent, open, os.Stdin, os.Stdout)))
}

// ServeRelayed masks output or handles a hook event for confined code, if this process was started for that. args are
// "--home", the home and the role.
func ServeRelayed(session *relay.Session, args []string) (status int, served bool) {
	if session == nil || len(args) != 3 {
		return 0, false
	}
	open := func() (*redact.Set, error) { return openMask(args[1]) }
	switch {
	case args[2] == relay.MaskRole:
		return exitStatus(copyMasked(open)), true
	case args[2] == relay.HookRole && len(session.Request.Command) == 1:
		return exitStatus(serve(session.Request.Command[0], open, os.Stdin, os.Stdout)), true
	}
	return 0, false
}

func copyMasked(open func() (*redact.Set, error)) error {
	set, err := open()
	if err != nil {
		return err
	}
	masked := set.Writer(os.Stdout)
	_, err = io.Copy(masked, os.Stdin)
	return errors.Join(err, masked.Close())
}

func openMask(home string) (*redact.Set, error) {
	fingerprints, err := redact.OpenFingerprints(home)
	return redact.NewSet(nil).ForModel(fingerprints), err
}

func exitStatus(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "keygrant:", err)
		return 1
	}
	return 0
}
