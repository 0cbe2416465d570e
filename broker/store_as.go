package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"keygrant/broker/admin"
	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/plan"
	"keygrant/broker/internal/prompt"
	"keygrant/internal/lazy"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run"
	"keygrant/secrets"
)

// A StoreRequest is an agent's command whose standard output is stored as the new secret at Address. That output goes
// nowhere else, even if the command fails. It needs an approval every time.
type StoreRequest struct {
	AgentRequest
	Address string
	// Launcher replaces AgentRequest.Launcher. Nothing is written to its Stdout.
	Launcher run.Captured
}

// RunAndStore is RunAgent for a StoreRequest. A note in the Exit says what was stored. Standard error is held back until
// the end, so that the new value can be masked in it.
func (b *Broker) RunAndStore(ctx context.Context, r StoreRequest) (run.Exit, Snapshot, error) {
	if err := b.Admin.BeforeOutput(ctx, r.Address, r.Dir, r.Caller); err != nil {
		return run.Exit{}, Snapshot{}, err
	}
	held := &bufferedLauncher{launcher: r.Launcher}
	o, err := b.serve(ctx, r, r.Caller, held)
	exit, snapshot := o.exit, b.snapshotOf(o.plan, false)
	if err != nil {
		return exit, snapshot, err
	}
	action := o.action.(storeAction)
	output := action.output
	value := bytes.TrimSuffix(bytes.TrimSuffix(held.stdout.data, []byte("\n")), []byte("\r"))
	if len(value) > 0 {
		made := []redact.Secret{{Name: output.Name, Value: value}}
		held.mask = held.mask.With(made)
		redact.Remember(made)
	}
	_, _ = io.WriteString(r.Launcher.Stderr, maskRandomWords(held.mask.String(string(held.stderr.data))))
	if exit.Status != 0 || exit.TimedOut || exit.Stopped {
		exit.Notes = append(exit.Notes, "nothing was stored, and its standard output is withheld")
		return exit, snapshot, nil
	}
	// The command may not be able to create the key again, so store it even if the agent has cancelled.
	stored, err := b.Admin.StoreOutput(context.WithoutCancel(ctx), output, value, r.Caller)
	if err != nil {
		//nolint:errorlint // a denial here does not mean that nothing ran
		return exit, snapshot, fmt.Errorf("the command ran and succeeded, but its output was not stored: %v", err)
	}
	exit.Notes = append(exit.Notes, "its standard output is stored as "+stored.Summary())
	if err := action.joinPasses(ctx, stored.Entry()); err != nil {
		exit.Notes = append(exit.Notes, "the pass does not cover it: "+err.Error())
	}
	return exit, snapshot, nil
}

func (r StoreRequest) plan(ctx context.Context, in plan.Input) (*plan.Plan, error) {
	return plan.ForAgent(ctx, in, plan.Agent(r.AgentRequest), true)
}

// A storeAction is a singleAction with the new secret that its prompt names.
type storeAction struct {
	singleAction
	output admin.Output
	// passes are the passes that will cover the new secret, as the prompt says.
	passes []*pass.Pass
}

func (r StoreRequest) action(j *job) (gate.Action, error) {
	output, err := j.Admin.LocateOutput(r.Address, r.Dir, j.plan.Origin())
	if err != nil {
		return nil, err
	}
	passes := j.gate.Grants.PassesThatCanAdd(j.forPass(), output.Entry)
	request := j.review().ForStore(output.Label, output.Warnings, passes != nil)
	if j.gate.Grants.HasPass() {
		prompt.ExplainPass(&request, errors.New("it makes a new secret"))
	}
	return storeAction{singleAction{j, request}, output, passes}, nil
}

// joinPasses adds the new secret to those passes. It checks it again, because its value may show that it is for production.
func (a storeAction) joinPasses(ctx context.Context, made secrets.Entry) error {
	for _, p := range a.passes {
		if !p.CanAdd(a.forPass(), made) {
			return errors.New("it is for production")
		}
		catalog, err := a.gate.Store.Catalog()
		if err != nil {
			return err
		}
		sealed, err := a.gate.Keeper.Fetch(ctx, keeper.Use{Catalog: catalog, Entries: []secrets.Entry{made}})
		if err != nil {
			return err
		}
		if err := a.gate.Grants.JoinPass(p, made, sealed, a.trail); err != nil {
			return err
		}
	}
	return nil
}

func (r StoreRequest) deliver(ctx context.Context, released *release) (*delivery, error) {
	// `keygrant approve` sends a server values, and not the key.
	if now, err := released.gate.Store.Catalog(); err != nil || !released.gate.Keeper.HasKey(now) {
		return nil, errors.New("nothing ran, as its output could not be stored while this server is locked: " +
			"the user must run `keygrant unlock` first")
	}
	return r.AgentRequest.deliver(ctx, released)
}

var longWord = lazy.Regexp(`[\w+/=.-]{24,}`)

// maskRandomWords masks words that look random. A command may have logged its new key, and failed before it printed it.
func maskRandomWords(text string) string {
	return longWord().ReplaceAllStringFunc(text, func(word string) string {
		if keyshape.LooksRandom(word) {
			return "[REDACTED]"
		}
		return word
	})
}

// A bufferedLauncher keeps its command's output in memory, unmasked.
type bufferedLauncher struct {
	launcher       run.Captured
	stdout, stderr limitedBuffer
	mask           *redact.Set
}

func (h *bufferedLauncher) Start(ctx context.Context, c run.Command, mask *redact.Set) (func() run.Exit, error) {
	h.mask, h.launcher.Stdout, h.launcher.Stderr = mask, &h.stdout, &h.stderr
	return h.launcher.Start(ctx, c, redact.NewSet(nil))
}

// A limitedBuffer keeps the start of a stream, which is enough to tell whether it is too long for a value.
type limitedBuffer struct{ data []byte }

func (h *limitedBuffer) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), 2*secrets.MaxValue-len(h.data))]...)
	return len(p), nil
}
