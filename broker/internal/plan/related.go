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

// A RelatedProject is a stored project that a directory does not own, but whose secrets it may ask for.
type RelatedProject struct {
	ID string
	secrets.ProjectRecord
	// Here is the directory that would get the secrets.
	Here project.Project
	// IsMarked is set if Here has the project's ID, and so can already use its secrets.
	IsMarked bool
	// IsSame is set unless Here is known to be a different directory from the project's.
	IsSame bool
}

// IsInPlace reports whether Here seems to be the project's directory with only its marker file missing.
func (k RelatedProject) IsInPlace() bool { return k.IsSame && k.Root == k.Here.Main }

// withStoredID returns p with its former ID, if it has one and the store does not know its current ID.
func withStoredID(c *secrets.Catalog, p project.Project) project.Project {
	if _, isStored := c.Projects()[p.ID]; !isStored && project.IsID(p.PreviousID) {
		p.ID = p.PreviousID
	}
	p.PreviousID = ""
	return p
}

// Checkout returns the project's last known directory, if that still has the project's ID.
func Checkout(c *secrets.Catalog, id string) (p project.Project, ok bool) {
	root := c.Projects()[id].Root
	if !filepath.IsAbs(root) { // a backup may come from another system
		return p, false
	}
	root, err := disk.RealDir(root)
	if err != nil {
		return p, false
	}
	p = withStoredID(c, project.At(root))
	return p, p.ID == id
}

// RelatedProject returns the project that could be attached or split here. It returns nil if the directory owns its
// project, or matches no stored project.
func (p Place) RelatedProject() *RelatedProject {
	id := p.Project.ID
	known, isStored := p.Catalog.Projects()[id]
	if !isStored {
		return p.findMovedProject()
	}
	isOwn := p.Project.MayHaveInode(known.Inode)
	if original, ok := Checkout(p.Catalog, id); ok && original.MayHaveInode(known.Inode) {
		isOwn = original.Anchor() == p.Project.Anchor()
	}
	if isOwn {
		return nil
	}
	return &RelatedProject{ID: id, ProjectRecord: known, Here: p.Project, IsMarked: true}
}

// IsCopy reports whether the directory has the ID of a project that still exists elsewhere. Anybody can copy the marker
// file, so the prompt warns when a copy uses the secrets.
func (p Place) IsCopy() bool {
	original, ok := Checkout(p.Catalog, p.Project.ID)
	return ok && original.Anchor() != p.Project.Anchor() && p.RelatedProject() != nil
}

// findMovedProject looks for a project whose directory no longer has its ID. It prefers one that had this path to one that
// has this git origin, and then the most recently changed.
func (p Place) findMovedProject() *RelatedProject {
	origin := p.Project.Origin()
	var byPath, byOrigin []*RelatedProject
	for id, known := range p.Catalog.Projects() {
		here, hasPath := p.checkoutAt(known.Root)
		hasOrigin := origin != "" && origin == known.Origin
		if !hasPath && !hasOrigin {
			continue
		}
		if _, ok := Checkout(p.Catalog, id); ok {
			continue
		}
		related := &RelatedProject{ID: id, ProjectRecord: known, Here: here, IsSame: here.MayHaveInode(known.Inode)}
		if hasPath {
			byPath = append(byPath, related)
		} else {
			byOrigin = append(byOrigin, related)
		}
	}
	if byPath == nil {
		byPath = byOrigin
	}
	if byPath == nil {
		return nil
	}
	return slices.MaxFunc(byPath, func(a, b *RelatedProject) int {
		return cmp.Or(p.lastStored(a.ID).Compare(p.lastStored(b.ID)), cmp.Compare(a.ID, b.ID))
	})
}

// checkoutAt returns the project that this place would be in if root had a marker file, and whether it would start at root.
func (p Place) checkoutAt(root string) (project.Project, bool) {
	if root == p.Project.Main {
		return p.Project, true
	}
	// Outside git, only the marker file showed where the project started.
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

// AttachHint returns a hint if a project's secrets can be attached here, or "".
func (p Place) AttachHint() string {
	if p.Project.Root == "" {
		return ""
	}
	if related := p.RelatedProject(); related != nil && !related.IsMarked {
		return "`keygrant import` offers to attach the secrets of " + related.Name + " to this directory"
	}
	return ""
}
