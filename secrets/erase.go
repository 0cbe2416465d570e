package secrets

import (
	"context"
	"errors"
	"os"
	"slices"

	"keygrant/internal/redact"
)

// Erase deletes the store, its LostHomes and all their keychain items. It returns ErrChanged unless c is current.
// store.json lists the items, so it is deleted last, and a second Erase finishes an interrupted one. Missing items are
// no error.
//
// A copy of a home does not delete the original's items. leftIn is then their service name in the keychain.
func (s *Store) Erase(ctx context.Context, c *Catalog) (leftIn string, err error) {
	err = s.locked(ctx, func(now *Catalog) error {
		if !now.IsSame(c) {
			return ErrChanged
		}
		if err := s.eraseLost(ctx); err != nil {
			return err
		}
		doc := &now.doc
		r, err := s.ownershipOf(ctx, doc)
		if err != nil {
			return err
		}
		if !r.owner {
			leftIn = service(doc.ID)
		} else if err := s.eraseItems(ctx, doc, r); err != nil {
			return err
		}
		const fingerprints = redact.FingerprintFile
		for _, name := range []string{"values", "used", fingerprints, fingerprints + ".new", storeFile + ".new", markerFile} {
			err = errors.Join(err, os.RemoveAll(s.path(name)))
		}
		if err != nil {
			return err
		}
		return os.Remove(s.path(storeFile))
	})
	return leftIn, err
}

// eraseLost deletes the LostHomes, which their recovery keys could still open.
func (s *Store) eraseLost(ctx context.Context) error {
	for _, home := range s.LostHomes() {
		old := Open(home)
		c, err := old.Catalog()
		if err == nil && c.Exists() {
			_, err = old.Erase(ctx, c)
		}
		if err == nil {
			err = os.RemoveAll(home)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseItems first empties store.json in one step, so that a crash leaves every secret or none.
func (s *Store) eraseItems(ctx context.Context, doc *document, r ownership) error {
	empty := document{contents: doc.emptied(doc.ID), Signature: doc.Signature, Garbage: append(doc.live(), doc.Garbage...)}
	empty.Directory, empty.Path = doc.Directory, doc.Path
	if err := s.write(empty); err != nil {
		return err
	}
	if err := s.itemsOf(doc).remove(ctx, empty.Garbage); err != nil || doc.Storage == InFiles {
		return err
	}
	if err := s.itemsOf(doc).remove(ctx, []item{doc.fallbackKey()}); err != nil {
		return err
	}
	notes, names := s.pathNotes()
	return notes.remove(ctx, slices.DeleteFunc(names, func(it item) bool { return slices.Contains(r.staleNotes, it) }))
}
