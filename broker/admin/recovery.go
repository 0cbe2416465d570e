package admin

import (
	"context"
	"errors"
	"fmt"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// MakeRecoveryKey makes or replaces the recovery key. The key is stored only after the person has seen it.
func (a *Admin) MakeRecoveryKey(ctx context.Context) error {
	key, err := secrets.NewRecoveryKey()
	if err != nil {
		return err
	}
	outcome, wasShown := "no recovery key was made", false
	ch := change{title: "keygrant backup --recovery-key", localOnly: true}
	ch.plan = func(c *secrets.Catalog) (e edit, err error) {
		e.Question = "Make a recovery key?"
		if c.HasRecoveryKey() {
			e.Question, outcome = "Replace the recovery key?", "the earlier recovery key still works"
			e.AddFact("Earlier key", "stops working")
		}
		e.Warnings = []string{"Anyone who has this key and keygrant's home can read every secret, now and later."}
		e.AddFact("Why", "it brings secrets back if the keychain or the passphrase is lost")
		e.AddFact("After Allow", "it is shown here, once")
		e.other = func(d *secrets.Draft) error { return d.SetRecoveryKey(key) }
		e.addLog(audit.Recovery, "made a key")
		// The recovery key would cover whatever was edited, so the person must first accept that with `trust`.
		return e, a.store.Verify(ctx, c)
	}
	ch.show = func(approved *gate.Approval) error {
		err := a.gate.Asker.Reveal(ctx, approved.Channel, approval.Reveal{
			Title: "Your keygrant recovery key", Secret: key.Text(), Done: "I have saved it",
			Advice: "Write it down, or paste it into a password manager, before you close this.\n" +
				"It is not shown again. Keep it out of files, and never give it to an agent.\n" +
				"If the keychain is lost, run `keygrant restore` and type it.",
		})
		wasShown = wasShown || err == nil
		return err
	}
	if _, err = a.Apply(ctx, ch); err == nil {
		return nil
	}
	if wasShown {
		outcome = "discard the key that was shown: " + outcome
	}
	return fmt.Errorf("%w; %s", err, outcome)
}

// A Recovery says what the recovery key brought back.
type Recovery struct {
	// NothingLost is set if nothing was lost, and so nothing was changed.
	NothingLost bool
	Secrets     int
	// Damaged names the secrets that were left out.
	Damaged []string
}

// Recover asks the person for the recovery key, and stores every secret again from its recovery copy.
func (a *Admin) Recover(ctx context.Context) (done Recovery, err error) {
	c, err := a.store.Catalog()
	if err != nil {
		return done, err
	}
	state := a.store.Verify(ctx, c)
	if !c.HasRecoveryKey() && !errors.Is(state, secrets.ErrLost) {
		return done, a.noRecoveryKey(c)
	}
	// Do not ask for the key if the keychain is only locked or unreachable.
	isUsable := state == nil || errors.Is(state, secrets.ErrLost) || errors.Is(state, secrets.ErrTampered)
	if !isUsable || !c.HasRecoveryKey() {
		return done, state
	}
	var key secrets.RecoveryKey
	var recovered *secrets.Catalog
	input := &approval.Input{Label: "Recovery key", Accept: func(text string) (err error) {
		if key, err = secrets.ParseRecoveryKey(text); err == nil {
			recovered, err = c.Recovered(key)
		}
		return err
	}}
	r := a.recoveryRequest("Recover your secrets with the recovery key?", input)
	r.Words.AddFact("Forgets", "any paired phone, trusted policy and standing grant")
	r.AddAsker()
	if err := a.gate.Confirm(ctx, r); err != nil {
		return done, err
	}
	if state == nil && !c.HasPassphrase() && a.keeper.Check(ctx, c) == nil {
		return Recovery{NothingLost: true}, nil
	}
	passphrase := ""
	if recovered.HasPassphrase() {
		r := a.recoveryRequest("Choose a passphrase for the recovered secrets.", newPassphrase("New passphrase", &passphrase))
		r.Words.AddFact("Why", "they had one; you may choose the same again")
		if err := a.gate.Confirm(ctx, r); err != nil {
			return done, err
		}
	}
	if err := a.gate.Log.Append(audit.Record{Event: audit.Recovery, Detail: "used the key", Asker: a.gate.AskedBy()}); err != nil {
		return done, err
	}
	if done.Damaged, err = a.store.Recover(ctx, key, passphrase); err != nil {
		return done, err
	}
	done.Secrets = len(recovered.Entries()) - len(done.Damaged)
	return done, a.revokeAll(ctx)
}

// recoveryRequest returns a prompt that does not ask for the passphrase, which may be lost. The recovery key proves who
// the person is.
func (a *Admin) recoveryRequest(question string, input *approval.Input) *gate.Confirmation {
	r := a.gate.NewConfirmation("keygrant restore", keeper.Use{Catalog: &secrets.Catalog{}}, question)
	r.Words.Input, r.Words.Unguarded = input, true
	r.Words.AddFact("Home", a.gate.Home)
	return r
}

func (a *Admin) noRecoveryKey(c *secrets.Catalog) error {
	if kept := a.store.LostHomes(); kept != nil {
		last := kept[len(kept)-1]
		return fmt.Errorf("this home started again, and has no recovery key: for its old store, run `keygrant --home %s restore`", last)
	}
	if !c.Exists() {
		return fmt.Errorf("%s has no store to recover: put back its store.json, or name a backup: `keygrant restore FILE`", a.gate.Home)
	}
	return errors.New("this home has no recovery key: name a backup, as in `keygrant restore FILE`")
}

// startAgainIfLost empties a store whose items are lost, after an approval.
func (a *Admin) startAgainIfLost(ctx context.Context, title string) error {
	c, err := a.store.VerifiedCatalog(ctx)
	if !errors.Is(err, secrets.ErrLost) {
		return nil // the caller reports any other error
	}
	r := a.gate.NewConfirmation(title, keeper.Use{Capability: keeper.ChangeStore, Catalog: c}, "Start again with an empty store?")
	lost := approval.Count(len(c.Entries()), "secret")
	r.Words.Warnings = []string{"The values of " + lost + " are gone from the " + string(c.Storage()) + "."}
	if c.HasRecoveryKey() {
		r.Words.Warnings = append(r.Words.Warnings, "If you have your recovery key, deny this and run `keygrant restore` with no file.")
	}
	r.Words.AddFact("Forgets", "the recovery key, and any paired phone, trusted policy and standing grant")
	r.Words.AddFact("Keeps", "the old store.json, in case you find its keychain or recovery key")
	var kept string
	err = a.authorizeAndDo(ctx, r, audit.Record{Event: audit.Recovery, Detail: "started again"}, func(approved *gate.Approval) (err error) {
		kept, err = a.keeper.StartAgain(ctx, approved)
		return err
	})
	if err != nil {
		return err
	}
	if a.gate.Warn != nil {
		a.gate.Warn("started again; `keygrant --home " + kept + " list --all` names the secrets that were lost")
	}
	return a.revokeAll(ctx)
}
