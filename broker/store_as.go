package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"keygrant/broker/admin"
	"keygrant/broker/internal/plan"
	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run"
	"keygrant/secrets"
)

// RunAndStore runs a command, and if it succeeds keeps its standard output as a new secret, and
// returns how that is listed. That output goes nowhere else, even on a failure. Standard error
// waits until the end, so that the new value can be masked in it.
func (b *Broker) RunAndStore(
	ctx context.Context, r Request, address string, launcher run.Captured,
) (exit run.Exit, stored admin.Listing, err error) {
	if err := b.Admin.BeforeOutput(ctx, address, r.Dir, r.Caller); err != nil {
		return exit, stored, err
	}
	var output admin.Output
	r.StoreAs = func(from plan.Origin) (_ plan.Created, err error) {
		output, err = b.Admin.LocateOutput(address, r.Dir, from)
		return plan.Created{Label: output.Label, Warnings: output.Warnings}, err
	}
	held := &heldOutput{launcher: launcher, canStore: func() bool {
		c, err := b.gate.Store.Catalog()
		return err == nil && b.gate.Keeper.HasKey(c)
	}}
	r.Launcher = held
	if exit, err = b.Run(ctx, r); err != nil {
		return exit, stored, err
	}
	value := bytes.TrimSuffix(bytes.TrimSuffix(held.stdout.data, []byte("\n")), []byte("\r"))
	if len(value) > 0 {
		made := []redact.Secret{{Name: output.Name, Value: value}}
		held.mask = held.mask.With(made)
		redact.Remember(made)
	}
	_, _ = io.WriteString(launcher.Stderr, withoutKeys(held.mask.String(string(held.stderr.data))))
	if exit.Status != 0 || exit.TimedOut || exit.Stopped {
		return exit, stored, nil
	}
	// The command may not be able to make its key twice, so an agent that leaves now must not lose it.
	stored, err = b.Admin.StoreOutput(context.WithoutCancel(ctx), output, value, r.Caller)
	if err != nil {
		//nolint:errorlint // a denial here does not mean that nothing ran
		return exit, stored, fmt.Errorf("the command ran and succeeded, but its output was not stored: %v", err)
	}
	return exit, stored, nil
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
