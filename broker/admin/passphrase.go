package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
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

// newPassphrase is the input that has a person choose a passphrase.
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
	place, err := a.store.ChoosePlace(ctx)
	if err != nil {
		return false, err
	}
	channels, why := a.broker.Channels, ""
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
		r := a.request("keygrant passphrase set", keeper.Use{Catalog: &secrets.Catalog{}}, "Choose a passphrase for keygrant.")
		r.prompt.Input, r.prompt.Unguarded = newPassphrase("New passphrase", &passphrase), true
		r.prompt.AddFact("Why", why)
		r.prompt.AddFact("Home", a.broker.Home)
		r.prompt.AddFact("Keep it", "without it, the secrets cannot be opened")
		err := a.confirm(ctx, r, audit.Record{Event: audit.Passphrase, Detail: "set"})
		if _, nobody := errors.AsType[*ask.NoChannelError](err); nobody {
			return false, errors.New("keygrant needs a passphrase, as " + why + ": run `keygrant passphrase set` at a terminal first")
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

// SetPassphrase encrypts everything to a new key, kept under a passphrase that
// the person types in the prompt.
func (a *Admin) SetPassphrase(ctx context.Context) error {
	if created, err := a.create(ctx, true); created || err != nil {
		return err
	}
	var passphrase string
	return a.rekey(ctx, change{
		title: "keygrant passphrase set",
		input: newPassphrase("New passphrase", &passphrase),
		describe: func(c *secrets.Catalog) (e effect, err error) {
			e.Question = "Protect keygrant's secrets with a passphrase?"
			if c.HasPassphrase() {
				e.Question = "Change keygrant's passphrase?"
			}
			e.Facts = []approval.Fact{{Label: "Keep it", Text: "without it, the secrets cannot be opened"}}
			e.Facts = append(e.Facts, endsStanding(c)...)
			e.records, e.revokes.All = []audit.Record{{Event: audit.Passphrase, Detail: "set"}}, true
			return e, nil
		},
	}, &passphrase)
}

// RemovePassphrase encrypts everything to a new key that is kept in the open.
func (a *Admin) RemovePassphrase(ctx context.Context) error {
	return a.rekey(ctx, change{
		title: "keygrant passphrase remove",
		describe: func(c *secrets.Catalog) (e effect, err error) {
			if !c.HasPassphrase() {
				return e, errors.New("this home has no passphrase")
			}
			if c.Place() == secrets.InFiles {
				return e, errors.New("this home keeps its values in files, where the passphrase is all that protects them")
			}
			e.Question, e.Facts = "Remove keygrant's passphrase?", endsStanding(c)
			e.Warnings = []string{"Any unconfined program that you run could then read the secrets."}
			e.records, e.revokes.All = []audit.Record{{Event: audit.Passphrase, Detail: "removed"}}, true
			return e, nil
		},
	}, new(""))
}

func endsStanding(c *secrets.Catalog) []approval.Fact {
	if len(c.RecordNames(grant.StandingPrefix)) == 0 {
		return nil
	}
	return []approval.Fact{{Label: "Also ends", Text: "every standing grant"}}
}

// rekey makes a change of key, and vouches anew for the processes that the old key vouched for.
func (a *Admin) rekey(ctx context.Context, ch change, passphrase *string) error {
	var peers []peer.Peer
	ch.apply = func(d *secrets.Draft) error {
		peers, _ = a.peers.MeetAll(ctx, d.Before(), func(pid int) bool { return pid != os.Getpid() })
		for _, name := range d.Before().RecordNames(grant.StandingPrefix) {
			d.RemoveRecord(name) // a new key revokes everything
		}
		return d.Rekey(ctx, *passphrase)
	}
	if err := a.change(ctx, ch); err != nil || peers == nil {
		return err
	}
	c, err := a.store.Catalog()
	if err != nil {
		return err
	}
	if lock := a.keeper.Lock(c); lock != nil {
		err = lock.Open(*passphrase)
	}
	for _, p := range peers {
		_ = a.peers.Shield(ctx, c, p) // one that misses it can be restarted
		p.Close()
	}
	return err
}
