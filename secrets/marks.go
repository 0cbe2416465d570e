package secrets

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"keygrant/secrets/production"
	"keygrant/secrets/varname"
)

// IsProduction reports whether the secret has the production mark.
func (e Entry) IsProduction() bool { return e.Production || e.presumed }

// WithMark returns e with the production mark set to isMarked. Removing the mark sets Cleared.
func (e Entry) WithMark(isMarked, wasMarked bool) Entry {
	e.Production, e.presumed = isMarked, false
	e.Cleared = !isMarked && (wasMarked || e.Cleared)
	return e
}

// SuggestsProduction reports whether the secret's name, environment, hosts or value look like production. value may be
// nil.
func (e Entry) SuggestsProduction(value []byte) bool {
	if production.IsName(e.Name) || varname.IsProduction(e.Env()) {
		return true
	}
	return production.IsValue(string(value)) || slices.ContainsFunc(e.Hosts, production.IsHost)
}

// HasMarks reports whether Draft.Mark has checked every secret. If not, as in a store from before version 3, a secret
// may be for production although IsProduction is false.
func (c *Catalog) HasMarks() bool { return c.doc.Marked || !c.Exists() }

// presumeMarks marks, in memory only, the secrets of an older store whose metadata looks like production.
func (d *document) presumeMarks() {
	twins := map[string]bool{}
	for id, entry := range d.Secrets {
		entry.presumed = entry.Live || entry.SuggestsProduction(nil)
		if entry.IsProduction() && entry.ValueGroup != "" {
			twins[entry.ValueGroup] = true
		}
		d.Secrets[id] = entry
	}
	for id, entry := range d.Secrets {
		entry.presumed = entry.presumed || twins[entry.ValueGroup]
		d.Secrets[id] = entry
	}
}

// DistrustMarks makes Mark check every secret again. Call it if the store was edited outside keygrant.
func (d *Draft) DistrustMarks() {
	d.doc.Marked = false
	for id, entry := range d.doc.Secrets {
		entry.Cleared = false
		d.doc.Secrets[id] = entry
	}
}

// Mark adds production marks, and must be the draft's last edit. It never removes a mark. It marks:
//
//   - the secrets with these IDs
//   - each new value that suggests production, or that is a marked secret's earlier value
//   - each secret that has the same value as a marked one, if either is new or newly marked
//
// It returns the secrets that were already stored and have gained the mark.
func (d *Draft) Mark(ctx context.Context, ids []string) (gained []Entry, err error) {
	marked := map[string]bool{}
	for _, id := range ids {
		marked[id] = true
	}
	if err := d.load(ctx, func(e Entry) bool { return d.needsMarkCheck(e) || marked[e.ID()] }); err != nil {
		return nil, err
	}
	for id, entry := range d.doc.Secrets {
		suggests := d.needsMarkCheck(entry) && entry.SuggestsProduction(d.values[id])
		marked[id] = marked[id] || entry.IsProduction() || suggests
	}
	if err := d.markEarlierValues(ctx, marked); err != nil {
		return nil, err
	}
	if err := d.markEqualValues(ctx, marked); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(marked)) {
		entry, isStored := d.doc.Secrets[id]
		if !isStored || !marked[id] || entry.Production {
			continue
		}
		if err := d.addMark(entry); err != nil {
			return nil, err
		}
		if _, wasStored := d.before.Entry(id); wasStored {
			gained = append(gained, d.doc.Secrets[id])
		}
	}
	d.doc.Marked = true
	return gained, nil
}

// needsMarkCheck reports whether Mark must check a secret's value: it was just Put, or the store is being upgraded.
func (d *Draft) needsMarkCheck(e Entry) bool {
	return d.newValues[e.ID()] || !d.doc.Marked && !e.Cleared
}

// markEarlierValues adds to marked each new value that a marked secret had before. A key that has been replaced here may
// still work at its provider.
func (d *Draft) markEarlierValues(ctx context.Context, marked map[string]bool) error {
	digestKey, err := d.store.digestKey(ctx, d.before, d.oldKey)
	if err != nil {
		return err
	}
	digests := map[string]bool{}
	for _, history := range d.doc.History {
		for _, e := range history {
			if e.isKept() && e.Entry.Production {
				digests[string(e.Digest)] = true
			}
		}
	}
	// These join the history only when the draft is committed.
	leaving := slices.DeleteFunc(d.leaving(), func(e Entry) bool { return !e.IsProduction() })
	values, err := d.store.openAvailable(ctx, d.before, d.oldKey, leaving)
	for id, value := range values {
		if !bytes.Equal(value, d.values[id]) {
			digests[string(digestOf(digestKey, value))] = true
		}
	}
	for id := range d.newValues {
		marked[id] = marked[id] || digests[string(digestOf(digestKey, d.values[id]))]
	}
	return err
}

// markEqualValues adds to marked each secret that has the same value as a marked one, if either of the two is new or
// newly marked. If a person has removed the mark from one of two equal values, it stays removed.
func (d *Draft) markEqualValues(ctx context.Context, marked map[string]bool) error {
	newlyMarked, hasNewUnmarked := map[string]bool{}, false
	for id, entry := range d.doc.Secrets {
		switch {
		case !marked[id]:
			hasNewUnmarked = hasNewUnmarked || d.needsMarkCheck(entry)
		case d.needsMarkCheck(entry), !d.before.doc.Secrets[id].Production:
			newlyMarked[string(d.values[id])] = true
		}
	}
	// Only values that could change a mark are read from the keychain.
	err := d.load(ctx, func(e Entry) bool {
		if marked[e.ID()] {
			return hasNewUnmarked
		}
		return len(newlyMarked) > 0
	})
	if err != nil {
		return err
	}
	allMarked := map[string]bool{}
	for id, value := range d.values {
		allMarked[string(value)] = allMarked[string(value)] || marked[id]
	}
	for id, entry := range d.doc.Secrets {
		switch value := string(d.values[id]); {
		case value == "" || marked[id]:
		case d.needsMarkCheck(entry):
			marked[id] = allMarked[value]
		case d.doc.Marked: // an upgrade must not put back a mark that this same change removes
			marked[id] = newlyMarked[value]
		}
	}
	return nil
}

// addMark encrypts the mark with the value, so that trusting an edited store.json cannot remove the mark.
func (d *Draft) addMark(entry Entry) error {
	entry.Production, entry.Cleared = true, false
	value := d.values[entry.ID()]
	if value == nil { // it is gone or damaged, and the value that replaces it will keep the mark
		d.doc.Secrets[entry.ID()] = entry
		return nil
	}
	return d.Keep(entry, value)
}

// load decrypts the wanted secrets into d.values. It skips a value that is gone or damaged.
func (d *Draft) load(ctx context.Context, wanted func(Entry) bool) error {
	var entries []Entry
	for id, entry := range d.doc.Secrets {
		if d.values[id] == nil && wanted(entry) {
			entries = append(entries, entry)
		}
	}
	values, err := d.store.openAvailable(ctx, d.before, d.key, entries) // no command can get a skipped value either
	maps.Copy(d.values, values)
	return err
}
