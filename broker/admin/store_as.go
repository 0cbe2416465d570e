package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"keygrant/broker"
	"keygrant/broker/internal/plan"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// RunAndStore runs a command, and if it succeeds keeps its standard output as a new secret, and
// returns how that is listed. That output goes nowhere else, even on a failure. Standard error
// waits until the end, so that the new value can be masked in it.
func (a *Admin) RunAndStore(
	ctx context.Context, r broker.Request, address string, launcher run.Captured,
) (exit run.Exit, stored Listing, err error) {
	if err := varname.Check(varname.Base(address)); err != nil {
		return exit, stored, err
	}
	if err := a.SetUp(ctx); err != nil {
		return exit, stored, err
	}
	if err := a.beforeChange(ctx, Where{Dir: r.Dir, PreferProject: true}, r.Caller, address); err != nil {
		return exit, stored, err
	}
	var s Secret
	var listed Listing
	r.StoreAs = func(from plan.Origin) (_ plan.Created, err error) {
		// What a production key makes is for production too, or development would get it, and a pass could cover it.
		if s, err = a.locateNew(address, Where{Dir: r.Dir, Env: from.Env}); err == nil {
			s.isDueMark = s.isDueMark || from.Production
			listed, err = a.Preview(s)
		}
		return plan.Created{Label: labelOf(listed.entry), Warnings: listed.loosens}, err
	}
	held := &heldOutput{launcher: launcher, canStore: func() bool {
		c, err := a.store.Catalog()
		return err == nil && a.keeper.HasKey(c)
	}}
	r.Launcher = held
	if exit, err = a.broker.Run(ctx, r); err != nil {
		return exit, stored, err
	}
	s.Value = bytes.TrimSuffix(bytes.TrimSuffix(held.stdout.data, []byte("\n")), []byte("\r"))
	if len(s.Value) > 0 {
		made := []redact.Secret{{Name: s.Name, Value: s.Value}}
		held.mask = held.mask.With(made)
		redact.Remember(made)
	}
	_, _ = io.WriteString(launcher.Stderr, withoutKeys(held.mask.String(string(held.stderr.data))))
	if exit.Status != 0 || exit.TimedOut || exit.Stopped {
		return exit, stored, nil
	}
	// The command may not be able to make its key twice, so an agent that leaves now must not lose it.
	s.origin = "the output of a command"
	done, err := a.Apply(context.WithoutCancel(ctx), change{
		title: "store_as " + s.Name, caller: r.Caller,
		plan: func(c *secrets.Catalog) (edit, error) {
			e, err := s.addition(c, "Store the command's output as "+labelOf(listed.entry)+"?")
			e.accepted = listed.loosens
			return e, err
		},
	})
	if err != nil {
		//nolint:errorlint // a denial here does not mean that nothing ran
		return exit, stored, fmt.Errorf("the command ran and succeeded, but its output was not stored: %v", err)
	}
	return exit, done.Secrets[0], nil
}

var token = keyshape.Pattern(`[\w+/=.-]{24,}`)

// withoutKeys hides what looks random, as a command may have made its key and failed before it printed it.
func withoutKeys(text string) string {
	return token().ReplaceAllStringFunc(text, func(word string) string {
		if keyshape.LooksRandom(word) {
			return "[REDACTED]"
		}
		return word
	})
}

// A heldOutput is a Launcher that keeps what its command prints, unmasked.
type heldOutput struct {
	launcher       run.Captured
	canStore       func() bool
	stdout, stderr head
	mask           *redact.Set
}

func (h *heldOutput) Start(ctx context.Context, c run.Command, mask *redact.Set) (func() run.Exit, error) {
	// `keygrant approve` sends a server values, and not the key.
	if !h.canStore() {
		return nil, errors.New("nothing ran, as its output could not be stored while this server is locked: the user must run `keygrant unlock` first")
	}
	h.mask, h.launcher.Stdout, h.launcher.Stderr = mask, &h.stdout, &h.stderr
	return h.launcher.Start(ctx, c, redact.NewSet(nil))
}

// A head keeps the start of a stream: enough to tell that it is too long for a value.
type head struct{ data []byte }

func (h *head) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), 2*secrets.MaxValue-len(h.data))]...)
	return len(p), nil
}
