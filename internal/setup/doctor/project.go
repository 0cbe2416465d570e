package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"keygrant/internal/command/shell"
	"keygrant/internal/project/importer"
)

func (e *checker) checkProject(ctx context.Context) {
	before := len(e.findings)
	if e.FilesErr != nil && !errors.Is(e.FilesErr, importer.ErrNotAProject) {
		e.warn("project", e.FilesErr.Error(), "fix that, so that every env file can be checked")
	}
	e.Files.Examine(ctx, e.Machine.Level != "")
	e.Files.KeepWhatLoadersNeed()
	var movable, stuck, missing, outdated []string
	fix, references := []string{"keygrant", "import"}, 0
	for _, f := range e.Files {
		for _, s := range f.Settings {
			place := fmt.Sprintf("%s:%d: %s", f.Name, s.Line, s.Name)
			switch {
			case s.Secret && !s.Managed:
				movable = append(movable, place)
				fix = append(fix, f.Name)
			case s.Exposed:
				stuck = append(stuck, place+": "+s.Why)
			case s.Address != "" && s.Stored == "":
				missing = append(missing, place+" needs "+s.Address)
			}
		}
		references += len(f.References())
		if len(f.Secrets()) == 0 && f.NeedsRewrite() {
			outdated = append(outdated, f.Name)
		}
	}
	if movable != nil {
		if !slices.ContainsFunc(e.Files, func(f *importer.File) bool { return f.Project == nil && len(f.Secrets()) > 0 }) {
			fix = fix[:2]
		}
		e.fail("project", "these look like secrets in plain text:", "run `"+shell.Join(slices.Compact(fix))+"`", movable...)
	}
	if stuck != nil {
		e.fail("project", "these are in plain text, and import leaves them:", "do as each says, then run `keygrant import`", stuck...)
	}
	if missing != nil {
		e.fail("references", "these refer to secrets that are not stored:",
			"store each with `keygrant set`, or restore a teammate's `keygrant backup --project`", missing...)
	}
	if outdated != nil {
		e.warn("references", "a loader of these files could get the text of a reference, or miss a variable:",
			"run `keygrant import`", outdated...)
	}
	if len(e.findings) == before {
		e.ok("project", "its env files hold no key in plain text; "+count(references, "reference")+", none broken")
	}
	e.findings = append(e.findings, e.Search(e.Files.HasSecretAt).Findings()...)
}
