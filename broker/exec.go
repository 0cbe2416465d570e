package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/postgres"
	"keygrant/internal/lazy"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/confine/relay"
	"keygrant/secrets"
)

// An ExecRequest is a person's command. It needs an approval every time.
type ExecRequest plan.Exec

// Exec runs a person's command once it is approved, or at once if it needs no secret.
func (b *Broker) Exec(ctx context.Context, r ExecRequest) (run.Exit, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o, err := b.serve(ctx, r, r.Caller, r.Launcher)
	if r.Shell && err == nil {
		o.exit.Notes = append(o.exit.Notes, "the shell with secrets has ended")
	}
	if o.plan.NeedsNoApproval {
		r.Caller.Tell("no stored secret is needed, so it runs without a prompt")
		if r.Nested {
			return run.Exit{}, &RunInsideError{Env: o.plan.Command.Env}
		}
		return b.runWithoutSecrets(ctx, o.plan, r.Launcher, nil)
	}
	for _, entry := range o.plan.Entries {
		if err == nil && r.NoRedact && o.plan.IsBound(entry) {
			const text = "the command had a placeholder for %s, and not its value; to see that, run `keygrant show %s`"
			o.exit.Notes = append(o.exit.Notes, fmt.Sprintf(text, entry.Name, shell.Join([]string{o.plan.Place.Address(entry)})))
		}
	}
	return o.exit, err
}

// A RunInsideError means that a nested exec needs no secret. The caller must run the command itself, with Env.
type RunInsideError struct{ Env []string }

func (*RunInsideError) Error() string { return ErrNothingToRelease.Error() }

// ExecInside is Exec for a confined process that has no relay. It can only run a command that needs no secret.
func (b *Broker) ExecInside(ctx context.Context, r ExecRequest) (run.Exit, error) {
	p, err := r.plan(ctx, plan.Input{Catalog: &secrets.Catalog{}, Text: r.text()})
	if !errors.Is(err, ErrNothingToRelease) {
		return run.Exit{}, confine.ErrInside
	}
	return b.runWithoutSecrets(ctx, p, r.Launcher, nil)
}

func (r ExecRequest) text() string { return shell.Join(r.Args) }

func (r ExecRequest) plan(ctx context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForExec(ctx, in, plan.Exec(r))
}

func (r ExecRequest) action(j *job) (gate.Action, error) {
	if r.Shell || startsBareShell(j.plan) {
		j.decision.Route.LocalOnly = true // only the person who will type in the shell may allow it
		return singleAction{j, j.review().ForShell()}, nil
	}
	request := j.review().ForExec()
	if hint := unexpandedHint(j.plan); hint != "" {
		r.Caller.Tell(hint)
		request.AddFact("Hint", hint)
	}
	return singleAction{j, request}, nil
}

func (r ExecRequest) deliver(ctx context.Context, released *release) (*delivery, error) {
	d, err := r.withRelay(released)
	if err == nil && r.Shell {
		released.openShell(ctx, &d.process)
	}
	return d, err
}

// withRelay is toProgram, plus a relay that lets a confined command run keygrant's own commands.
func (r ExecRequest) withRelay(released *release) (*delivery, error) {
	if released.level == "" {
		return released.toProgram()
	}
	link, err := relay.Listen()
	if err != nil {
		return nil, err
	}
	released.confinement.kept = append(slices.Clip(r.Kept), link.Dir)
	own := plan.Variables(released.Environ)
	if r.Nested {
		released.names.Inherit(own[postgres.NamesVariable])
	}
	d, err := released.toProgram()
	if err != nil {
		link.Close()
		return nil, err
	}
	if own["DISPLAY"]+own["WAYLAND_DISPLAY"] != "" && released.plan.Env["BROWSER"] != "none" {
		link.ExplainBrowser()
	}
	d.relay, d.process.Env = link, append(d.process.Env, link.Env...)
	env := append(slices.Clip(released.Environ), postgres.NamesVariable+"="+released.names.Encode())
	outside := relay.Outside{Home: released.Home, AgentDir: released.plan.Dir, Env: env, Kept: r.Kept}
	if files := d.Dir(); files != "" {
		outside.Kept = append(slices.Clip(r.Kept), files)
	}
	go link.Serve(outside)
	return d, nil
}

func (r ExecRequest) mask(released *release, placeholders redact.Held) *redact.Set {
	switch {
	case r.NoRedact && r.Shell:
		return redact.NewSet(nil) // masks nothing, but gives the shell its own terminal
	case r.NoRedact:
		return nil
	case released.plan.Hosts == nil:
		return redact.NewSet(released.held) // this process releases nothing else
	}
	return released.outputMask(placeholders)
}

// unexpandedHint returns a hint if a program gets a secret's variable as literal text, as in `exec -- psql
// '$DATABASE_URL'`. Otherwise it returns "".
func unexpandedHint(p *plan.Plan) string {
	calls := p.Analysis.Calls
	if len(calls) == 0 {
		return ""
	}
	// Only the last call matters. Any call before it is a shell or a script runner, which expands variables.
	last := calls[len(calls)-1]
	for _, arg := range last.Args[1:] {
		if !arg.Fixed || !slices.Contains(p.Command.Args, arg.Text) || slices.Contains(shells, last.Name()) {
			continue
		}
		for _, match := range variableUse().FindAllStringSubmatch(arg.Text, -1) {
			if p.Binds(match[1]) {
				const text = "%s gets the text $%s, because there is no shell to expand it. " +
					`Use: keygrant exec -- sh -c '%[1]s ... "$%[2]s"'`
				return fmt.Sprintf(text, last.Name(), match[1])
			}
		}
	}
	return ""
}

var variableUse = lazy.Regexp(`\$\{?(\w+)`)

// startsBareShell reports whether a command starts a shell with no script, such as `bash -i`. That runs any input.
func startsBareShell(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Analysis.Calls, func(call shell.Call) bool {
		hasOperand := slices.ContainsFunc(call.Args[1:], func(arg shell.Word) bool {
			return !strings.HasPrefix(arg.Text, "-") || arg.Text == "--version"
		})
		return slices.Contains(shells, call.Name()) && !hasOperand && call.Input == shell.Input{}
	})
}

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "fish"}

// openShell tells the person which secrets the shell has. Until ctx ends, it stops programs that are for another
// environment, and warns of revocations.
func (r *release) openShell(ctx context.Context, process *run.Command) {
	p, s := r.plan, r.plan.Interactive
	tell, warn := p.Caller.Tell, p.Caller.Warning
	tell(fmt.Sprintf("this shell has %s for %s; type exit to end it", approval.Count(len(p.Entries), "secret"), s.Env))
	if s.Unset != nil {
		tell("not set, because a shell gets no served files: " + strings.Join(s.Unset, ", ") +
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
