package admin

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/peer"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

const minPassphrase = 8

// newPassphrase returns the input in which a person chooses a passphrase.
func newPassphrase(label string, into *string) *approval.Input {
	return &approval.Input{Label: label, Twice: true, Accept: func(text string) error {
		if utf8.RuneCountInString(text) < minPassphrase {
			return fmt.Errorf("a passphrase needs at least %d characters", minPassphrase)
		}
		*into = text
		return nil
	}}
}

// SetUp creates the home on first use, with a passphrase if this machine needs one.
func (a *Admin) SetUp(ctx context.Context) error {
	_, err := a.create(ctx, false)
	return err
}

func (a *Admin) create(ctx context.Context, wantPassphrase bool) (created bool, err error) {
	if c, err := a.store.Catalog(); err != nil || c.Exists() {
		return false, err
	}
	place, err := a.store.ChooseStorage(ctx)
	if err != nil {
		return false, err
	}
	channels, why := a.gate.Channels, ""
	switch {
	case place == secrets.InFiles:
		why = "no keychain was found, so values are kept in encrypted files"
	case wantPassphrase:
		why = "it is then needed to use or change a secret"
	case channels.Terminal != nil && channels.Terminal.Check() == nil && channels.Dialog.Check() != nil:
		why = "no dialog can be shown here, so typing it is how you approve"
	}
	passphrase := ""
	if why != "" {
		r := a.gate.NewConfirmation("keygrant passphrase set", keeper.Use{Catalog: &secrets.Catalog{}}, "Choose a passphrase for keygrant.")
		r.Words.Input, r.Words.Unguarded = newPassphrase("New passphrase", &passphrase), true
		r.Words.AddFact("Why", why)
		r.Words.AddFact("Home", a.gate.Home)
		r.Words.AddFact("Keep it", "without it or a recovery key, the secrets cannot be opened")
		err := a.gate.Confirm(ctx, r, audit.Record{Event: audit.Passphrase, Detail: "set"})
		if _, nobody := errors.AsType[*ask.NoChannelError](err); nobody {
			return false, errors.New("keygrant needs a passphrase, because " + why + ": run `keygrant passphrase set` at a terminal first")
		} else if err != nil {
			return false, err
		}
	}
	err = a.keeper.Create(ctx, place, passphrase)
	if errors.Is(err, secrets.ErrChanged) {
		return false, nil // another process was first
	}
	return err == nil, err
}

// SetPassphrase is the Change that encrypts everything to a new key. The person types its passphrase in the prompt.
type SetPassphrase struct{}

func (SetPassphrase) prepare(ctx context.Context, a *Admin, _ *Result) (change, error) {
	if created, err := a.create(ctx, true); created || err != nil {
		return change{}, err
	}
	var passphrase string
	return change{
		title: "keygrant passphrase set",
		input: newPassphrase("New passphrase", &passphrase),
		plan: func(c *secrets.Catalog) (e edit, err error) {
			e.Question = "Protect keygrant's secrets with a passphrase?"
			if c.HasPassphrase() {
				e.Question = "Change keygrant's passphrase?"
			}
			e.AddFact("Keep it", "without it or a recovery key, the secrets cannot be opened")
			e.rekey(c, passphrase, "set")
			return e, nil
		},
	}, nil
}

// RemovePassphrase is the Change that encrypts everything to a new key that has no passphrase.
type RemovePassphrase struct{}

func (r RemovePassphrase) prepare(context.Context, *Admin, *Result) (change, error) {
	return change{title: "keygrant passphrase remove", plan: r.plan}, nil
}

func (RemovePassphrase) plan(c *secrets.Catalog) (e edit, err error) {
	if !c.HasPassphrase() {
		return e, errors.New("this home has no passphrase")
	}
	if c.Storage() == secrets.InFiles {
		return e, errors.New("the passphrase cannot be removed: this home keeps its values in files, and nothing else protects them")
	}
	e.Question = "Remove keygrant's passphrase?"
	e.Warnings = []string{"Any unconfined program that you run could then read the secrets."}
	e.rekey(c, "", "removed")
	return e, nil
}

// rekey makes the edit replace the key. That revokes every grant, including standing ones.
func (e *edit) rekey(c *secrets.Catalog, passphrase, action string) {
	e.passphrase, e.records = &passphrase, map[string]*record{}
	for _, name := range c.RecordNames(grant.StandingPrefix) {
		e.records[name] = nil
	}
	if len(e.records) > 0 {
		e.AddFact("Also ends", "every standing grant")
	}
	e.addLog(audit.Passphrase, action)
}

// resignPeers signs the peers again with the new key, so that they stay trusted, and closes their connections.
func (a *Admin) resignPeers(ctx context.Context, c *secrets.Catalog, peers []peer.Peer, passphrase string) (err error) {
	if lock := a.keeper.Lock(c); lock != nil {
		err = lock.Open(passphrase)
	}
	for _, p := range peers {
		_ = a.gate.Peers.Shield(ctx, c, p) // if this fails, the person can restart that process
		p.Close()
	}
	return err
}
