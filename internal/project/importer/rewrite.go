package importer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"keygrant/internal/project/dotenv"
	"keygrant/internal/sys/disk"
)

// An edit replaces the text between two offsets.
type edit struct {
	from, to int
	text     string
}

func (f *File) edited(edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	var text strings.Builder
	copied := 0
	for _, e := range edits {
		text.WriteString(f.text[copied:max(copied, e.from)] + e.text)
		copied = e.to
	}
	return text.String() + f.text[copied:]
}

// deleteLine returns the edit that removes an entry's line. It returns nil if e is nil.
func (f *File) deleteLine(e *dotenv.Entry) []edit {
	if e == nil {
		return nil
	}
	rest := strings.TrimPrefix(f.text[e.To:], dotenv.LineEnd(f.text[e.To:]))
	return []edit{{from: e.From, to: len(f.text) - len(rest)}}
}

// textWithReferences returns the file's text with every secret replaced by a reference, in the form that its loaders need.
func (f *File) textWithReferences() string {
	var edits []edit
	for _, s := range f.Settings {
		if s.becomesReference() {
			edits = append(edits, f.format.hide(f, s)...)
		}
	}
	return f.edited(edits)
}

// NeedsRewrite reports whether Rewrite would change the file.
func (f *File) NeedsRewrite() bool { return f.textWithReferences() != f.text }

// Imported says what an import did to the files.
type Imported struct {
	// Rewritten are the files that have changed, and Warnings say where their secrets can still be read.
	Rewritten Files
	Warnings  []string
}

// HasWork reports whether an import would change a file or a mark.
func (files Files) HasWork() bool {
	return files.CountMarks() > 0 || slices.ContainsFunc(files, (*File).NeedsRewrite)
}

// Import calls store to store the secrets, and only then replaces them with references.
// So an interrupted import loses nothing, and the next one finishes it.
func (files Files) Import(ctx context.Context, store func(context.Context, Files) error) (done Imported, err error) {
	if err := store(ctx, files); err != nil {
		return done, fmt.Errorf("%w; every file is unchanged", err)
	}
	for _, f := range files {
		if !f.NeedsRewrite() {
			continue
		}
		warnings := f.Leftovers(ctx)
		if err := f.Rewrite(); err != nil {
			return done, fmt.Errorf("%w; the secrets are stored, and the same command will finish the import", err)
		}
		done.Rewritten, done.Warnings = append(done.Rewritten, f), append(done.Warnings, warnings...)
	}
	return done, nil
}

// Rewrite replaces the values of Secrets with references.
func (f *File) Rewrite() error { return f.write(f.textWithReferences()) }

// Redirect changes the references in settings to another address.
func (f *File) Redirect(settings []*Setting, address string) error {
	var edits []edit
	for _, s := range settings {
		reference, _ := s.Reference()
		reference.Address = address
		edits = append(edits, edit{s.Start, s.End, reference.String()})
	}
	return f.write(f.edited(edits))
}

// AddReference adds a line that refers to a secret of this file, or replaces an empty line for that name. Call it after Examine.
func (f *File) AddReference(name string) error {
	s, err := f.SlotFor(name)
	if s == nil || err != nil {
		return cmp.Or(err, fmt.Errorf("%s sets %s itself", f.Name, name))
	}
	line := referenceLine(name, f.Address(name))
	if companion, _ := simplestCompanion(f.needs(), name); companion != "" {
		line = companion + f.eol + line
	}
	return f.write(f.edited(f.place(s, line)))
}

func (f *File) write(text string) error {
	if text == f.text {
		return nil
	}
	if f.IsAbsent {
		return f.create(text)
	}
	if now, _ := disk.Read(f.Path, dotenv.MaxSize); !bytes.Equal(now, f.raw) {
		return fmt.Errorf("%s changed while keygrant was working, so it was not rewritten: try again", f.Name)
	}
	if err := f.checkEncoding(); err != nil {
		return err
	}
	data, err := disk.EncodedLike(f.raw, text)
	if err != nil {
		return err
	}
	return disk.Rewrite(f.Path, data, 0o600)
}

// checkEncoding returns an error if reading the file as text has changed some of its bytes.
func (f *File) checkEncoding() error {
	if again, _ := disk.EncodedLike(f.raw, f.text); !bytes.Equal(again, f.raw) {
		return fmt.Errorf("%s is not all in the encoding that its first bytes name: save it as UTF-8", f.Name)
	}
	return nil
}

func (f *File) create(text string) error {
	root, err := os.OpenRoot(f.Project.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return disk.CreateIn(root, f.Rel, []byte(text))
}
