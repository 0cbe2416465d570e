package plan

import (
	"errors"
	"path"
	"path/filepath"
	"strings"

	"keygrant/internal/project"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// A Place is a directory and its project. Addresses of secrets are resolved relative to it.
type Place struct {
	Catalog *secrets.Catalog
	Project project.Project
	// Dir is relative to the project's root. Env is the environment, if one is known.
	Dir, Env string
}

// At returns the Place for dir. [Place.RelatedProject] says whether the directory owns the project.
func At(c *secrets.Catalog, dir string) Place {
	if resolved, err := disk.RealDir(dir); err == nil {
		dir = resolved
	}
	p := Place{Catalog: c, Project: withStoredID(c, project.Find(dir))}
	p.Dir, _ = p.Project.Rel(dir)
	return p
}

// Owns reports whether a secret is this project's, or shared.
func (p Place) Owns(e secrets.Entry) bool {
	return e.Owner.Project == "" || e.Owner.Project == p.Project.ID
}

// Address returns the shortest address that always identifies a secret from this place.
func (p Place) Address(e secrets.Entry) string {
	if e.Owner.Project != "" && p.Owns(e) {
		return e.Owner.File + "/" + e.Name
	}
	return e.Address()
}

// Find returns the secret for an address that a person or an agent gave. It may belong to another project.
func (p Place) Find(address string) (secrets.Entry, error) { return p.find(address, false) }

// FindOwn is Find, but gives another project's secret only if the address names that project.
func (p Place) FindOwn(address string) (secrets.Entry, error) { return p.find(address, true) }

func (p Place) find(address string, ownOnly bool) (secrets.Entry, error) {
	if err := varname.Check(varname.Base(address)); err != nil {
		return secrets.Entry{}, err
	}
	entry, err := p.Catalog.Find(address, secrets.Lookup{Project: p.Project.ID, Dir: p.Dir, Env: p.Env, OwnOnly: ownOnly})
	if errors.Is(err, secrets.ErrNotFound) {
		err = p.Missing(address)
	}
	return entry, err
}

// Follow returns the secret for a reference in one of the project's files. It returns another project's secret only if the
// reference names that project. A bare NAME means the shared secret if there is one, and otherwise the project's own.
func (p Place) Follow(file, address string) (secrets.Entry, error) {
	if entry, stored := p.Catalog.Entry(address); stored && entry.Owner.Project == "" {
		return entry, nil
	}
	if !strings.Contains(address, ":") && strings.Contains(address, "/") {
		entry, stored := p.Catalog.Entry(varname.Owner{Project: p.Project.ID, File: path.Dir(address)}.ID(path.Base(address)))
		if !stored || p.Project.ID == "" {
			return secrets.Entry{}, p.Missing(address)
		}
		return entry, nil
	}
	p.Env = envOfFile(file)
	entry, err := p.FindOwn(address)
	if address == entry.Name && entry.Env() != "" && entry.Env() != p.Env {
		return secrets.Entry{}, p.Missing(address)
	}
	return entry, err
}

// envOfFile returns the environment that an env file's name says, or "".
func envOfFile(file string) string {
	env, _ := varname.Layer(filepath.ToSlash(file))
	return env
}

// Stored returns the names of the project's secrets, by the path of their env file. A name maps to true if it has a line there.
func (p Place) Stored() map[string]map[string]bool {
	stored := map[string]map[string]bool{}
	if p.Project.ID == "" {
		return stored
	}
	for entry := range p.Catalog.All() {
		if entry.Owner.Project != p.Project.ID {
			continue
		}
		file := filepath.Join(p.Project.Root, path.Clean("/"+entry.Owner.File))
		if stored[file] == nil {
			stored[file] = map[string]bool{}
		}
		stored[file][entry.Name] = !entry.Unlisted
	}
	return stored
}

// A MissingError lists secrets that are not stored.
type MissingError struct {
	// Addresses are in the form that `keygrant set` accepts.
	Addresses []string
	// Hint suggests a stored name that is close. It may be empty.
	Hint string
}

func (e *MissingError) Error() string {
	if len(e.Addresses) > 1 {
		return "these secrets are not stored: " + strings.Join(e.Addresses, ", ")
	}
	return "no secret named " + e.Addresses[0] + " is stored" + e.Hint
}

// ErrValueAsName means that a secret's name looks like a value. It does not quote it, so that no message or log contains it.
var ErrValueAsName = errors.New("no secret has that name, and it looks like a value: " +
	"give a name from `keygrant list`, or store the value with `keygrant set NAME`")

// Missing returns the error for an address that matches no secret, with a hint if there is one.
func (p Place) Missing(address string) error {
	if keyshape.Scrambled(address) && !project.HoldsSecrets(path.Dir(address)) || keyshape.Find(address) != nil {
		return ErrValueAsName
	}
	e := &MissingError{Addresses: []string{address}}
	if hint := p.AttachHint(); hint != "" {
		e.Hint = " here (" + hint + ")"
		return e
	}
	if address != varname.Base(address) {
		return e
	}
	var names []string
	for _, entry := range p.Catalog.Entries() {
		switch {
		case p.Owns(entry) && entry.Name == address && p.Env != "":
			e.Hint = " for " + p.Env
			e.Addresses[0] = path.Join(path.Dir(entry.Owner.File), ".env."+p.Env, address)
			return e
		case p.Owns(entry) && entry.Name != address:
			names = append(names, entry.Name)
		case entry.Name == address && !p.Owns(entry):
			e.Hint = " here (another project has " + entry.Address() + ")"
		}
	}
	if e.Hint == "" {
		e.Hint = varname.Suggest(address, names)
	}
	return e
}

// A directory owns a project if its marker file has the project's ID, and it is the directory that stored the secrets. A
// directory that only partly matches needs an approval:
//
//	                    has the marker        has no marker, but the same path or origin
//	the same directory  owns it               may be attached
//	another directory   a copy; may be split  may be split
//
// Splitting creates a new project with copies of the secrets, so that a directory can never change another one's secrets.
