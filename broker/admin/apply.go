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

// A Change is something to do to the store. Other packages can make these: Secret, Batch, Request, Remove, Rename,
// Import, Restore, Trust, Grant, PairPhone, UnpairPhone, SetPassphrase and RemovePassphrase.
type Change interface {
	// prepare reads, once, what the change needs besides the store. It may fill in its own part of the result.
	prepare(ctx context.Context, a *Admin, result *Result) (change, error)
}

// A Result says what Apply did.
type Result struct {
	// Secrets has each secret that was given, in order, as it is listed now. Written counts those that were written.
	Secrets []Listing
	Written int
	// Referrers are the places that still refer to the secrets that were Removed.
	Removed   []Listing
	Referrers []string
	// Holding are the running commands that have a value which was replaced or removed.
	Holding  []control.Running
	Renamed  Renamed
	Restored Restored
	// Grant is the ID of a new standing grant.
	Grant string
}

// A change is a Change that is ready.
type change struct {
	// title is the change as a command, for the log and for `status`.
	title  string
	caller approval.Caller
	input  *approval.Input
	// localOnly is set if the change must be approved at this machine.
	localOnly bool
	// plan is called again under the store's lock. If the effect then differs, the person is asked again.
	plan func(c *secrets.Catalog) (edit, error)
	// show, if set, runs between the approval and the commit. An error stops the change.
	show func(*gate.Approval) error
	// then, if set, changes files once the store has changed.
	then func() error
}

func (ch change) prepare(context.Context, *Admin, *Result) (change, error) { return ch, nil }

// An edit says what the store is to become. It has no way to waive a prompt: effectOf decides that.
type edit struct {
	// Request has the change's own words, to which effectOf adds.
	approval.Request
	// puts are the secrets to store. One that is marked unchanged is only listed in the result.
	puts []Secret
	// attaches are the stored secrets that another directory gets, or gets copies of.
	attaches []secrets.Entry
	// source is where a batch comes from.
	source string
	// removes are the IDs of secrets to remove, and marks of those that get the production mark.
	removes, marks []string
	// purge is set if nothing is to be kept of those that are removed.
	purge bool
	// records are the trust records to write, by name. A nil one is removed.
	records map[string]*record
	// passphrase, if set, asks for a new key, which is kept under it unless it is empty.
	passphrase *string
	// other makes any other edit, and always takes an approval.
	other func(*secrets.Draft) error
	// accepted are the warnings that an earlier prompt has shown.
	accepted []string
	// log has the audit records for all but secrets, which get theirs from effectOf.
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

// Apply makes every change that a person or an agent asks of the store, whole or not at all. It sets the home up if
// need be, and takes an approval unless the key is at hand and nothing is replaced, removed, opened or loosened.
// It keeps the values that go, and revokes what was granted for the secrets that changed.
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
			approved.Done(secrets.ErrChanged) // an earlier Allow was for something else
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
	if err = a.finish(ctx, done, &result); err == nil && ch.then != nil {
		err = ch.then()
	}
	return result, err
}

func (a *Admin) requestFor(ch change, e effect, c *secrets.Catalog) *gate.Confirmation {
	// What is shown opens the secrets that are stored later, too, and a command could reach them.
	isUnguarded := c.IsEmpty() && ch.show == nil && !e.hasCommand
	r := &gate.Confirmation{Words: approval.Prompt{Request: e.Request, Input: ch.input, Unguarded: isUnguarded}}
	r.Needs = gate.Scope{
		Trail: a.gate.Begin(ch.title, ch.caller), Caller: ch.caller, Route: ask.Route{LocalOnly: ch.localOnly},
		Use:   keeper.Use{Capability: keeper.ChangeStore, Catalog: c, Entries: e.opens},
		Grant: grant.Scope{Key: grant.Key{Subject: grant.Subject{Text: ch.title}}, Harmless: !e.asks && a.keeper.HasKey(c)},
	}
	r.AddAsker()
	r.Words.AddClaims(ch.caller)
	return r
}

// commit makes the change under the store's lock, provided that it is still what was shown.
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

// write puts the edit into the draft. It returns the stored secrets that have gained the production mark.
func (e effect) write(ctx context.Context, d *secrets.Draft, opened keeper.Values) (gained []secrets.Entry, err error) {
	if e.distrust {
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
	if e.distrust {
		d.DistrustMarks()
	}
	for _, id := range e.removes {
		d.Remove(id)
		if e.purge {
			d.Purge(id)
		}
	}
	due := slices.Concat(e.marks, marks.ForUpgrade(d.Before()))
	for _, s := range e.written() {
		if s.Keep && s.Production != nil { // the person's word wins over an upgrade's reading of the files
			due = slices.DeleteFunc(due, func(id string) bool { return id == s.id() })
		}
		if from, opens := s.valueFrom(d.Before()); opens {
			s.Value = opened[from.ID()]
		}
		if err := s.put(d); err != nil {
			return nil, err
		}
	}
	return d.Mark(ctx, due)
}

// finish does what follows a commit, and fills in the result.
func (a *Admin) finish(ctx context.Context, e effect, result *Result) (err error) {
	if e.revokes != nil || e.passphrase != nil {
		_, err = a.gate.Peers.Revoke(ctx, control.Revocation{Secrets: e.revokes, All: e.passphrase != nil})
	}
	c, readErr := a.store.Catalog()
	if readErr != nil {
		return readErr
	}
	if e.peers != nil {
		err = errors.Join(err, a.vouchAgain(ctx, c, e.peers, *e.passphrase))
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
	// The caller of a batch goes on to destroy the only other copy.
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

// holding returns the running commands that were given any of the labelled secrets before it was replaced or removed.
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
