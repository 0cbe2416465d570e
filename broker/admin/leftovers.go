package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/redact"
	"keygrant/internal/setup/leftovers"
)

// RemoveLeftovers asks for one approval, applies each edit whose Err is nil, and sets its Err to the result.
func (a *Admin) RemoveLeftovers(ctx context.Context, edits []*leftovers.Edit, prints *redact.Fingerprints) error {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e *leftovers.Edit) bool { return e.Err != nil })
	if len(edits) == 0 {
		return nil
	}
	c, err := a.store.Catalog()
	if err != nil {
		return err
	}
	var files, names []string
	inGroup := map[string]int{}
	for _, e := range edits {
		files, names = append(files, approval.Line(e.Name)), append(names, e.StoredNames()...)
		inGroup[approval.Line(e.Group)]++
	}
	howMany := approval.Count(len(files), "file")
	r := a.gate.NewConfirmation("keygrant doctor --fix", keeper.Use{Catalog: c}, "Remove the copies of stored secrets from "+howMany+"?")
	// Transcripts have long, meaningless names, so more than three files are listed by directory.
	if len(files) <= 3 {
		r.Words.Subject = strings.Join(files, "\n")
	} else {
		var groups []string
		for _, group := range slices.Sorted(maps.Keys(inGroup)) {
			groups = append(groups, fmt.Sprintf("%s (%s)", group, approval.Count(inGroup[group], "file")))
		}
		r.Words.SetSubjectList("places", groups)
		r.Words.Documents = append(r.Words.Documents, approval.Document{Title: "all the files", Text: strings.Join(files, "\n")})
	}
	r.Words.AddList("Secrets", slices.Compact(slices.Sorted(slices.Values(names))))
	r.Words.Warnings = []string{"This cannot be undone. The secrets stay stored."}
	if slices.ContainsFunc(edits, func(e *leftovers.Edit) bool { return e.Kind == leftovers.Backup }) {
		r.Words.Warnings = append(r.Words.Warnings, "If you later restore a file from one of these backups, it will lack the value.")
	}
	return a.authorizeAndDo(ctx, r, audit.Record{Event: audit.Fix, Detail: howMany}, func(*gate.Approval) error {
		for _, e := range edits {
			e.Err = e.Apply(ctx, prints)
		}
		return nil
	})
}
