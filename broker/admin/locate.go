package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"keygrant/broker/internal/plan"
	"keygrant/internal/approval"
	"keygrant/internal/lazy"
	"keygrant/internal/project"
	"keygrant/internal/project/dotenv"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A Where has the options for looking up an address.
type Where struct {
	Dir string
	// InProject puts a new secret in Dir's project, and Env puts it in that environment. PreferProject is like
	// InProject, but only if Dir is in a repository or in a project that has secrets.
	InProject, PreferProject bool
	Env                      string
	// WithRemoved also finds a removed secret that has an earlier value.
	WithRemoved bool
	// MustExist is set if the address cannot mean a new secret.
	MustExist bool
}

func (a *Admin) placeAt(dir string) (plan.Place, error) {
	c, err := a.store.Catalog()
	if err != nil {
		return plan.Place{}, err
	}
	return plan.At(c, cmp.Or(dir, ".")), nil
}

// Locate returns the secret at an address, stored or new, with no value. A bare name means this project's secret if
// there is one, and never another project's. In a copy of a project, it first offers to make the copy a separate
// project.
func (a *Admin) Locate(ctx context.Context, address string, where Where) (Secret, error) {
	place, err := a.attachIfAddressed(ctx, where, approval.Caller{}, address)
	if err != nil {
		return Secret{}, err
	}
	s, err := locate(place, address, where)
	if err != nil {
		return s, err
	}
	if entry, isStored := place.Catalog.Entry(s.id()); isStored {
		s.sharedWith = productionSharing(place, entry)
	} else if s.Project != nil && where.Env != "" {
		place.Env = where.Env
		if address, _ := referredTo(place, s.Name); address != "" {
			s.inherits, _ = place.FindOwn(address) // if it is missing, there is nothing to inherit
		} else {
			s.inherits, _ = place.FindOwn(s.Name)
		}
	}
	return a.withScan(place, s), nil
}

func (w Where) needsProject() bool { return w.InProject || w.Env != "" }

// accepts reports whether a stored secret matches w. prefix is the part of the address before the name.
func (w Where) accepts(entry secrets.Entry, prefix string) bool {
	if entry.IsShared() {
		return !w.needsProject()
	}
	return prefix != "" || w.Env == "" || entry.Env() == w.Env
}

func locate(place plan.Place, address string, where Where) (Secret, error) {
	if err := checkEnvName(where.Env); err != nil {
		return Secret{}, err
	}
	place.Env = where.Env
	if where.WithRemoved {
		place.Catalog = place.Catalog.WithRemoved()
	}
	name := varname.Base(address)
	prefix := strings.TrimSuffix(address, name)
	if err := varname.Check(name); err != nil || prefix == secrets.SharedPrefix {
		return Secret{Name: name}, err
	}
	entry, err := place.FindOwn(address)
	_, isMissing := errors.AsType[*plan.MissingError](err)
	mayBeNew := (isMissing || errors.Is(err, plan.ErrValueAsName)) && !strings.Contains(prefix, ":")
	goesInProject := where.needsProject() || where.PreferProject && place.Project.IsMarked()
	switch {
	case err != nil && !mayBeNew:
		return Secret{}, err
	case err == nil && where.accepts(entry, prefix):
		return secretOf(place, entry, address), nil
	case prefix == "" && !goesInProject:
		return Secret{Name: name}, nil
	}
	file := path.Clean(prefix)
	if prefix == "" {
		file = path.Join(packageOf(place, entry), strings.TrimSuffix(".env."+where.Env, "."))
	}
	if !filepath.IsLocal(file) || !project.HoldsSecrets(file) {
		return Secret{}, errors.New("what comes before the name must be an env file's path from the project's root, " +
			"as in web/.env.production/NAME")
	}
	if place.Project.Root == userHome() {
		return Secret{}, errors.New("this is your home directory, and not a project")
	}
	isUnlisted := !hasReference(place.Project, file, name)
	return Secret{Name: name, Project: &place.Project, EnvFile: file, Unlisted: isUnlisted, users: lazyUsers(place.Project.Root)}, nil
}

// userHome returns the user's home directory, or "" if it is not known.
func userHome() string {
	dir, _ := os.UserHomeDir()
	return dir
}

var isEnvName = lazy.Regexp(`^[\w.-]{0,40}$`)

func checkEnvName(env string) error {
	if !isEnvName().MatchString(env) || envOf(".env."+env) != env || !project.IsEnvFile(".env."+env) {
		return errors.New("that cannot be an environment's name: use one such as production or staging")
	}
	return nil
}

// packageOf returns the directory for a new secret: that of the project's secret of the same name, or else the nearest
// directory with an env file, or else the root.
func packageOf(place plan.Place, sameName secrets.Entry) string {
	if !sameName.IsShared() {
		return path.Dir(sameName.Owner.File)
	}
	for dir := place.Dir; dir != "."; dir = path.Dir(dir) {
		if filesIn(filepath.Join(place.Project.Root, dir), project.IsEnvFile) != nil {
			return dir
		}
	}
	return "."
}

// hasReference reports whether a project's env file has a reference for the variable.
func hasReference(p project.Project, file, name string) bool {
	text, err := dotenv.ReadFile(filepath.Join(p.Root, file))
	if err != nil {
		text, _ = dotenv.ReadFile(filepath.Join(p.Main, file))
	}
	return textHasReference(text, name)
}

func textHasReference(text, name string) bool {
	_, ok := dotenv.Effective(dotenv.Parse(text))[name].Reference()
	return ok
}

func secretOf(place plan.Place, entry secrets.Entry, address string) Secret {
	s := Secret{Name: entry.Name, EnvFile: entry.Owner.File}
	// In a copy of a project, an address with the project's name means the original's secret.
	isOriginals := !entry.IsShared() && strings.Contains(address, ":") && place.RelatedProject() != nil
	if !place.Owns(entry) || isOriginals {
		s.Project = &project.Project{ID: entry.Owner.Project}
	} else if !entry.IsShared() {
		s.Project, s.users = &place.Project, lazyUsers(place.Project.Root)
	}
	return s
}

// locateNew is Locate for an agent, who may add a secret but never replace one.
func (a *Admin) locateNew(address string, where Where) (Secret, error) {
	where.PreferProject = true
	place, err := a.placeAt(where.Dir)
	if err != nil {
		return Secret{}, err
	}
	s, err := locate(place, address, where)
	if err != nil {
		return s, err
	}
	s = a.withScan(place, s)
	entry, err := s.entry(place.Catalog)
	if err == nil && entry.Version() != "" {
		err = errStored(entry.Label())
	}
	return s, err
}

func errStored(label string) error {
	return fmt.Errorf("%s is already stored, and only the user can replace it: use it with run_with_secrets", label)
}
