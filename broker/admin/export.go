package admin

import (
	"context"
	"fmt"
	"slices"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/audit"
	"keygrant/internal/project/importer"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// export asks for an approval, and returns values that are for the person, not for a command.
// channel is where the person approved. detail goes in the audit record.
func (a *Admin) export(ctx context.Context, r *gate.Confirmation, detail string) (values keeper.Values, channel string, err error) {
	entries := r.Needs.Use.Entries
	r.Needs.Trail.Request.Secrets = mapped(entries[:min(len(entries), plan.MaxSecrets)], secrets.Entry.Label)
	err = a.authorizeAndDo(ctx, r, audit.Record{Event: audit.Export, Detail: detail}, func(approved *gate.Approval) (err error) {
		channel = approved.Channel
		values, err = a.keeper.Open(approved)
		return err
	})
	return values, channel, err
}

// authorizeAndDo asks for an approval, writes the audit record, and then calls act. It is for the few uses of the key
// that are not a Change.
func (a *Admin) authorizeAndDo(ctx context.Context, r *gate.Confirmation, record audit.Record, act func(*gate.Approval) error) error {
	r.AddAsker()
	approved, err := a.gate.Authorize(ctx, r)
	if err == nil {
		err = r.Needs.Trail.Add(record)
	}
	if err == nil {
		err = act(approved)
	}
	approved.Done(err)
	return err
}

func (a *Admin) revokeAll(ctx context.Context) error {
	_, err := a.gate.Peers.Revoke(ctx, control.Revocation{All: true})
	return err
}

// labelsOf returns the labels of the secrets that r opens. If any is for production, it also marks r's prompt.
func labelsOf(r *gate.Confirmation) []string {
	if slices.ContainsFunc(r.Needs.Use.Entries, secrets.Entry.IsProduction) {
		r.Words.Danger = "PRODUCTION"
	}
	return mapped(r.Needs.Use.Entries, labelOf)
}

// HasValue reports whether a shared secret is stored with its own value, and not as a reference to a password manager.
func (a *Admin) HasValue(name string) bool {
	c, err := a.store.Catalog()
	if err != nil {
		return true // Reveal reports the error; false would leave the reference in its file for good
	}
	entry, stored := c.Entry(name)
	return stored && entry.From == ""
}

// Reveal asks for one approval, and returns by ID the values that u writes. It also returns the shared secrets in
// names, which the caller writes into files. title is the command that the person ran.
func (a *Admin) Reveal(ctx context.Context, title string, u importer.Undo, names, files []string) (map[string][]byte, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	ids := slices.Clone(names)
	for _, line := range u.Lines {
		ids = append(ids, line.ID)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	var entries []secrets.Entry
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		entry, stored := c.Entry(id)
		if !stored {
			return nil, plan.Place{Catalog: c}.Missing(id)
		} else if entry.From != "" && slices.Contains(names, id) {
			return nil, fmt.Errorf("%s now comes from %s, so keygrant has no value to write back", id, entry.From)
		}
		entries = append(entries, entry)
	}
	files = append(u.Paths(), files...)
	r := a.gate.NewConfirmation(title, keeper.Use{Catalog: c, Entries: entries}, "Write these secrets back in plain text?")
	r.Words.SetSubjectList("secrets", labelsOf(r))
	r.Words.Warnings = append(slices.Clone(u.Warnings),
		"Any program that can read these files, an agent included, will then have the values.")
	r.Words.AddList("Into", files)
	values, _, err := a.export(ctx, r, "")
	if err == nil {
		err = disk.RecordRewrites(a.gate.Home, files)
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}
