package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/guessed"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/marks"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/project"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// A Change is something to do to the store.
type Change interface {
	// prepare runs once, and reads what the change needs besides the store. It may fill in its own part of the result.
	prepare(ctx context.Context, a *Admin, result *Result) (change, error)
}

// Other packages can make these changes.
var _ = []Change{
	Secret{}, Batch{}, SecretRequest{}, Remove{}, Rename{}, Import{}, Restore{},
	Trust{}, AddGrant{}, PairPhone{}, UnpairPhone{}, SetPassphrase{}, RemovePassphrase{},
}

// A Result says what Apply did.
type Result struct {
	// Secrets lists each secret of the change, in order, as it is stored now. Written counts those that were written.
	Secrets []Listing
	Written int
	// Referrers are the lines and configs that still refer to the Removed secrets.
	Removed   []Listing
	Referrers []string
	// Holding are the running commands that hold a value that was replaced or removed.
	Holding  []control.Running
	Renamed  Renamed
	Restored Restored
	// Grant is the ID of a new standing grant.
	Grant string
}

// A change is a Change that has been prepared.
type change struct {
	// title is the command that asked for the change. The audit log and `status` show it.
	title  string
	caller approval.Caller
	input  *approval.Input
	// localOnly is set if the change must be approved at this machine.
	localOnly bool
	// plan returns the edit to make to c. Apply calls it again under the store's lock, and asks again if the effect
	// differs.
	plan func(c *secrets.Catalog) (edit, error)
	// show, if set, shows the person a key after the approval and before the commit. An error stops the change.
	show func(*gate.Approval) error
	// afterCommit, if set, runs once the store has changed, for example to edit files.
	afterCommit func() error
}

func (ch change) prepare(context.Context, *Admin, *Result) (change, error) { return ch, nil }

// An edit says what to change in the store. It cannot skip the prompt: effectOf decides whether to ask.
type edit struct {
	// Request is the text of the prompt. effectOf adds to it.
	approval.Request
	// puts are the secrets to store. One that is marked unchanged is not written, but is listed in the result.
	puts []Secret
	// attaches are the stored secrets that are attached or copied to another directory.
	attaches []secrets.Entry
	// source is where a batch comes from.
	source string
	// removes are the IDs of the secrets to remove. marks are the IDs of those that get the production mark.
	removes, marks []string
	// purge is set if the removed secrets' values are erased, and not kept in the history.
	purge bool
	// records are the trust records to write, by name. A nil one is removed.
	records map[string]*record
	// passphrase, if set, replaces the key. The new key has this passphrase, or none if it is empty.
	passphrase *string
	// other makes any other edit. It always needs an approval.
	other func(*secrets.Draft) error
	// accepted are the warnings that an earlier prompt has shown.
	accepted []string
	// log has the audit records to write. effectOf adds those for puts and removes.
	log []audit.Record
}

// addLog adds an audit record about the secrets with these labels.
func (e *edit) addLog(event audit.Event, detail string, labels ...string) {
	e.log = append(e.log, audit.Record{Event: event, Detail: detail, Secrets: labels[:min(len(labels), plan.MaxSecrets)]})
}

type record struct {
	data    any
	private []byte
}

// Apply makes a change to the store, completely or not at all. It creates the home if there is none. It needs an
// approval, unless the key is unlocked and the change replaces, removes, opens and loosens nothing. Replaced and
// removed values go into the history, and the grants for those secrets are revoked.
func (a *Admin) Apply(ctx context.Context, what Change) (result Result, err error) {
	ch, err := what.prepare(ctx, a, &result)
	if err != nil || ch.plan == nil {
		return result, err
	}
	var shown, done effect
	var r *gate.Confirmation
	var approved *gate.Approval
	err = a.store.WithRetry(func(c *secrets.Catalog) error {
		now, err := a.effectOf(ctx, c, ch)
		if err != nil {
			return err
		}
		if !c.Exists() {
			if err := a.SetUp(ctx); err != nil {
				return err
			}
			return secrets.ErrChanged
		}
		if approved == nil || !a.keeper.HasKey(c) || !shown.covers(now) {
			approved.Done(secrets.ErrChanged) // any earlier approval was for a different effect
			shown, r = now, a.requestFor(ch, now, c)
			if approved, err = a.gate.Authorize(ctx, r); err == nil && ch.show != nil {
				err = ch.show(approved)
			}
			if err != nil {
				return err
			}
		}
		done, err = a.commit(ctx, approved, ch, shown, r.Needs.Trail)
		return err
	})
	approved.Done(err)
	if err != nil {
		return result, err
	}
	if err = a.finish(ctx, done, &result); err == nil && ch.afterCommit != nil {
		err = ch.afterCommit()
	}
	return result, err
}

func (a *Admin) requestFor(ch change, e effect, c *secrets.Catalog) *gate.Confirmation {
	// An empty store has nothing to protect, with two exceptions. A recovery key also opens secrets that are stored
	// later, and a command that is stored as a source could read them.
	isUnguarded := c.IsEmpty() && ch.show == nil && !e.hasCommand
	r := &gate.Confirmation{Words: approval.Prompt{Request: e.Request, Input: ch.input, Unguarded: isUnguarded}}
	r.Needs = gate.Scope{
		Trail: a.gate.Begin(ch.title, ch.caller), Caller: ch.caller, Route: ask.Route{LocalOnly: ch.localOnly},
		Use:   keeper.Use{Capability: keeper.ChangeStore, Catalog: c, Entries: e.opens},
		Grant: grant.Scope{Key: grant.Key{Subject: grant.Subject{Text: ch.title}}, Harmless: !e.needsApproval && a.keeper.HasKey(c)},
	}
	r.AddAsker()
	r.Words.AddClaims(ch.caller)
	return r
}

// commit makes the change under the store's lock. It returns ErrChanged if the effect is no longer what was shown.
func (a *Admin) commit(ctx context.Context, approved *gate.Approval, ch change, shown effect, trail *audit.Trail) (e effect, err error) {
	var opened keeper.Values
	if shown.opens != nil {
		if opened, err = a.keeper.Open(approved); err != nil {
			return e, err
		}
	}
	logged := false
	err = a.keeper.Change(ctx, approved, func(d *secrets.Draft) (err error) {
		if e, err = a.effectOf(ctx, d.Before(), ch); err != nil {
			return err
		}
		if !shown.covers(e) {
			return secrets.ErrChanged
		}
		gained, err := e.write(ctx, d, opened)
		if err != nil {
			return err
		}
		if e.passphrase != nil {
			// Other processes can be verified only while the old key is still the home's.
			e.peers, _ = a.gate.Peers.ConnectAll(ctx, d.Before(), func(pid int) bool { return pid != os.Getpid() })
		}
		e.log = append(e.log, marks.Records(gained)...)
		e.revokes = append(e.revokes, marks.Revoked(d.Before(), gained)...)
		for i := range e.log {
			e.log[i].Asker = a.gate.AskedBy()
			if trail.Logged() {
				e.log[i].Request = trail.ID()
			}
		}
		err = a.gate.Log.Append(e.log...)
		logged = err == nil
		return err
	})
	if err != nil && logged && !trail.Logged() {
		_ = a.gate.Log.Append(audit.Record{Event: audit.Verdict, Verdict: audit.Failed, Command: ch.title, Detail: err.Error()})
	}
	return e, err
}

// write applies the edit to the draft. It returns the stored secrets that have gained the production mark.
func (e effect) write(ctx context.Context, d *secrets.Draft, opened keeper.Values) (gained []secrets.Entry, err error) {
	if e.dropsTrust {
		for _, name := range d.Before().RecordNames("") {
			d.RemoveRecord(name)
		}
	}
	for name, r := range e.records {
		if r == nil {
			d.RemoveRecord(name)
		} else if err := d.PutRecord(name, r.data, r.private); err != nil {
			return nil, err
		}
	}
	if e.passphrase != nil {
		if err := d.Rekey(ctx, *e.passphrase); err != nil {
			return nil, err
		}
	}
	if e.other != nil {
		if err := e.other(d); err != nil {
			return nil, err
		}
	}
	if e.dropsTrust {
		d.DistrustMarks()
	}
	for _, id := range e.removes {
		d.Remove(id)
		if e.purge {
			d.Purge(id)
		}
	}
	toMark := slices.Concat(e.marks, marks.ForUpgrade(d.Before()))
	for _, s := range e.written() {
		if s.Keep && s.Production != nil { // an explicit flag wins over what an upgrade finds in the files
			toMark = slices.DeleteFunc(toMark, func(id string) bool { return id == s.id() })
		}
		if from, opens := s.valueFrom(d.Before()); opens {
			s.Value = opened[from.ID()]
		}
		if err := s.put(d); err != nil {
			return nil, err
		}
	}
	return d.Mark(ctx, toMark)
}

// finish runs after a commit. It revokes grants, fills in the result, and reads a batch's values back.
func (a *Admin) finish(ctx context.Context, e effect, result *Result) (err error) {
	if e.revokes != nil || e.passphrase != nil {
		_, err = a.gate.Peers.Revoke(ctx, control.Revocation{Secrets: e.revokes, All: e.passphrase != nil})
	}
	c, readErr := a.store.Catalog()
	if readErr != nil {
		return readErr
	}
	if e.peers != nil {
		err = errors.Join(err, a.resignPeers(ctx, c, e.peers, *e.passphrase))
	}
	if e.hasCommand || e.revokes != nil {
		err = errors.Join(err, a.seen(c).Approve(e.commands))
	}
	for _, id := range e.revokes {
		if _, stored := c.Entry(id); !stored {
			a.store.ForgetUse(id)
		}
	}
	for _, s := range e.puts {
		entry, _ := c.Entry(s.id())
		listed := listingOf(s.place(c), entry)
		listed.Name, listed.IsNew = s.Name, !s.unchanged && !slices.Contains(e.revokes, s.id())
		listed.IsNewer = s.isOutdated
		if entry.Hosts == nil && !entry.File && !s.Unbind {
			listed.Usual = s.usualBinding()
		}
		result.Secrets = append(result.Secrets, listed)
		if !s.Keep && !s.unchanged {
			guessed.Forget(a.gate.Home, s.id())
		}
	}
	result.Written, result.Holding = len(e.written()), a.holding(ctx, e.changed)
	if err != nil || e.source == "" {
		return err
	}
	// The caller of a batch will delete the only other copy of each value, so check that each was stored.
	same, err := a.keeper.Holds(ctx, valuesOf(e.puts))
	for _, s := range e.puts {
		if err == nil && !s.isOutdated && !same[s.id()] {
			err = fmt.Errorf("%s did not read back as it was written", s.Name)
		}
	}
	return err
}

func (s Secret) place(c *secrets.Catalog) plan.Place {
	return plan.Place{Catalog: c, Project: *cmp.Or(s.Project, &project.Project{})}
}

// holding returns the running commands that still hold an old value of a secret with one of these labels.
func (a *Admin) holding(ctx context.Context, labels []string) (holding []control.Running) {
	if labels == nil {
		return nil
	}
	processes, _ := a.gate.Peers.Others(ctx) // the change has been made, and this is only advice
	for _, p := range processes {
		for _, command := range p.Running {
			if slices.ContainsFunc(command.Secrets, func(s control.Held) bool { return s.Revoked && slices.Contains(labels, s.Label) }) {
				holding = append(holding, command)
			}
		}
	}
	return holding
}
