package admin

import (
	"context"
	"path/filepath"
	"slices"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/marks"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/project/importer"
	"keygrant/secrets"
)

// Every secret that a change stores is in its effect's puts. What holds on every way in is done here, and in Secret.entry.

// survey notes in each secret what the projects' files say of it, unless that is known already.
func (a *Admin) survey(here plan.Place, list []Secret) {
	finder := a.newTakeOverFinder(here, list)
	signs := map[string]importer.Signs{}
	for i := range list {
		s := &list[i]
		if s.isSurveyed {
			continue
		}
		s.isSurveyed, s.takesOver = true, finder.takenOver(*s)
		if root := s.root(here.Catalog); root != "" {
			file := filepath.Join(root, s.EnvFile)
			if _, isRead := signs[file]; !isRead {
				signs[file] = importer.SignsOf(file)
			}
			s.isDueMark = s.isDueMark || signs[file].Cover(s.Name)
		}
	}
}

// surveyed is survey for one secret that is named from a place of its own.
func (a *Admin) surveyed(here plan.Place, s Secret) Secret {
	list := []Secret{s}
	a.survey(here, list)
	return list[0]
}

// judgePuts adds a warning to e for each way in which its puts loosen a guard or displace a secret. Any takes an approval.
func (a *Admin) judgePuts(c *secrets.Catalog, e *effect) error {
	if len(e.puts) == 0 {
		return nil
	}
	a.survey(plan.At(c, "."), e.puts)
	var warnings []string
	var findings []approval.Finding
	for _, s := range e.puts {
		entry, err := s.entry(c)
		if err != nil {
			return err
		}
		for _, how := range s.loosenings(c, entry) {
			warnings, findings = append(warnings, how), append(findings, approval.Warning(approval.Unguards, "%s: %s", entry.Name, how))
		}
	}
	e.harmless = e.harmless && slices.Equal(warnings, e.accepted)
	if !e.isBulk {
		e.Warnings = append(e.Warnings, warnings...)
		return nil
	}
	// Its own last warning may introduce the list below it.
	own := e.Warnings
	e.Warnings = nil
	e.AddFindings(findings)
	e.Warnings = append(e.Warnings, own...)
	return nil
}

// applyPuts stores e's puts, and completes the production marks. It returns the stored secrets that have gained one.
func applyPuts(ctx context.Context, d *secrets.Draft, e effect, opened keeper.Values) (gained []secrets.Entry, err error) {
	if e.distrust {
		d.DistrustMarks()
	}
	due := slices.Concat(e.marks, marks.ForUpgrade(d.Before()))
	for _, s := range e.puts {
		if s.Keep && s.Production != nil { // the person's word wins over an upgrade's reading of the files
			due = slices.DeleteFunc(due, func(id string) bool { return id == s.id() })
		}
		switch {
		case s.Keep:
			s.Value = opened[s.id()]
		case s.renames != "":
			s.Value = opened[s.renames]
			d.Remove(s.renames)
		}
		if err := s.put(d); err != nil {
			return nil, err
		}
	}
	return d.Mark(ctx, due)
}
