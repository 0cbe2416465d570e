package supervise

import (
	"context"
	"errors"
	"slices"
	"sync"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/project"
	"keygrant/internal/project/importer"
	"keygrant/internal/redact"
	"keygrant/secrets"
)

// CheckStore checks that every value exists, and that it decrypts if the home has no passphrase. It returns where values
// are kept, or would be kept.
func (v *Supervisor) CheckStore(ctx context.Context) (place string, err error) {
	err = v.gate.Store.WithRetry(func(c *secrets.Catalog) error {
		place = string(c.Storage())
		if !c.Exists() {
			chosen, err := v.gate.Store.ChooseStorage(ctx)
			place = string(chosen)
			return err
		}
		if _, err := v.gate.Store.VerifiedCatalog(ctx); err != nil {
			return err
		}
		return v.gate.Keeper.Check(ctx, c)
	})
	return place, err
}

// CheckFingerprints returns an error if some stored values may not be recognized. It first repairs that, if it has the key.
func (v *Supervisor) CheckFingerprints(ctx context.Context) error {
	return v.gate.Keeper.UpdateFingerprints(ctx)
}

// HasRecoveryKey reports whether the home has one.
func (v *Supervisor) HasRecoveryKey() bool {
	c, err := v.gate.Store.Catalog()
	return err == nil && c.HasRecoveryKey()
}

// ProbeLost returns secrets.ErrLost if the keychain has lost the stored values. It never shows a prompt.
func (v *Supervisor) ProbeLost(ctx context.Context) error { return v.gate.Store.ProbeLost(ctx) }

// CheckPhone tests the connection to the phone's service, unless the home is locked. It sends nothing to the phone.
func (v *Supervisor) CheckPhone(ctx context.Context) (tried bool, err error) {
	channel, err := v.gate.Asker.Phone(ctx)
	if errors.Is(err, ask.ErrPhoneLocked) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, channel.Check(ctx)
}

// TestPhone sends the phone a request that releases nothing, and returns nil if it is allowed.
func (v *Supervisor) TestPhone(ctx context.Context, caller approval.Caller) error {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return err
	}
	phone, err := v.gate.Asker.Phone(ctx)
	if errors.Is(err, ask.ErrPhoneLocked) {
		r := v.gate.NewConfirmation("keygrant phone test", keeper.Use{Catalog: c}, "Send a test request to the phone?")
		r.AddAsker()
		if err := v.gate.Confirm(ctx, r); err != nil {
			return err
		}
		phone, err = v.gate.Asker.Phone(ctx)
	}
	if err != nil {
		return err
	}
	if phone.Topic() != "" {
		caller.Tell("the ntfy app must be subscribed to " + phone.Topic())
	}
	r := v.gate.NewConfirmation("keygrant phone test", keeper.Use{Catalog: c}, "This is a test. Does your phone work with keygrant?")
	r.Needs.Caller, r.Needs.Route = caller, ask.Route{PhoneOnly: true}
	r.AddAsker()
	r.Words.AddFact("Allow covers", "nothing")
	return v.gate.Confirm(ctx, r)
}

// A BindingMismatch is a stored secret that is bound although a new one would not be by default, or the reverse.
type BindingMismatch struct {
	Address string
	IsBound bool
	usual.Binding
}

// BindingMismatches checks the secrets of dir's project and the shared ones. While the home is locked, it finds none.
func (v *Supervisor) BindingMismatches(ctx context.Context, dir string) (found []BindingMismatch) {
	c, err := v.gate.Store.Catalog()
	if err != nil {
		return nil
	}
	place := plan.At(c, dir)
	entries := slices.DeleteFunc(c.Entries(), func(e secrets.Entry) bool { return !place.Owns(e) || e.File || e.From != "" })
	users := sync.OnceValue(func() usual.Project {
		return importer.Files{}.BindingFacts(place.Project.Root, project.Scan(place.Project.Root))
	})
	bindings := v.gate.Keeper.UsualBindings(ctx, c, entries, users)
	for _, entry := range entries {
		b, isBound := bindings[entry.ID()], entry.Hosts != nil
		// A secret that forbids its raw value, or has limits or its own CA, was bound on purpose.
		isByDefault := entry.AllowRaw && entry.CA == "" && entry.Allow == nil
		isMismatch := b.IsDefault()
		if isBound {
			isMismatch = isByDefault && b.WhyNot != ""
		}
		if isMismatch {
			found = append(found, BindingMismatch{place.Address(entry), isBound, b})
		}
	}
	return found
}

// Fingerprints repairs and returns the home's fingerprints, with the names of the stored secrets that they cannot find.
// After an error, they may miss any secret.
func (v *Supervisor) Fingerprints(ctx context.Context) (prints *redact.Fingerprints, missing []string, err error) {
	prints = v.gate.Store.Fingerprints()
	c, err := v.gate.Store.Catalog()
	if err == nil {
		err = v.CheckFingerprints(ctx)
	}
	if err != nil {
		return prints, nil, err
	}
	covers := prints.Covers()
	for _, entry := range c.Entries() {
		if !covers[entry.Name] {
			missing = append(missing, entry.Name)
		}
	}
	return prints, slices.Compact(slices.Sorted(slices.Values(missing))), nil
}
