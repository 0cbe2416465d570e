package secrets

import (
	"context"
	"errors"
	"os"
	"slices"
)

// Erase deletes the store that c is, and all that it has in the keychain. store.json names those items, so it goes last,
// and a second Erase finishes one that was cut short. It needs no item to be there.
//
// A copy of a home leaves the items to the original. leftIn then names their service in the keychain.
func (s *Store) Erase(ctx context.Context, c *Catalog) (leftIn string, err error) {
	err = s.locked(ctx, func(now *Catalog) error {
		if !now.IsSame(c) {
			return ErrChanged
		}
		doc := &now.doc
		r, err := s.residenceOf(ctx, doc)
		switch {
		case err != nil:
			return err
		case !r.owner:
			leftIn = service(doc.ID)
		case doc.Place == InKeychain:
			// The seal goes first and the spares' key next, so that no spare stands in for a value that is deleted.
			all := slices.Concat([]item{doc.Seal, doc.spareKey()}, doc.live(), doc.Garbage)
			if err := s.itemsOf(doc).remove(ctx, all); err != nil {
				return err
			}
			notes, names := s.paths()
			if err := notes.remove(ctx, slices.DeleteFunc(names, func(it item) bool { return slices.Contains(r.unnoted, it) })); err != nil {
				return err
			}
		}
		for _, name := range []string{"values", "used", storeFile + ".new", markerFile} {
			err = errors.Join(err, os.RemoveAll(s.path(name)))
		}
		if err != nil {
			return err
		}
		return os.Remove(s.path(storeFile))
	})
	return leftIn, err
}
