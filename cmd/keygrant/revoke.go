package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"keygrant/internal/sys/control"
)

type revokeCmd struct {
	Names []string `arg:"" optional:"" name:"NAME" help:"A secret, a wrapped server, a SERVER.TOOL, or a standing grant's id."`
	All   bool     `help:"End every grant and pass, and lock every server that a passphrase unlocked."`
	Stop  bool     `help:"Also stop the running commands that hold those secrets, and their child processes."`
}

func (revokeCmd) Help() string {
	return `A wrapped server that holds one of the secrets is stopped, and a bound secret stops working at once. ` +
		`Any other running command keeps the values that it was given: revoke lists those, and --stop ends them.

Examples:

	keygrant revoke STRIPE_KEY
	keygrant revoke --stop DATABASE_URL
	keygrant revoke --all`
}

func (c revokeCmd) Run(ctx context.Context, a *app) error {
	if len(c.Names) == 0 && !c.All {
		return errors.New("name the secrets to revoke, or give --all")
	}
	revocation := control.Revocation{All: c.All, Secrets: c.Names, Stop: c.Stop}
	ended, err := a.supervisor.Revoke(ctx, revocation)
	if err == nil && !c.Stop || ended.Voided+ended.Passes > 0 {
		note("revoked %s", grantsAndPasses(ended.Voided, ended.Passes))
	}
	named := func(s control.Held) bool { return revocation.Covers(s.Name) }
	if len(ended.Stopped) > 0 {
		noteCommands("stopped "+count(len(ended.Stopped), "command"), ended.Stopped, func(control.Held) bool { return false })
	}
	if !c.Stop {
		noteHolding(ended.Holding, named)
	} else if len(ended.Holding) > 0 {
		noteCommands("could not stop "+count(len(ended.Holding), "command"), ended.Holding, named)
	}
	if ended.Unreached != nil {
		noteProblems(ended.Unreached.Error())
		note("the revocation applies when that process resumes; until then its commands may hold a value")
	}
	switch {
	case err != nil || !c.Stop:
	case len(ended.Holding) > 0 || ended.Unreached != nil:
		return exitStatus(exitFailure)
	case len(ended.Stopped) == 0:
		note("no running command had to be stopped")
	}
	return err
}

func grantsAndPasses(grants, passes int) string {
	if passes == 0 {
		return count(grants, "grant")
	}
	words := fmt.Sprintf("%d passes", passes)
	if passes == 1 {
		words = "a pass"
	}
	if grants > 0 {
		words = count(grants, "grant") + " and " + words
	}
	return words
}

// noteHolding lists the running commands that still hold revoked secrets, and says how to stop them.
func noteHolding(commands []control.Running, revoked func(control.Held) bool) {
	if len(commands) == 0 {
		return
	}
	var names []string
	what := "a placeholder that no longer works"
	for _, command := range commands {
		for _, s := range command.Secrets {
			if revoked(s) && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
			if revoked(s) && !s.Placeholder {
				what = "what was revoked"
			}
		}
	}
	verb, them := "runs", "it"
	if len(commands) > 1 {
		verb, them = "run", "them"
	}
	noteCommands(fmt.Sprintf("%s still %s with %s", count(len(commands), "command"), verb, what), commands, revoked)
	// This is never wrapped, so that it can be pasted.
	note("to end %s: keygrant revoke --stop %s", them, strings.Join(names, " "))
}

// noteCommands lists commands, each with those of its secrets that are wanted.
func noteCommands(title string, commands []control.Running, wanted func(control.Held) bool) {
	note("%s:", title)
	for _, command := range commands {
		command.Secrets = slices.DeleteFunc(slices.Clone(command.Secrets), func(s control.Held) bool { return !wanted(s) })
		runningItem(command, "").print(os.Stderr)
	}
}
