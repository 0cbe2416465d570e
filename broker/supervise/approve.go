package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/broker/internal/peer"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/proc"
	"keygrant/secrets"
)

// Approve shows the prompt of a request that waits in another process, and sends the answer there. After an Allow, it
// returns how the request ended.
func (v *Supervisor) Approve(ctx context.Context, pid int, id string) (ending approval.Status, err error) {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return ending, err
	}
	p, err := v.gate.Peers.Connect(ctx, c, pid)
	if err != nil {
		return ending, err
	}
	defer p.Close()
	reply, err := p.Call(ctx, control.Message{Describe: id})
	if err != nil {
		return ending, err
	}
	offer := reply.Offer
	use, err := useForAnswer(c, p, keeper.SignAnswer, offer.Versions)
	if err != nil {
		return ending, err
	}
	r := v.gate.NewConfirmation("keygrant approve "+id, use, "")
	r.Words.Request = offer.Request
	if use, err := useForAnswer(c, p, keeper.SignPass, offer.PassVersions); err != nil {
		r.Words.Pass = nil
	} else if r.Words.Pass != nil {
		r.Pass = &pass.Pass{Use: use}
	}

	approved, err := v.authorizeWhileWaiting(ctx, r, p, id)
	defer func() { approved.Done(err) }()
	answer := control.Answer{ID: id}
	if err == nil {
		answer.Allow, err = v.gate.Keeper.SignAnswer(approved, offer.Bytes())
	}
	if note, ok := errors.AsType[*approval.NoteError](err); ok {
		answer.Note = note.Note
	}
	if err == nil && use.Entries != nil {
		if err := v.gate.Peers.Shield(ctx, c, p); err != nil {
			return ending, err
		}
		answer.Values, err = v.gate.Keeper.Open(approved)
	}
	if err != nil && !errors.Is(err, approval.ErrDenied) {
		return ending, err
	}
	reply, sendErr := p.Call(ctx, control.Message{Answer: &answer})
	return reply.Ending, cmp.Or(sendErr, err)
}

// useForAnswer returns the Use for answering p's request. It includes values only if p has no key.
func useForAnswer(c *secrets.Catalog, p peer.Peer, capability keeper.Capability, versions map[string]string) (keeper.Use, error) {
	use := keeper.Use{Capability: capability, Catalog: c}
	for secret, version := range versions {
		if entry, _ := c.Entry(secret); entry.Version() != version {
			return use, errors.New("one of its secrets was replaced or removed while the request waited")
		} else if !p.HasKey {
			use.Entries = append(use.Entries, entry)
		}
	}
	return use, nil
}

// authorizeWhileWaiting withdraws its prompt if the request ends some other way.
func (v *Supervisor) authorizeWhileWaiting(ctx context.Context, r *gate.Confirmation, p peer.Peer, id string) (*gate.Approval, error) {
	asking, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for proc.Sleep(asking, 300*time.Millisecond) {
			if _, err := p.Call(ctx, control.Message{Describe: id}); err != nil {
				stop(ask.ErrEnded)
			}
		}
	})
	approved, err := v.gate.Authorize(asking, r)
	if err != nil && ctx.Err() == nil {
		err = cmp.Or(context.Cause(asking), err)
	}
	return approved, err
}

// Unlock gives the key to one running server, after an approval with the passphrase.
func (v *Supervisor) Unlock(ctx context.Context, server control.Process) (err error) {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return err
	}
	p, err := v.gate.Peers.Connect(ctx, c, server.PID)
	if err != nil {
		return err
	}
	defer p.Close()
	if p.HasKey {
		return fmt.Errorf("process %d already has the key", server.PID)
	}
	r := v.gate.NewConfirmation(fmt.Sprint("keygrant unlock ", server.PID), keeper.Use{Capability: keeper.ShareKey, Catalog: c},
		"Give this server the key? Each of its requests will still need an approval, but no passphrase.")
	r.Words.AddFact("Server", fmt.Sprintf("keygrant %s (process %d), started by %s", server.Role, server.PID, server.Parent))
	r.Words.AddFact("Directory", server.Dir)
	r.AddAsker()
	r.Words.AddFact("Allow covers", "until it exits, or `keygrant revoke --all`")
	approved, err := v.gate.Authorize(ctx, r)
	if err != nil {
		return err
	}
	defer func() { approved.Done(err) }()
	if err := r.Needs.Trail.Add(audit.Record{Event: audit.Unlock, Detail: fmt.Sprint("process ", server.PID)}); err != nil {
		return err
	}
	if err := v.gate.Peers.Shield(ctx, c, p); err != nil {
		return err
	}
	key, err := v.gate.Keeper.ShareKey(approved)
	if err == nil {
		_, err = p.Call(ctx, control.Message{Key: key})
	}
	return err
}
