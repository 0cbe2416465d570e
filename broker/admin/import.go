package admin

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/marks"
	"keygrant/broker/internal/plan"
	"keygrant/internal/project/importer"
	"keygrant/internal/redact"
	"keygrant/secrets"
)

// ReadFiles reads the named files, or with none, those of dir's project. It does not touch the keychain.
func (a *Admin) ReadFiles(dir string, names []string) (importer.Files, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return nil, err
	}
	places := cached(func(f *importer.File) plan.Place { return placeOf(c, f) })
	return importer.Read(dir, names, func(f *importer.File, address string) string {
		entry, err := places(f).Follow(f.Path, address)
		if err != nil {
			return ""
		}
		return fullAddress(places(f), entry)
	})
}

// UsersFiles reads the user's own .npmrc and AWS credentials, where they exist.
func (a *Admin) UsersFiles() (files importer.Files) {

	for _, name := range []string{".npmrc", filepath.Join(".aws", "credentials")} {
		own, _ := a.ReadFiles(".", []string{filepath.Join(userHome(), name)})
		files = append(files, own...)
	}
	return files
}

func placeOf(c *secrets.Catalog, f *importer.File) plan.Place {
	return plan.At(c, filepath.Dir(f.Path))
}

// fullAddress returns an address that is never a bare name. A reference in a comment is ignored if it has a bare name.
func fullAddress(place plan.Place, entry secrets.Entry) string {
	if entry.IsShared() {
		return secrets.SharedPrefix + entry.Name
	}
	return place.Address(entry)
}

func secretIn(c *secrets.Catalog, f *importer.File, setting *importer.Setting) Secret {
	s := Secret{Name: setting.Name, Project: f.Project, EnvFile: f.Rel, Value: []byte(setting.Value), File: &setting.IsFile}
	if f.Project != nil && f.Project.PreviousID != "" {
		*f.Project = plan.At(c, f.Project.Root).Project
	}
	_, stored := c.Entry(s.id())
	if !stored && f.Project == nil {
		s.Description = new("from " + f.Name)
	}
	if setting.Managed {
		s.From = setting.Value
	}
	// The project may show that a placeholder would not work, or that the key goes to a private registry.
	if setting.Binds() {
		s.HostBinding = bindingFor(setting.Binding)
	} else if !stored {
		s.Unbind = true
	}
	s.needsMark = setting.Production || setting.Marked
	return s
}

// ReviewImport decides what import does with each secret. It leaves a secret in its file if moving it would change what
// some program gets. It chooses which to bind, and flags those that replace a stored value. In a home with a passphrase
// it cannot compare values, so an equal value is flagged too.
func (a *Admin) ReviewImport(ctx context.Context, files importer.Files) {
	files.Examine(ctx, false)
	files.KeepWhatLoadersNeed()
	c, err := a.store.Catalog()
	if err != nil {
		return // storing reports it
	}
	var all []Secret
	for f, setting := range files.Secrets() {
		all = append(all, secretIn(c, f, setting))
	}
	same, _ := a.keeper.Holds(ctx, valuesOf(all))
	earlier, _ := a.keeper.Recognizes(ctx, c, valuesOf(all))
	defer files.ChooseBindings()
	defer a.previewMarks(ctx, c, files)
	uses := map[string]map[string][]fileUse{}
	for f, setting := range files.Secrets() {
		old, stored := c.Entry(secretIn(c, f, setting).id())
		isSame, opens := same[old.ID()]
		setting.IsEarlier = opens && earlier[old.ID()]
		setting.IsStored, setting.Replaces = stored, stored && !isSame && !setting.IsEarlier
		if !setting.Replaces || f.Project == nil {
			continue
		}
		if uses[f.Project.Root] == nil {
			uses[f.Project.Root] = a.usesOf(placeOf(c, f), old).byID
		}
		if f.Project.Root != f.Project.Main {
			setting.KeepInFile("every worktree shares the stored one; to replace that, give --secret %s", setting.Name)
		}
		for _, u := range uses[f.Project.Root][old.ID()] {
			if u.file.Rel != f.Rel {
				setting.KeepInFile("%s refers to the stored one: first run `keygrant rename %s %s`, or give --secret %s to change both",
					u.file.Rel, f.Address(old.Name), u.file.Address(old.Name), setting.Name)
			}
		}
	}
}

// previewMarks records, in each secret and reference, whether it will have the production mark.
func (a *Admin) previewMarks(ctx context.Context, c *secrets.Catalog, files importer.Files) {
	values, ids, markedValues := keeper.Values{}, map[*importer.Setting]string{}, map[string]bool{}
	for _, f := range files {
		place, signs, toMark := placeOf(c, f), importer.ReadProductionHints(f.Path), marks.InFile(c, f)
		for _, setting := range f.Settings {
			setting.Marked, setting.GainsMark = false, toMark[setting] != ""
		}
		for _, setting := range f.References() {
			entry, _ := place.Follow(f.Path, setting.Address)
			setting.Marked = entry.IsProduction() || setting.GainsMark
		}
		for _, setting := range f.Secrets() {
			s := secretIn(c, f, setting)
			s.needsMark = s.needsMark || signs.IsProduction(s.Name)
			entry, _ := s.entry(c) // storing reports what is wrong
			if old, _ := c.Entry(s.id()); old.Cleared && !setting.Replaces {
				continue
			}
			values[s.id()], ids[setting] = s.Value, s.id()
			markedValues[setting.Value] = markedValues[setting.Value] || entry.IsProduction()
		}
	}
	matches := a.keeper.MatchMarked(ctx, c, values)
	for setting, id := range ids {
		setting.Marked = markedValues[setting.Value] || matches[id]
	}
}

// MaskRemaining adds fingerprints for the secrets that stay in the files, so that they are masked like stored ones. It
// does nothing without the key.
func (a *Admin) MaskRemaining(ctx context.Context, files importer.Files) error {
	var left []redact.KnownValue
	for f, setting := range files.Settings() {
		if setting.Exposed && !setting.Secret {
			left = append(left, secrets.PlainTextValue(f.Path, setting.Name, []byte(setting.Value)))
		}
	}
	if left == nil {
		return nil
	}
	return a.keeper.UpdateFingerprints(ctx, left...)
}

// Import is the Change that stores the files' secrets, and reads each back. It also marks the stored secrets that the
// files use for production. It does not change the files.
type Import importer.Files

func (files Import) prepare(ctx context.Context, a *Admin, result *Result) (ch change, err error) {
	for _, f := range files {
		if f.Project == nil || len(f.Secrets()) == 0 {
			continue
		}
		if err := a.attachBeforeStoring(ctx, f.Project); err != nil {
			return ch, err
		}
	}
	c, err := a.store.Catalog()
	if err != nil {
		return ch, err
	}
	m := Batch{Title: "keygrant import"}
	var settings []*importer.Setting
	for _, f := range files {
		toMark := marks.InFile(c, f)
		if len(toMark)+len(f.Secrets()) == 0 {
			continue
		}
		if m.Source == "" || f.Project == nil {
			m.Source = f.Path
		} else {
			m.Source = f.Project.Root
		}
		m.Marks = slices.AppendSeq(m.Marks, maps.Values(toMark))
		for _, setting := range f.Secrets() {
			m.Secrets, settings = append(m.Secrets, secretIn(c, f, setting)), append(settings, setting)
		}
	}
	if m.Source == "" {
		return ch, nil
	}
	slices.Sort(m.Marks)
	m.Marks = slices.Compact(m.Marks)
	ch, err = m.prepare(ctx, a, result)
	ch.afterCommit = func() error {
		for i, listed := range result.Secrets { // ReviewImport could not tell without the passphrase
			settings[i].IsEarlier = listed.IsNewer
		}
		return nil
	}
	return ch, err
}
