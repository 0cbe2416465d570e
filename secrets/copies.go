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

// A copy of a home names the same keychain items as the original, which cannot
// know of it. Three rules keep them apart:
//
//   - A home removes only items that it owns. Before its first change, a copy
//     takes a new ID and items of its own.
//   - store.json holds a spare of each item, under a key that stays in the
//     keychain. A copy reads those once the original has moved on.
//   - The keychain notes which home is at each path, so that an older copy put in
//     the original's place is not taken for it.

// spareKey is the one item that is never removed.
func (d *document) spareKey() item { return item{ID: d.ID, Parts: 1} }

// paths returns the notes for the home's path, as it was given and with links resolved.
func (s *Store) paths() (notes homeItems, names []item) {
	given, _ := filepath.Abs(s.home)
	resolved, _ := disk.Resolve(given)
	for _, path := range slices.Compact([]string{given, resolved}) {
		sum := sha256.Sum256([]byte(path))
		names = append(names, item{ID: hex.EncodeToString(sum[:12]), Parts: 1})
	}
	return homeItems{s.keychain, "homes"}, names
}

// A residence is how a store.json stands to the directory that it was found in.
type residence struct {
	// owner is set if the items are this directory's, and not those of a home that it was copied from.
	owner bool
	// displaced is set if another home was last written at this path.
	displaced bool
	// unnoted holds the notes that do not name this home.
	unnoted []item
}

func (s *Store) residenceOf(ctx context.Context, doc *document) (r residence, err error) {
	if doc.Storage == InFiles {
		return residence{owner: true}, nil
	}
	notes, names := s.paths()
	ids, err := notes.read(ctx, names)
	for i, id := range ids {
		if string(id) != doc.ID {
			r.unnoted = append(r.unnoted, names[i])
			r.displaced = r.displaced || id != nil
		}
	}
	// A restore keeps the path, and a move keeps the directory.
	r.owner = len(r.unnoted) < len(ids) || s.keepsDirectory(doc)
	return r, err
}

// keepsDirectory reports whether doc is in the directory that it was written in. One
// that was moved aside gives way to a home that has taken its path.
func (s *Store) keepsDirectory(doc *document) bool {
	if doc.Directory != disk.DirectoryID(s.home) {
		return false
	}
	return !disk.Exists(filepath.Join(doc.Path, storeFile)) || disk.DirectoryID(doc.Path) == doc.Directory
}

// borrows reports whether c is known to be a copy that has no items of its own yet.
func (s *Store) borrows(ctx context.Context, c *Catalog) (bool, error) {
	if c.doc.Directory == "" || s.keepsDirectory(&c.doc) {
		return false, nil
	}
	r, err := s.residenceOf(ctx, &c.doc)
	return !r.owner, err
}

// notePath records that doc is the home at this path.
func (s *Store) notePath(ctx context.Context, doc *document) error {
	r, err := s.residenceOf(ctx, doc)
	if err != nil || r.unnoted == nil {
		return err
	}
	ids := map[item][]byte{}
	for _, name := range r.unnoted {
		ids[name] = []byte(doc.ID)
	}
	notes, _ := s.paths()
	return notes.write(ctx, ids)
}

func spareCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// readOrSpare returns the content of each item, or nil for one that is lost. While
// the seal stands no home has removed anything, so an item that is gone was deleted
// by the person, and stays gone.
func (s *Store) readOrSpare(ctx context.Context, c *Catalog, wanted []item) ([][]byte, error) {
	if c.isRecovered {
		return c.recoveryCopies(wanted), nil
	}
	items := s.itemsOf(&c.doc)
	data, err := items.read(ctx, wanted)
	if err != nil || !slices.ContainsFunc(data, isGone) {
		return data, err
	}
	state, err := items.read(ctx, []item{c.doc.Seal, c.doc.spareKey()})
	if err != nil {
		return nil, err
	}
	if s.changedSince(c) {
		return nil, ErrChanged
	}
	if spares, err := spareCipher(state[1]); err == nil && state[0] == nil {
		for i, it := range wanted {
			if data[i] == nil {
				data[i], _ = spares.Open(nil, nil, c.doc.Spares[it.ID], []byte(it.ID))
			}
		}
	}
	return data, nil
}

// takeOwnership gives the draft a new ID and its own items, unless it has them.
// It returns the key of its spares.
func (d *Draft) takeOwnership(ctx context.Context) (key []byte, err error) {
	old := &d.before.doc
	d.doc.Directory = disk.DirectoryID(d.store.home)
	if d.doc.Path, err = filepath.Abs(d.store.home); err != nil {
		return nil, err
	}
	if d.before.Exists() {
		r, err := d.store.residenceOf(ctx, old)
		if err != nil {
			return nil, err
		}
		state, err := d.store.itemsOf(old).read(ctx, []item{old.Seal, old.spareKey()})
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
	d.staged[d.doc.spareKey()] = key
	return key, nil
}

func (d *Draft) copyItems(ctx context.Context) error {
	kept := slices.DeleteFunc(d.doc.live(), func(it item) bool { return it == d.doc.Seal || d.staged[it] != nil })
	data, err := d.store.readOrSpare(ctx, d.before, kept)
	for i := range data {
		if data[i] != nil {
			d.staged[kept[i]] = data[i]
		}
	}
	return err
}

// keepSpares leaves the draft with a spare of each item in use, and no others.
func (d *Draft) keepSpares(key []byte) error {
	spares, err := spareCipher(key)
	if err != nil {
		return err
	}
	d.doc.Spares = map[string][]byte{}
	for _, it := range d.doc.live() {
		d.doc.Spares[it.ID] = d.before.doc.Spares[it.ID]
		if data := d.staged[it]; data != nil {
			d.doc.Spares[it.ID] = spares.Seal(nil, nil, data, []byte(it.ID))
		}
	}
	return nil
}
