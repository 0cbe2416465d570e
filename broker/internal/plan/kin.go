package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

// This file decides whose project a directory is. It is the project's own if it has the project's ID in its
// marker, and is the directory that stored the secrets. One with only some claim to them must ask a person:
//
//	                    has the marker        has no marker, but the path or the origin
//	the same directory  its own               may be attached
//	another directory   a copy; may be split  may be split
//
// Splitting gives it a new project with copies of the secrets, so that it can never change those of another directory.

// A Kin is a stored project whose secrets a directory may ask for, though it is not that project's own.
type Kin struct {
	ID string
	secrets.Project
	// Here is the directory that would get the secrets.
	Here project.Project
	// IsMarked is set if Here has the project's ID, and so reads its secrets already.
	IsMarked bool
	// IsSame is set unless Here is known to be another directory than the project's.
	IsSame bool
}

// IsInPlace reports whether Here has only lost its marker, as far as can be told.
func (k Kin) IsInPlace() bool { return k.IsSame && k.Root == k.Here.Main }

// resolve gives p the ID that counts in c.
func resolve(c *secrets.Catalog, p project.Project) project.Project {
	if _, isStored := c.Projects()[p.ID]; !isStored && project.IsID(p.PreviousID) {
		p.ID = p.PreviousID
	}
	p.PreviousID = ""
	return p
}

// Checkout returns the directory where a project was last seen, if that still has its ID.
func Checkout(c *secrets.Catalog, id string) (p project.Project, ok bool) {
	root := c.Projects()[id].Root
	if !filepath.IsAbs(root) { // a backup may come from another system
		return p, false
	}
	root, err := disk.RealDir(root)
	if err != nil {
		return p, false
	}
	p = resolve(c, project.At(root))
	return p, p.ID == id
}

// Kin returns nil if the project here is the directory's own, or if it has no claim to any.
func (p Place) Kin() *Kin {
	id := p.Project.ID
	known, isStored := p.Catalog.Projects()[id]
	if !isStored {
		return p.unmarkedKin()
	}
	isOwn := p.Project.MayHaveInode(known.Inode)
	if original, ok := Checkout(p.Catalog, id); ok && original.MayHaveInode(known.Inode) {
		isOwn = original.Anchor() == p.Project.Anchor()
	}
	if isOwn {
		return nil
	}
	return &Kin{ID: id, Project: known, Here: p.Project, IsMarked: true}
}

// IsCopy reports whether the directory only carries the ID of a project that is still elsewhere.
// Anybody can copy the ID's file, so a copy's use of the secrets is warned of.
func (p Place) IsCopy() bool {
	original, ok := Checkout(p.Catalog, p.Project.ID)
	return ok && original.Anchor() != p.Project.Anchor() && p.Kin() != nil
}

// unmarkedKin chooses among the projects that are no longer where they were:
// one that had this path before one with this origin, and then the latest.
func (p Place) unmarkedKin() *Kin {
	origin := p.Project.Origin()
	var byPath, byOrigin []*Kin
	for id, known := range p.Catalog.Projects() {
		here, hasPath := p.checkoutAt(known.Root)
		hasOrigin := origin != "" && origin == known.Origin
		if !hasPath && !hasOrigin {
			continue
		}
		if _, ok := Checkout(p.Catalog, id); ok {
			continue
		}
		kin := &Kin{ID: id, Project: known, Here: here, IsSame: here.MayHaveInode(known.Inode)}
		if hasPath {
			byPath = append(byPath, kin)
		} else {
			byOrigin = append(byOrigin, kin)
		}
	}
	if byPath == nil {
		byPath = byOrigin
	}
	if byPath == nil {
		return nil
	}
	return slices.MaxFunc(byPath, func(a, b *Kin) int {
		return cmp.Or(p.lastStored(a.ID).Compare(p.lastStored(b.ID)), cmp.Compare(a.ID, b.ID))
	})
}

// checkoutAt returns the project that this place would be in if root had a marker, and whether it begins at root.
func (p Place) checkoutAt(root string) (project.Project, bool) {
	if root == p.Project.Main {
		return p.Project, true
	}
	// Outside git, only the marker said where the project began.
	_, isAbove := project.Project{Root: root}.Rel(filepath.Join(p.Project.Root, p.Dir))
	_, isInside := p.Project.Rel(root)
	if isAbove && (isInside || !p.Project.IsMarked()) {
		return project.At(root), true
	}
	return p.Project, false
}

func (p Place) lastStored(id string) (last time.Time) {
	for entry := range p.Catalog.All() {
		if entry.Owner.Project == id && entry.Updated.After(last) {
			last = entry.Updated
		}
	}
	return last
}

// AttachHint says that a project's secrets can be attached here, or returns "".
func (p Place) AttachHint() string {
	if p.Project.Root == "" {
		return ""
	}
	if kin := p.Kin(); kin != nil && !kin.IsMarked {
		return "`keygrant import` offers to attach the secrets of " + kin.Name + " to this directory"
	}
	return ""
}
