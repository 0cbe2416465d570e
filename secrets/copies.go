package secrets

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"

	"keygrant/internal/sys/disk"
)

// A copy of a home names the same keychain items as the original, and the original does not know of the copy. Three
// rules keep either from harming the other:
//
//   - A home removes only items that it owns. At its first change, a copy gets a new ID and its own items.
//   - store.json holds a fallback for each item, encrypted with a key that stays in the keychain. A copy reads the
//     fallbacks once the original has changed and removed the items.
//   - The keychain has a path note, which says which home is at a path. So an older copy that is put in the original's
//     place is not mistaken for the original.

// fallbackKey returns the item that holds the key of the fallbacks. No change removes it.
func (d *document) fallbackKey() item { return item{ID: d.ID, Parts: 1} }

// pathNotes returns the path notes of this home: one for its path as given, and one with links resolved.
func (s *Store) pathNotes() (notes homeItems, names []item) {
	given, _ := filepath.Abs(s.home)
	resolved, _ := disk.Resolve(given)
	for _, path := range slices.Compact([]string{given, resolved}) {
		sum := sha256.Sum256([]byte(path))
		names = append(names, item{ID: hex.EncodeToString(sum[:12]), Parts: 1})
	}
	return homeItems{s.keychain, "homes"}, names
}

// An ownership says whether a store.json belongs in the directory where it was found.
type ownership struct {
	// owner is set if this home owns the items. It is not set in a copy.
	owner bool
	// pathTaken is set if a different home was last written at this path.
	pathTaken bool
	// staleNotes are the path notes that do not name this home.
	staleNotes []item
}

func (s *Store) ownershipOf(ctx context.Context, doc *document) (r ownership, err error) {
	if doc.Storage == InFiles {
		return ownership{owner: true}, nil
	}
	notes, names := s.pathNotes()
	ids, err := notes.read(ctx, names)
	for i, id := range ids {
		if string(id) != doc.ID {
			r.staleNotes = append(r.staleNotes, names[i])
			r.pathTaken = r.pathTaken || id != nil
		}
	}
	// A home that was restored from a backup keeps its path, and one that was moved keeps its directory ID.
	r.owner = len(r.staleNotes) < len(ids) || s.isInOwnDirectory(doc)
	return r, err
}

// isInOwnDirectory reports whether doc is in the directory where it was written. It returns false if that directory was
// moved and another home is now at its old path.
func (s *Store) isInOwnDirectory(doc *document) bool {
	if doc.Directory != disk.DirectoryID(s.home) {
		return false
	}
	return !disk.Exists(filepath.Join(doc.Path, storeFile)) || disk.DirectoryID(doc.Path) == doc.Directory
}

// usesOriginalItems reports whether c is known to be a copy that has no items of its own yet.
func (s *Store) usesOriginalItems(ctx context.Context, c *Catalog) (bool, error) {
	if c.doc.Directory == "" || s.isInOwnDirectory(&c.doc) {
		return false, nil
	}
	r, err := s.ownershipOf(ctx, &c.doc)
	return !r.owner, err
}

// notePath records in the keychain that doc is the home at this path.
func (s *Store) notePath(ctx context.Context, doc *document) error {
	r, err := s.ownershipOf(ctx, doc)
	if err != nil || r.staleNotes == nil {
		return err
	}
	ids := map[item][]byte{}
	for _, name := range r.staleNotes {
		ids[name] = []byte(doc.ID)
	}
	notes, _ := s.pathNotes()
	return notes.write(ctx, ids)
}

func fallbackCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// readWithFallback returns the content of each item, or nil for one that is lost. It uses the fallbacks only if the
// signature is gone. While the signature exists, no home has removed any item. So a missing item was deleted by the
// person, and must stay deleted.
func (s *Store) readWithFallback(ctx context.Context, c *Catalog, wanted []item) ([][]byte, error) {
	if c.isRecovered {
		return c.recoveryCopies(wanted), nil
	}
	items := s.itemsOf(&c.doc)
	data, err := items.read(ctx, wanted)
	if err != nil || !slices.ContainsFunc(data, isGone) {
		return data, err
	}
	state, err := items.read(ctx, []item{c.doc.Signature, c.doc.fallbackKey()})
	if err != nil {
		return nil, err
	}
	if s.changedSince(c) {
		return nil, ErrChanged
	}
	if fallbacks, err := fallbackCipher(state[1]); err == nil && state[0] == nil {
		for i, it := range wanted {
			if data[i] == nil {
				data[i], _ = fallbacks.Open(nil, nil, c.doc.Fallbacks[it.ID], []byte(it.ID))
			}
		}
	}
	return data, nil
}

// takeOwnership gives the draft a new ID and its own items, if it is a copy or lacks the signature or the fallback key.
// It returns the fallback key.
func (d *Draft) takeOwnership(ctx context.Context) (key []byte, err error) {
	old := &d.before.doc
	d.doc.Directory = disk.DirectoryID(d.store.home)
	if d.doc.Path, err = filepath.Abs(d.store.home); err != nil {
		return nil, err
	}
	if d.before.Exists() {
		r, err := d.store.ownershipOf(ctx, old)
		if err != nil {
			return nil, err
		}
		state, err := d.store.itemsOf(old).read(ctx, []item{old.Signature, old.fallbackKey()})
		if err != nil {
			return nil, err
		}
		if r.owner && state[0] != nil && state[1] != nil {
			return state[1], nil
		}
		if err := d.copyItems(ctx); err != nil {
			return nil, err
		}
		for name, record := range d.doc.Records {
			if old.Directory != "" && !r.owner && record.Private == old.Records[name].Private {
				record.Copied = true
				d.doc.Records[name] = record
			}
		}
		d.doc.ID, d.doc.Garbage = newID(), nil
	}
	key = make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	d.staged[d.doc.fallbackKey()] = key
	return key, nil
}

func (d *Draft) copyItems(ctx context.Context) error {
	kept := slices.DeleteFunc(d.doc.live(), func(it item) bool { return it == d.doc.Signature || d.staged[it] != nil })
	data, err := d.store.readWithFallback(ctx, d.before, kept)
	for i := range data {
		if data[i] != nil {
			d.staged[kept[i]] = data[i]
		}
	}
	return err
}

// updateFallbacks gives the draft a fallback for each item in use, and drops the others.
func (d *Draft) updateFallbacks(key []byte) error {
	fallbacks, err := fallbackCipher(key)
	if err != nil {
		return err
	}
	d.doc.Fallbacks = map[string][]byte{}
	for _, it := range d.doc.live() {
		d.doc.Fallbacks[it.ID] = d.before.doc.Fallbacks[it.ID]
		if data := d.staged[it]; data != nil {
			d.doc.Fallbacks[it.ID] = fallbacks.Seal(nil, nil, data, []byte(it.ID))
		}
	}
	return nil
}
