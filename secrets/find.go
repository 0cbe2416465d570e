package secrets

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"keygrant/secrets/varname"
)

// SharedPrefix before a name selects the shared secret, even in a project that has a secret of that name.
const SharedPrefix = "shared:"

// ErrNotFound means that no secret has the address. It does not quote the address, which may be a value.
var ErrNotFound = errors.New("no such secret is stored")

// A Lookup says from where an address is looked up.
type Lookup struct {
	// Project is the project's ID, or "" outside any.
	Project string
	// Dir is the directory, from the project's root and with slashes.
	Dir string
	// Env is the environment, if one was chosen.
	Env string
	// OwnOnly leaves out other projects' secrets, unless the address names the project.
	OwnOnly bool
}

// Address returns the secret's full address: PROJECT:FILE/NAME, or NAME if it is shared.
func (e Entry) Address() string {
	if e.IsShared() {
		return e.Name
	}
	return e.ProjectName + ":" + e.Owner.File + "/" + e.Name
}

// Find returns the secret at the address [PROJECT:][FILE/]NAME. It prefers this project's secret, then the shared one,
// then another project's. If several match equally well, it returns an *AmbiguousError.
func (c *Catalog) Find(address string, from Lookup) (Entry, error) {
	name := varname.Base(address)
	where := strings.TrimSuffix(address, name)
	shared, isShared := c.doc.Secrets[name]
	if isShared && where == SharedPrefix {
		return shared, nil
	}
	var own, others []Entry
	for _, e := range c.Named(name) {
		if e.IsShared() {
			continue
		}
		byFile := where == e.Owner.File+"/" || address == e.Address()
		isInEnv := from.Env == "" || e.Env() == "" || e.Env() == from.Env
		byName := isInEnv && (where == "" || where == e.ProjectName+":")
		switch {
		case !byFile && !byName:
		case e.Owner.Project == from.Project:
			own = append(own, e)
		case strings.Contains(where, ":") || where == "" && !from.OwnOnly:
			others = append(others, e)
		}
	}
	found := nearest(own, from.Dir)
	if len(found) == 0 && isShared && where == "" {
		return shared, nil
	} else if len(found) == 0 {
		found = others
	}
	if len(found) == 0 {
		return Entry{}, ErrNotFound
	}
	// An environment's own file wins over one that all environments read.
	forAll := func(e Entry) bool { return e.Env() == "" && e.Owner.Project == found[0].Owner.Project }
	exact := slices.DeleteFunc(slices.Clone(found), forAll)
	if from.Env != "" && len(exact) > 0 && exact[0].Owner.Project == found[0].Owner.Project {
		found = exact
	}
	if len(found) > 1 {
		return Entry{}, &AmbiguousError{found, from.Project}
	}
	return found[0], nil
}

// nearest returns the entries of the closest package at or above dir, or all if none is.
func nearest(entries []Entry, dir string) []Entry {
	for dir = path.Clean(dir); ; dir = path.Dir(dir) {
		here := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return path.Dir(e.Owner.File) != dir })
		if len(here) > 0 {
			return here
		}
		if dir == path.Dir(dir) {
			return entries
		}
	}
}

// An AmbiguousError lists the secrets that an address could mean.
type AmbiguousError struct {
	Entries []Entry
	project string
}

func (a *AmbiguousError) Error() string {
	var addresses []string
	for _, e := range a.Entries {
		if e.Owner.Project == a.project {
			addresses = append(addresses, e.Owner.File+"/"+e.Name)
		} else {
			addresses = append(addresses, e.Address())
		}
	}
	slices.Sort(addresses)
	return fmt.Sprintf("%d secrets are named %s: write one of %s", len(addresses), a.Entries[0].Name, strings.Join(addresses, ", "))
}
