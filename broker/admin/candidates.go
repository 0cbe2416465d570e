package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/command/pin"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/importer"
	"keygrant/internal/project/layers"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// Candidates are the secrets that a person may mean by a name.
type Candidates struct {
	// Default is the address to use if nobody can be asked. It is the name as typed if there is no better address.
	Default string
	// Question is set if the person should pick one of Options.
	Question string
	Options  []Option
	// IsNew is set if the name is new to the project.
	IsNew bool
}

// An Option is a secret's address, and what choosing it means.
type Option struct{ Address, Meaning string }

// Candidates returns the secrets that a name can mean. An address means only one secret.
func (a *Admin) Candidates(name string, where Where) (Candidates, error) {
	asTyped := Candidates{Default: name}
	place, err := a.placeAt(where.Dir)
	if err != nil || varname.Check(name) != nil || checkEnvName(where.Env) != nil {
		return asTyped, err
	}
	if related := place.RelatedProject(); related != nil {
		place.Project.ID = related.ID // Locate offers to attach or split it
	}
	if where.WithRemoved {
		place.Catalog = place.Catalog.WithRemoved()
	}
	place.Env = where.Env
	entry, err := place.FindOwn(name)
	ambiguous, isAmbiguous := errors.AsType[*secrets.AmbiguousError](err)
	isOwn := err == nil && !entry.IsShared()
	if isOwn && entry.Env() == where.Env && where.Env != "" {
		return asTyped, nil
	}
	if where.MustExist && where.Env != "" && place.Project.IsMarked() {
		// A mistyped environment must not fall back to the secret of .env.
		if err := place.CheckEnv(filepath.Join(place.Project.Root, place.Dir), where.Env); err != nil {
			return asTyped, err
		}
	}
	if where.Env != "" || !isOwn && !isAmbiguous {
		if address, file := referredTo(place, name); address != "" {
			return candidatesFor(place, address, file, where), nil
		}
	}
	switch {
	case isAmbiguous:
		asTyped.Question = "Which " + name + "?"
		for _, e := range ambiguous.Entries {
			asTyped.Options = append(asTyped.Options, Option{place.Address(e), strings.TrimPrefix(labelOf(e), name+" ")})
		}
		// The shortest address is usually the development one, so production does not come first.
		slices.SortStableFunc(asTyped.Options, func(a, b Option) int { return len(a.Address) - len(b.Address) })
	case isOwn:
		return candidatesFor(place, place.Address(entry), entry.Owner.File, where), nil
	case err != nil && !where.MustExist && !where.needsProject():
		return newCandidates(place, name), nil
	}
	return asTyped, nil
}

// referredTo returns the address of the secret that commands at place get as variable, and the file that has the
// reference. It returns "" if they get none, or if different loaders would get different secrets.
func referredTo(place plan.Place, variable string) (address, file string) {
	identify := func(r layers.SecretSource) string {
		entry, err := place.Follow(r.File, r.Address)
		if err == nil && place.Owns(entry) {
			return fullAddress(place, entry)
		}
		// A teammate's clone has the reference before the secret is stored. Accept it only if it cannot send the new
		// value to another name or project.
		if varname.Base(r.Address) == variable && !strings.Contains(r.Address, ":") {
			return r.Address
		}
		return ""
	}
	l, err := layers.Read(layers.Query{
		Dir: filepath.Join(place.Project.Root, place.Dir), Command: &pin.Result{},
		Choice: layers.Choice{Env: place.Env}, Stored: place.Stored(), Identify: identify,
	})
	if err != nil {
		return "", ""
	}
	reference, err := l.Find(variable, true, true)
	if err != nil || reference == nil {
		return "", ""
	}
	return identify(*reference), filepath.ToSlash(reference.File)
}

// candidatesFor decides whether to replace the secret that an environment gets through file. If development or other
// projects get it too, the default is a new secret, so that they keep their value.
func candidatesFor(place plan.Place, address, file string, where Where) Candidates {
	entry, _ := place.FindOwn(address) // the secret may not be stored yet
	name := varname.Base(address)
	isShared := !strings.Contains(address, "/")
	if isShared && where.InProject {
		return Candidates{Default: name}
	}
	if where.Env == "" || where.MustExist || envOf(file) != "" {
		return Candidates{Default: address}
	}
	// On a server, .env itself is the file for production.
	isProductionFile := importer.ReadProductionHints(filepath.Join(place.Project.Root, entry.Owner.File)).IsProduction(name)
	isMeant := layers.IsDevelopment(where.Env) || varname.IsProduction(where.Env) && isProductionFile
	if isMeant && !isShared {
		return Candidates{Default: address}
	}
	own := path.Join(packageOf(place, entry), ".env."+where.Env, name)
	return Candidates{
		Default: own, Question: fmt.Sprintf("%s has no %s of its own.", where.Env, name),
		Options: []Option{{own, "a new one, only for " + where.Env}, {address, "replace it for all who use it"}},
	}
}

// newCandidates offers each env file of the nearest package, and the shared secret.
func newCandidates(place plan.Place, name string) Candidates {
	dir := packageOf(place, secrets.Entry{})
	files := envFilesOf(place, dir)
	if place.Project.Root == userHome() || !place.Project.IsMarked() && files == nil {
		return Candidates{Default: name}
	}
	if !slices.ContainsFunc(files, func(file string) bool { return envOf(file) == "" }) {
		files = slices.Insert(files, 0, path.Join(dir, ".env"))
	}
	c := Candidates{Default: name, Question: "Where does " + name + " belong?", IsNew: true}
	for _, file := range files {
		c.Options = append(c.Options, Option{file + "/" + name, "this project, " + cmp.Or(envOf(file), "every environment")})
	}
	c.Options = append(c.Options, Option{secrets.SharedPrefix + name, "any project, for commands that name it"})
	return c
}

func envOf(file string) string {
	env, _ := varname.Layer(file)
	return env
}

// envFilesOf returns the env files in a directory of a project. All paths are from its root.
func envFilesOf(place plan.Place, dir string) (files []string) {
	for _, file := range filesIn(filepath.Join(place.Project.Root, dir), project.IsEnvFile) {
		files = append(files, path.Join(dir, filepath.Base(file)))
	}
	return files
}

// productionSharing returns a production environment that also gets this secret because it has none of its own, or "".
func productionSharing(place plan.Place, entry secrets.Entry) string {
	if entry.IsShared() || !place.Owns(entry) || varname.IsProduction(entry.Env()) {
		return ""
	}
	place.Dir = path.Dir(entry.Owner.File)
	for _, file := range envFilesOf(place, place.Dir) {
		if place.Env = envOf(file); !varname.IsProduction(place.Env) {
			continue
		}
		if address, _ := referredTo(place, entry.Name); address == place.Address(entry) {
			return place.Env
		}
	}
	return ""
}

// CheckShadowed returns an error if a new secret's env file sets its variable to a plain value. Commands would get that
// value, not the secret.
func (s Secret) CheckShadowed() error {
	if !s.Unlisted {
		return nil
	}
	if s.line(s.Project.Root).Value == "" {
		return nil
	}
	return fmt.Errorf("%s sets %s to a plain value, which overrides the secret: "+
		"delete the line, or move it with `keygrant import --secret %[2]s`", s.EnvFile, s.Name)
}

// line returns the line that sets the secret's variable in its env file under root, or the zero Entry.
func (s Secret) line(root string) dotenv.Entry {
	text, _ := dotenv.ReadFile(filepath.Join(root, s.EnvFile)) // a command reports a file that cannot be read
	return dotenv.Effective(dotenv.Parse(text))[s.Name]
}

// WithReference returns s changed so that storing it also writes its reference to its env file. The served file then
// has the value too. If the env file does not exist, commands get only the variable.
func (a *Admin) WithReference(ctx context.Context, s Secret) Secret {
	if !s.Unlisted || !disk.IsFile(filepath.Join(s.Project.Root, s.EnvFile)) {
		return s
	}
	s.Unlisted = false
	s.writeReference = func() error {
		files, err := a.ReadFiles(s.Project.Root, []string{s.EnvFile})
		if err == nil {
			level, _ := confine.DetectForCommands(ctx, a.gate.Home) // without confinement, write the line for a file that is not served
			files.Examine(ctx, level != "")
			err = files[0].AddReference(s.Name)
		}
		if err != nil {
			return fmt.Errorf("%s is stored, but you must add the line #%[1]s=keygrant://%s/%[1]s to %[2]s: %w", s.Name, s.EnvFile, err)
		}
		return nil
	}
	return s
}
