package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/run"
)

// A shellAction can be allowed only at this machine, by whoever is about to type in the shell.
type shellAction struct{ singleAction }

func (a shellAction) Scope() gate.Scope {
	s := a.singleAction.Scope()
	s.Route.LocalOnly = true
	return s
}

// startsBareShell reports whether a command is a shell with no script, such as `bash -i`, which runs whatever it is then sent.
func startsBareShell(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Analysis.Calls, func(call shell.Call) bool {
		hasOperand := slices.ContainsFunc(call.Args[1:], func(arg shell.Word) bool {
			return !strings.HasPrefix(arg.Text, "-") || arg.Text == "--version"
		})
		return shell.Among(call.Name(), shells) && !hasOperand && call.Input == shell.Input{}
	})
}

const shells = "sh bash dash zsh ksh fish"

// openShell says that a shell begins, and has it watched until ctx ends.
func (r *release) openShell(ctx context.Context, process *run.Command) {
	p, s := r.plan, r.plan.Interactive
	tell, warn := p.Caller.Tell, p.Caller.Warning
	tell(fmt.Sprintf("this shell has %s for %s; type exit to end it", approval.Count(len(p.Entries), "secret"), s.Env))
	if s.Unset != nil {
		tell("not set, as a shell gets no env file filled in: " + strings.Join(s.Unset, ", ") +
			". Put `keygrant exec --` before a command that needs one")
	}
	if s.Withheld != nil {
		tell("not set without --env production: " + strings.Join(s.Withheld, ", "))
	}
	tell("these variables win over env files: put `keygrant exec --` before a build or a test that is for another environment")

	process.MayRun = func(args, env []string) bool {
		err := p.CheckProcess(args, env)
		if err != nil {
			warn(err.Error())
		}
		return err == nil
	}
	lease := r.gate.Grants.Lease(ctx, slices.Compact(grant.NamesOf(p.Entries...)))
	context.AfterFunc(lease, func() {
		if ctx.Err() == nil {
			warn("a secret of this shell was revoked or replaced. Its old value stays here, and a placeholder no longer works: " +
				"type exit, and open a new shell")
		}
	})
}
