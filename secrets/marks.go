package secrets

import (
	"context"
	"maps"
	"slices"

	"keygrant/secrets/production"
	"keygrant/secrets/varname"
)

// IsProduction reports whether the secret has the production mark.
func (e Entry) IsProduction() bool { return e.Production || e.presumed }

// WithMark returns e with the mark on or off. If it had one, and has none now, it is Cleared.
func (e Entry) WithMark(isMarked, wasMarked bool) Entry {
	e.Production, e.presumed = isMarked, false
	e.Cleared = !isMarked && (wasMarked || e.Cleared)
	return e
}

// SuggestsProduction reports whether the secret gets the mark when it is stored with that value, which may be nil.
func (e Entry) SuggestsProduction(value []byte) bool {
	if production.IsName(e.Name) || varname.IsProduction(e.Env()) {
		return true
	}
	return production.IsValue(string(value)) || slices.ContainsFunc(e.Hosts, production.IsHost)
}

// HasMarks reports whether every secret has been given the mark that it is due. Until then, as in a
// store from before version 3, a secret for which IsProduction is false may be for production all the same.
func (c *Catalog) HasMarks() bool { return c.doc.Marked || !c.Exists() }

// presumeMarks marks, in memory, what an older store shows without the key.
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

// DistrustMarks has Mark judge every secret anew, as it must in a store that was edited.
func (d *Draft) DistrustMarks() {
	d.doc.Marked = false
	for id, entry := range d.doc.Secrets {
		entry.Cleared = false
		d.doc.Secrets[id] = entry
	}
}

// Mark completes the draft's production marks, and must be its last edit. It marks the secrets with those IDs,
// each new value that suggests production, and whatever has the same value as a marked secret that is new or
// newly marked. It never takes a mark off. It returns the secrets that were stored before and have gained one.
func (d *Draft) Mark(ctx context.Context, ids []string) (gained []Entry, err error) {
	marked := map[string]bool{}
	for _, id := range ids {
		marked[id] = true
	}
	if err := d.load(ctx, func(e Entry) bool { return d.isUnjudged(e) || marked[e.ID()] }); err != nil {
		return nil, err
	}
	for id, entry := range d.doc.Secrets {
		suggests := d.isUnjudged(entry) && entry.SuggestsProduction(d.values[id])
		marked[id] = marked[id] || entry.IsProduction() || suggests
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

// isUnjudged reports whether a secret's value is new to Mark: it was just Put, or the store is being upgraded.
func (d *Draft) isUnjudged(e Entry) bool { return d.arrived[e.ID()] || !d.doc.Marked && !e.Cleared }

// markEqualValues adds to marked each secret that shares its value with a marked one, where either of the two
// is news. Two that were left unlike by an approval stay so.
func (d *Draft) markEqualValues(ctx context.Context, marked map[string]bool) error {
	newlyMarked, hasUnmarkedNews := map[string]bool{}, false
	for id, entry := range d.doc.Secrets {
		switch {
		case !marked[id]:
			hasUnmarkedNews = hasUnmarkedNews || d.isUnjudged(entry)
		case d.isUnjudged(entry), !d.before.doc.Secrets[id].Production:
			newlyMarked[string(d.values[id])] = true
		}
	}
	// Only values that could change a mark are read from the keychain.
	err := d.load(ctx, func(e Entry) bool {
		if marked[e.ID()] {
			return hasUnmarkedNews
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
		case d.isUnjudged(entry):
			marked[id] = allMarked[value]
		case d.doc.Marked: // an upgrade does not undo the approval that comes with it
			marked[id] = newlyMarked[value]
		}
	}
	return nil
}

// addMark encrypts the mark with the value, so that accepting an edited store.json cannot take it off.
func (d *Draft) addMark(entry Entry) error {
	entry.Production, entry.Cleared = true, false
	value := d.values[entry.ID()]
	if value == nil { // it is gone or damaged, and the value that replaces it will keep the mark
		d.doc.Secrets[entry.ID()] = entry
		return nil
	}
	return d.Keep(entry, value)
}

// load reads the wanted secrets' values into d.values, as far as they open.
func (d *Draft) load(ctx context.Context, wanted func(Entry) bool) error {
	var entries []Entry
	for id, entry := range d.doc.Secrets {
		if d.values[id] == nil && wanted(entry) {
			entries = append(entries, entry)
		}
	}
	values, err := d.store.openRemaining(ctx, d.before, d.key, entries) // no command can get one that does not open
	maps.Copy(d.values, values)
	return err
}
