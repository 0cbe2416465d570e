package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/gate"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/importer"
	"keygrant/internal/project/layers"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/backup"
	"keygrant/secrets/varname"
)

// A Selection says what goes into a backup, and who can open it.
type Selection struct {
	// Project limits the backup to the project of Dir. Env limits it to what that environment reads.
	Project  bool
	Dir, Env string
	// To holds public keys, or files of them. With none, the person chooses a passphrase.
	To []string
}

// Backup writes secrets to a new file. It returns how many it wrote, and the names of those that are gone or damaged.
func (a *Admin) Backup(ctx context.Context, file string, which Selection) (written int, lost []string, err error) {
	place, err := a.placeAt(which.Dir)
	if err != nil {
		return 0, nil, err
	}
	if _, err := os.Lstat(file); err == nil {
		return 0, nil, fmt.Errorf("%s exists, and a backup never replaces a file: choose another name", file)
	}
	recipients, err := backup.ParseRecipients(which.To)
	if err != nil {
		return 0, nil, err
	}
	content, entries, err := a.selected(place, which)
	if err != nil {
		return 0, nil, err
	}
	entries, withheld := withoutProduction(entries, which.Env)
	if entries == nil && withheld != nil {
		return 0, nil, fmt.Errorf("every secret of %s is marked as production: to export them, give --project without --env", which.Env)
	}
	sealed, lost, err := a.store.FetchAvailable(ctx, place.Catalog, entries)
	if err != nil || len(sealed) == 0 {
		return 0, lost, cmp.Or(err, errNothingToBackUp)
	}
	r := a.gate.NewConfirmation("keygrant backup "+file, keeper.Use{Catalog: place.Catalog}, "Export every secret to a backup?")
	for _, s := range sealed {
		r.Needs.Use.Entries = append(r.Needs.Use.Entries, s.Entry)
	}
	var passphrase string
	if recipients == nil {
		r.Words.Input = newPassphrase("Passphrase for the backup", &passphrase)
	}
	describeBackup(r, content, recipients, lost)
	if withheld != nil {
		r.Words.AddList("Production, so left out", withheld)
	}
	r.Words.AddFact("File", file)
	values, _, err := a.export(ctx, r, "")
	if values == nil {
		return 0, lost, err
	}
	for _, s := range sealed {
		value, opened := values[s.ID()]
		if !opened {
			lost = append(lost, s.Label())
			continue
		}
		restrictions, _ := json.Marshal(s.Restrictions) // it is plain data
		content.Secrets = append(content.Secrets, backup.SavedSecret{
			Name: s.Name, Project: s.Owner.Project, File: s.Owner.File, Unlisted: s.Unlisted,
			Description: s.Description, Updated: s.Updated, Restrictions: restrictions, Value: value,
		})
	}
	if content.Secrets == nil {
		return 0, lost, errNothingToBackUp
	}
	data, err := backup.Encrypt(content, passphrase, recipients)
	if err != nil {
		return 0, lost, err
	}
	return len(content.Secrets), lost, disk.Create(file, data)
}

var errNothingToBackUp = errors.New("no values are stored, so there is nothing to back up")

// selected returns the backup's content without its secrets, and the entries of the secrets to add.
func (a *Admin) selected(place plan.Place, which Selection) (content backup.Content, entries []secrets.Entry, err error) {
	content.Projects = map[string]backup.SavedProject{}
	if !which.Project {
		for id, p := range place.Catalog.Projects() {
			content.Projects[id] = backup.SavedProject{Name: p.Name, Root: p.Root, Origin: p.Origin}
		}
		return content, place.Catalog.Entries(), nil
	}
	// Git usually ignores the files that hold the references, so a clone needs them too.
	files, err := a.ReadFiles(which.Dir, nil)
	if err != nil {
		return content, nil, err
	}
	content.Projects[place.Project.ID] = backup.SavedProject{Name: filepath.Base(place.Project.Main), Origin: place.Project.Origin()}
	content.ForClone, content.Files = true, map[string][]byte{}
	envExists := which.Env == ""
	isWanted := func(file string) bool {
		env := envOf(file)
		envExists = envExists || env == which.Env
		return which.Env == "" || env == "" || env == which.Env
	}
	shared := map[string]bool{}
	for _, f := range files {
		if !isWanted(f.Rel) {
			continue
		}
		for _, s := range f.References() {
			shared[s.Stored] = true
		}
		// Skip a file that has secrets but was never imported: it may be private to this person.
		if len(f.References()) > 0 || !slices.ContainsFunc(f.Settings, (*importer.Setting).HoldsSecret) {
			content.Files[f.Rel] = f.Bytes()
		}
	}
	addReferences(content.Files, place, isWanted)
	entries = slices.DeleteFunc(place.Catalog.Entries(), func(e secrets.Entry) bool {
		if e.IsShared() {
			return !shared[fullAddress(place, e)]
		}
		return !place.Owns(e) || !isWanted(e.Owner.File)
	})
	if !envExists && which.Env != "development" {
		return content, nil, fmt.Errorf("this project has no environment %.40s", which.Env)
	} else if len(entries) == 0 {
		return content, nil, errors.New("this project has no secrets to back up: move them in with `keygrant import`")
	}
	return content, entries, nil
}

// withoutProduction leaves production secrets out of another environment's backup, and returns their labels.
// Their references stay in the files, so a teammate's command stops and asks for a value.
func withoutProduction(entries []secrets.Entry, env string) (kept []secrets.Entry, withheld []string) {
	if env == "" || varname.IsProduction(env) {
		return entries, nil
	}
	for _, e := range entries {
		if e.IsProduction() {
			withheld = append(withheld, e.Label())
		} else {
			kept = append(kept, e)
		}
	}
	return kept, withheld
}

// notSharedHeader begins each file that addReferences makes.
const notSharedHeader = "# These secrets and this file's settings were not shared. Delete it before you restore a backup that has them.\n"

// addReferences adds a file with only references for each deployed environment that the backup leaves out. Without it,
// a teammate's production build would silently get the development values.
func addReferences(files map[string][]byte, place plan.Place, isWanted func(file string) bool) {
	for _, e := range place.Catalog.Entries() {
		file := e.Owner.File
		isLeftOut := place.Owns(e) && !isWanted(file)
		if !isLeftOut || !layers.IsDeployed(e.Env()) || !project.IsEnvFile(file) {
			continue
		}
		if files[file] == nil {
			files[file] = []byte(notSharedHeader)
		}
		files[file] = fmt.Appendf(files[file], "#%s=%s\n", e.Name, dotenv.Reference{Address: place.Address(e)})
	}
}

func describeBackup(r *gate.Confirmation, content backup.Content, recipients []backup.Recipient, lost []string) {
	q := &r.Words
	for _, p := range content.Projects {
		if content.ForClone {
			q.Question = "Export " + approval.Count(len(r.Needs.Use.Entries), "secret") + " of " + p.Name + "?"
		}
	}
	q.Warnings = []string{"Anyone who has the file and the passphrase that you choose here can read the values."}
	if recipients != nil {
		q.Warnings = []string{"Anyone who has the file and one of these keys can read the values. Check each key with its owner."}
	}
	q.Subject = strings.Join(mapped(recipients, func(to backup.Recipient) string { return to.Shown }), "\n")
	q.AddList("Secrets", labelsOf(r))
	if len(content.Files) > 0 {
		q.AddList("With the files", slices.Sorted(maps.Keys(content.Files)))
	}
	if lost != nil {
		q.AddList("Gone, so left out", lost)
	}
}
