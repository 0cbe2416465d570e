package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/command/findings"
	"keygrant/internal/project"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/backup"
)

// A Restored says what a restore did.
type Restored struct {
	Same int
	// Newer has the labels of the secrets that were kept because the backup's values are older.
	Newer []string
	// Files are the files that it added to the project. Hidden are the lines whose plain values override its secrets.
	Files, Hidden []string
}

// Restore is the Change that adds a backup's secrets to the store. One project's backup is attached to the project of Dir.
type Restore struct {
	File, Dir string
	// Keys are the files of private keys to try.
	Keys []string
}

func (r Restore) prepare(ctx context.Context, a *Admin, result *Result) (ch change, err error) {
	file, done := r.File, &result.Restored
	content, err := a.openBackup(ctx, file, r.Keys)
	if err != nil {
		return ch, err
	}
	if err := a.startAgainIfLost(ctx, "keygrant restore "+file); err != nil {
		return ch, err
	}
	place, err := a.placeAt(r.Dir)
	if err != nil {
		return ch, err
	}
	m := Batch{Title: "keygrant restore " + file, Source: file, isBackup: true}
	clone := &place.Project
	if content.ForClone {
		if clone.Root == userHome() {
			return ch, errors.New("this is one project's backup: restore it in your clone of that project")
		}
		if err := a.attachBeforeStoring(ctx, clone); err != nil {
			return ch, err
		}
		done.Files = slices.DeleteFunc(slices.Sorted(maps.Keys(content.Files)), func(name string) bool {
			_, err := os.Lstat(filepath.Join(clone.Root, name))
			return !errors.Is(err, fs.ErrNotExist) || !filepath.IsLocal(name) || !project.HoldsSecrets(name)
		})
		m.addsFiles = len(done.Files) > 0
		m.attach = func(q *approval.Request) { describeAttachment(q, content, clone, done.Files) }
	}
	projects := map[string]*project.Project{}
	for id := range content.Projects {
		projects[id] = &project.Project{ID: id}
		if content.ForClone {
			projects[id] = clone
		}
	}
	for _, saved := range content.Secrets {
		entry := secrets.Entry{Description: saved.Description, Updated: saved.Updated}
		s := Secret{
			Name: saved.Name, Project: projects[saved.Project], EnvFile: saved.File,
			Unlisted: saved.Unlisted, Value: saved.Value, restored: &entry,
		}
		if entry.Restrictions, err = secrets.ParseRestrictions(saved.Restrictions); err != nil {
			return ch, fmt.Errorf("%s: %w", file, err)
		}
		isClean := filepath.IsLocal(saved.File) && path.Clean(saved.File) == saved.File
		switch {
		case saved.Project == "":
			s.Project = nil
		case s.Project == nil, !isClean, !content.ForClone && !project.IsID(saved.Project):
			return ch, fmt.Errorf("%s: the backup is damaged", file)
		case !content.ForClone:
			p := content.Projects[saved.Project]
			s.restoredProject = &secrets.ProjectRecord{Root: p.Root, Origin: p.Origin}
		case !slices.Contains(done.Files, saved.File):
			wasActive := saved.Unlisted || textHasReference(string(content.Files[saved.File]), s.Name)
			s.Unlisted = wasActive && !hasReference(*clone, s.EnvFile, s.Name)
			line := s.line(clone.Root)
			if _, isReference := line.Reference(); !isReference && line.Value != "" {
				done.Hidden = append(done.Hidden, fmt.Sprintf("%s:%d: %s", s.EnvFile, line.Line, s.Name))
			}
		}
		m.Secrets = append(m.Secrets, s)
	}
	ch, err = m.prepare(ctx, a, result)
	ch.afterCommit = func() error {
		for _, listed := range result.Secrets {
			if listed.IsNewer {
				done.Newer = append(done.Newer, listed.Label())
			}
		}
		done.Same = len(m.Secrets) - result.Written - len(done.Newer)
		return addFiles(clone.Root, done.Files, content.Files)
	}
	return ch, err
}

func describeAttachment(q *approval.Request, content backup.Content, clone *project.Project, files []string) {
	for _, p := range content.Projects {
		q.AddFact("The project", p.Name)
		isClone := p.Origin == clone.Origin()
		if p.Origin == "" || clone.Origin() == "" {
			isClone = p.Name == filepath.Base(clone.Main)
		}
		if !isClone {
			q.Warnings = slices.Insert(q.Warnings, 0, "This directory does not seem to be a clone of "+p.Name+".")
		}
	}
	q.AddFact("Attach to", clone.Root)
	if len(files) > 0 {
		q.AddList("New files", files)
	}
	for _, name := range files {
		text := findings.HideKeys(string(content.Files[name]))
		q.Documents = append(q.Documents, approval.Document{Title: "the file " + name, Text: text, Optional: true})
	}
}

// addFiles creates the files in dir. It never replaces a file or follows a link out of dir. Each file is written
// completely or not at all, so the next restore adds the rest.
func addFiles(dir string, names []string, files map[string][]byte) error {
	if len(names) == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		err = errors.Join(err, disk.CreateIn(root, name, files[name]))
	}
	return err
}

// openBackup decrypts a backup. If the backup or its private key has a passphrase, it asks the person for that.
func (a *Admin) openBackup(ctx context.Context, file string, keys []string) (content backup.Content, err error) {
	data, err := disk.Read(file, backup.MaxSize)
	if err != nil {
		return content, err
	}
	sealed, err := backup.Prepare(data, keys)
	if err != nil {
		return content, fmt.Errorf("%s: %w", file, err)
	}
	if err := a.SetUp(ctx); err != nil {
		return content, err
	}
	c, err := a.store.Catalog()
	if err != nil {
		return content, err
	}
	r := a.gate.NewConfirmation("keygrant restore "+file, keeper.Use{Catalog: c}, "Restore the secrets in this backup?")
	var openErr error
	if sealed.Lock == "" {
		content, openErr = sealed.Open("")
	} else {
		r.Words.Unguarded = true
		r.Words.Input = &approval.Input{Label: "Passphrase of " + sealed.Lock, Accept: func(text string) error {
			if content, openErr = sealed.Open(text); errors.Is(openErr, backup.ErrWrongPassphrase) {
				return openErr
			}
			return nil
		}}
	}
	r.Words.AddFact("File", file)
	r.AddAsker()
	// One project's backup gets its own prompt later, when it is attached.
	if sealed.Lock != "" || openErr == nil && !content.ForClone {
		err = a.gate.Confirm(ctx, r)
	}
	return content, cmp.Or(err, openErr)
}
