package keeper

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"keygrant/secrets"
	"keygrant/secrets/external"
)

// Values holds decrypted values by their secrets' IDs.
type Values = map[string][]byte

// A Capability is what an Approval lets its holder do with the key, besides decrypting its own values.
type Capability int

// The capabilities.
const (
	NoCapability Capability = iota
	ChangeStore
	ShareKey
	SignAnswer
	SignPass
)

// A Use says what an Approval is requested for.
type Use struct {
	Capability Capability
	Catalog    *secrets.Catalog
	// Entries are the secrets to decrypt.
	Entries []secrets.Entry
	// Managers maps a secret's ID to the program that fetches its value. If a secret's manager is missing, Open returns the
	// stored reference and not the value.
	Managers map[string]*external.Manager
	// IsApproved reports whether a manager may run before the person is asked. If it is nil, none may.
	IsApproved func(*external.Manager) bool
}

// A Sealed holds the values of a Use. Only Keeper.Open can read them.
type Sealed struct {
	use   Use
	items []secrets.Sealed
	// fromPeer holds the values that `keygrant approve` decrypted for a process that has no key.
	fromPeer Values
	// fromManagers holds the values that password managers returned after the approval.
	fromManagers Values
	// passRoot is the project directory of the pass that releases these values, if a pass does.
	passRoot string
	// failed is set when Refresh fails. A pass and the subsets that UnderPass returns share it.
	failed *atomic.Bool
}

// UnderPass returns the subset of a pass's values that one command needs.
func (s *Sealed) UnderPass(root string, entries []secrets.Entry) *Sealed {
	wanted := map[string]bool{}
	for _, entry := range entries {
		wanted[entry.ID()] = true
	}
	share := *s
	share.fromPeer, share.fromManagers, share.passRoot = maps.Clone(s.fromPeer), maps.Clone(s.fromManagers), root
	share.items = slices.DeleteFunc(slices.Clone(s.items), func(item secrets.Sealed) bool { return !wanted[item.ID()] })
	for _, values := range []Values{share.fromPeer, share.fromManagers} {
		maps.DeleteFunc(values, func(id string, _ []byte) bool { return !wanted[id] })
	}
	return &share
}

// With returns s along with more stored values. Only a process that has the key can open the result.
func (s *Sealed) With(more *Sealed) *Sealed {
	both := *s
	both.items, both.fromPeer = slices.Concat(s.items, more.items), nil
	return &both
}

// Fetches reports whether any of the values comes from a password manager.
func (s *Sealed) Fetches() bool { return len(s.use.Managers) > 0 }

// HasCommands reports whether any of the values comes from a command. s may be nil.
func (s *Sealed) HasCommands() bool {
	return s != nil && slices.ContainsFunc(s.use.Entries, func(entry secrets.Entry) bool {
		_, isWanted := s.fromManagers[entry.ID()]
		return isWanted && external.IsCommand(entry.From)
	})
}

// HasFailed reports whether Refresh has failed for these values, which ends their grant or pass. s may be nil.
func (s *Sealed) HasFailed() bool { return s != nil && s.failed != nil && s.failed.Load() }

// Fetch reads the encrypted values, and checks that their password managers are unlocked.
func (k *Keeper) Fetch(ctx context.Context, use Use) (*Sealed, error) {
	ready := map[string]bool{}
	err := use.eachManaged(func(_ secrets.Entry, reference external.Reference, manager *external.Manager) error {
		if ready[manager.Path] || use.IsApproved == nil {
			return nil
		}
		ready[manager.Path] = true
		if !use.IsApproved(manager) {
			return nil
		}
		return reference.Ready(ctx, manager)
	})
	sealed := &Sealed{use: use, failed: new(atomic.Bool)}
	if err == nil && len(use.Entries) > 0 {
		sealed.items, err = k.store.Fetch(ctx, use.Catalog, use.Entries)
	}
	return sealed, err
}

func (u Use) eachManaged(do func(secrets.Entry, external.Reference, *external.Manager) error) error {
	for _, entry := range u.Entries {
		if u.Managers[entry.ID()] == nil {
			continue
		}
		reference, err := external.Parse(entry.From)
		if err == nil {
			err = do(entry, reference, u.Managers[entry.ID()])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decrypt returns the values that it can decrypt, and an error if there is one that it cannot.
func (k *Keeper) decrypt(s *Sealed) (Values, error) {
	values := Values{}
	if s.fromPeer != nil || len(s.items) == 0 {
		maps.Copy(values, s.fromPeer)
		return values, nil
	}
	key, err := k.keyOf(s.use.Catalog)
	if err != nil {
		return nil, err
	}
	opened := make([][]byte, len(s.items))
	var all errgroup.Group
	all.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range s.items {
		all.Go(func() (err error) {
			opened[i], err = key.Open(item)
			return err
		})
	}
	err = all.Wait()
	for i, item := range s.items {
		if opened[i] != nil {
			values[item.ID()] = opened[i]
		}
	}
	return values, err
}

// An Issuer makes Approvals. The broker has the only one, and uses it in Authorize.
type Issuer struct{ keeper *Keeper }

// Complete adds the values that are available only after an Allow: those that `keygrant approve` sent, and those from
// password managers.
func (i Issuer) Complete(ctx context.Context, sealed *Sealed, fromPeer Values) error {
	sealed.fromPeer, sealed.fromManagers = fromPeer, Values{}
	if !sealed.Fetches() {
		return nil
	}
	// Decrypting checks that each reference is the one that was stored.
	if _, err := i.keeper.decrypt(sealed); err != nil {
		return err
	}
	return sealed.fetchWhere(ctx, func(secrets.Entry) bool { return true })
}

// Refresh runs the secrets' commands again for a grant or a pass, because a token may have expired since the Allow.
func (i Issuer) Refresh(ctx context.Context, sealed *Sealed) (*Sealed, error) {
	fresh := *sealed
	fresh.fromManagers = maps.Clone(sealed.fromManagers)
	err := fresh.fetchWhere(ctx, func(entry secrets.Entry) bool {
		return external.IsCommand(entry.From) && sealed.fromManagers[entry.ID()] != nil
	})
	if err != nil && ctx.Err() == nil {
		sealed.failed.Store(true)
		err = fmt.Errorf("%w; the next request will ask the user again", err)
	}
	return &fresh, err
}

func (s *Sealed) fetchWhere(ctx context.Context, isWanted func(secrets.Entry) bool) error {
	return s.use.eachManaged(func(entry secrets.Entry, reference external.Reference, manager *external.Manager) error {
		if !isWanted(entry) {
			return nil
		}
		value, err := reference.Fetch(ctx, manager, entry.File)
		if len(value) > secrets.MaxValue {
			return fmt.Errorf("the value from %s is over the limit of %d KiB", entry.From, secrets.MaxValue>>10)
		}
		s.fromManagers[entry.ID()] = value
		return err
	})
}

// Approve makes an Approval. sealed is nil if it releases no value.
func (i Issuer) Approve(capability Capability, sealed *Sealed, done func(error)) *Approval {
	return &Approval{keeper: i.keeper, capability: capability, sealed: sealed, done: done}
}

// An Approval lets one action go ahead. A nil, zero or finished Approval allows nothing.
type Approval struct {
	// Channel is the channel on which a person allowed it, or "" if there was no prompt.
	Channel string

	keeper     *Keeper
	capability Capability
	sealed     *Sealed
	done       func(error)
}

// PassRoot returns the project directory that the command must be confined to, or "" if it does not run under a pass.
func (a *Approval) PassRoot() string {
	if a.sealed == nil {
		return ""
	}
	return a.sealed.passRoot
}

// Done must be called once the action has happened or failed. Revocation waits until then.
func (a *Approval) Done(err error) {
	if a != nil && a.keeper != nil {
		done := a.done
		*a = Approval{}
		done(err)
	}
}

var errNotApproved = errors.New("that was not approved")

// Open returns the approved values. If some are damaged, it returns the rest with the error.
func (k *Keeper) Open(a *Approval) (Values, error) {
	if a == nil || a.keeper != k || a.sealed == nil {
		return nil, errNotApproved
	}
	values, err := k.decrypt(a.sealed)
	if err == nil {
		maps.Copy(values, a.sealed.fromManagers)
	}
	return values, err
}

func (k *Keeper) keyFor(a *Approval, capability Capability) (*secrets.Key, error) {
	if a == nil || a.keeper != k || a.capability != capability {
		return nil, errNotApproved
	}
	c, err := k.store.Catalog()
	if err != nil {
		return nil, err
	}
	return k.keyOf(c)
}

// Change commits an edit of the store. edit can write to the Draft, but cannot read a value from it.
func (k *Keeper) Change(ctx context.Context, a *Approval, edit func(*secrets.Draft) error) error {
	key, err := k.keyFor(a, ChangeStore)
	if errors.Is(err, ErrLocked) {
		return secrets.ErrChanged // the passphrase has changed
	} else if err != nil {
		return err
	}
	return k.store.Change(ctx, key, edit)
}

// ShareKey returns the key as text, for a server's TakeKey.
func (k *Keeper) ShareKey(a *Approval) (string, error) {
	key, err := k.keyFor(a, ShareKey)
	if err != nil {
		return "", err
	}
	return key.Export(), nil
}

// answerPrefixes has the start of the signed text for each choice that a person can make.
var answerPrefixes = map[Capability]string{SignAnswer: "allow ", SignPass: "pass "}

// SignAnswer signs what the person chose, Allow or a pass, for the request that waits in another process.
func (k *Keeper) SignAnswer(a *Approval, request []byte) ([]byte, error) {
	capability := SignAnswer
	if a != nil && a.capability == SignPass {
		capability = SignPass
	}
	key, err := k.keyFor(a, capability)
	if err != nil {
		return nil, err
	}
	return key.Sign(answerPrefixes[capability] + string(request)), nil
}

// IsAnswer reports whether SignAnswer made signature, under an Approval with that capability.
func IsAnswer(c *secrets.Catalog, capability Capability, request, signature []byte) bool {
	return c.VerifySignature(answerPrefixes[capability]+string(request), signature)
}

// StartAgain is [secrets.Store.StartAgain], under an Approval to change the store.
func (k *Keeper) StartAgain(ctx context.Context, a *Approval) (kept string, err error) {
	key, err := k.keyFor(a, ChangeStore)
	if err != nil {
		return "", err
	}
	return k.store.StartAgain(ctx, key)
}

// Erase is [secrets.Store.Erase], under an Approval to change the store.
func (k *Keeper) Erase(ctx context.Context, a *Approval, c *secrets.Catalog) (leftIn string, err error) {
	if _, err := k.keyFor(a, ChangeStore); err != nil {
		return "", err
	}
	return k.store.Erase(ctx, c)
}
