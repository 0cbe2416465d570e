package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/command/pin"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/layers"
	"keygrant/secrets"
	"keygrant/secrets/varname"
)

// MaxSecrets is the most that one command can have.
const MaxSecrets = 1000

// A Binding gives a secret to a command as the variable Var.
type Binding struct {
	Var   string
	Entry secrets.Entry
	// Production is set if the secret says so, or the file that refers to it does.
	Production bool
	// ViaProduction is set if that file does.
	ViaProduction bool
}

var (
	// ErrNoSecrets means that a request names no secret, and that none could be worked out.
	ErrNoSecrets = errors.New("no secret is named, and neither the command, the environment nor an env file mentions a stored one")
	// ErrNothingToRelease means that the command would get what it needs without keygrant.
	ErrNothingToRelease = errors.New("the command needs no stored secret: its env files refer to none that is not set already")
)

// A chooser works out a request's secrets.
type chooser struct {
	*Plan
	environ map[string]string
	outer   given
	layers  *layers.Layers
	places  map[string]Place

	missing *MissingError
	unsure  *layers.UnsureError
}

// choose sets the plan's Bindings, sorted by variable.
func (p *Plan) choose(ctx context.Context) error {
	r := p.Request
	c := &chooser{Plan: p, environ: Variables(r.Env), places: map[string]Place{}}
	if !r.Server {
		c.outer = parseGiven(c.environ[givenVariable])
	}
	named, err := parseNames(r.Names)
	if err == nil && r.Remote != nil {
		named, err = r.remoteNames(named)
	}
	if err != nil {
		return err
	}
	if err := c.readLayers(ctx); err != nil {
		return err
	}
	implied := c.implied()
	if c.wantsImplied() {
		if err := c.layers.CheckGone(); err != nil {
			return err
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(named)) {
		err = cmp.Or(err, c.gather(c.bindNamed(variable, named[variable])))
	}
	for _, variable := range implied {
		if _, isNamed := named[variable]; !isNamed {
			err = cmp.Or(err, c.gather(c.bindImplied(variable)))
		}
	}
	slices.SortFunc(p.Bindings, func(a, b Binding) int { return strings.Compare(a.Var, b.Var) })
	c.dropOuter(named)
	switch {
	case err != nil:
		return err
	case c.unsure != nil:
		return c.unsure
	case c.missing != nil:
		return c.missing
	case len(p.Bindings) > MaxSecrets:
		return errTooMany
	case len(p.Bindings) > 0 || r.StoreAs != nil:
		return nil
	case len(named)+len(implied)+len(p.Place.Stored()) > 0 || c.outer.secrets != nil:
		return ErrNothingToRelease
	}
	return ErrNoSecrets
}

var errTooMany = fmt.Errorf("a command can have at most %d secrets", MaxSecrets)

// parseNames maps each variable in names to the address of its secret, or to "" for a bare NAME.
func parseNames(names []string) (map[string]string, error) {
	if len(names) > MaxSecrets {
		return nil, errTooMany
	}
	named := map[string]string{}
	for _, item := range names {
		variable, address, renamed := strings.Cut(strings.TrimSpace(item), "=")
		if !renamed && variable != varname.Base(variable) {
			variable, address = varname.Base(variable), variable
		}
		err := varname.Check(variable)
		if err == nil && renamed {
			err = varname.Check(varname.Base(address))
		}
		if err != nil {
			return nil, err
		}
		if earlier, twice := named[variable]; twice && earlier != address {
			return nil, fmt.Errorf("the variable %s is given two different secrets", variable)
		}
		named[variable] = address
	}
	return named, nil
}

// readLayers reads the command once without its secrets, to learn which files it loads. A wrapped server has none.
func (c *chooser) readLayers(ctx context.Context) error {
	r := c.Request
	if r.Wrap != "" {
		c.layers = &layers.Layers{}
		return nil
	}
	basis, err := pin.Follow(ctx, r.pinned(c.environ))
	if err != nil {
		return err
	}
	c.layers, err = layers.Read(layers.Query{
		Dir: c.Dir, Environ: c.environ, Command: basis, Choice: r.Choice, Piped: r.Piped, Outer: c.outer.env, Stored: c.Place.Stored(),
		Identify: func(reference layers.Reference) string {
			entry, err := c.follow(reference)
			if err != nil {
				return reference.File + reference.Address
			}
			return entry.Identity()
		},
	})
	c.Place.Env = c.layers.Env
	return err
}

func (c *chooser) follow(reference layers.Reference) (secrets.Entry, error) {
	dir := filepath.Dir(reference.File)
	if _, known := c.places[dir]; !known {
		c.places[dir] = At(c.Catalog, dir)
	}
	place := c.places[dir]
	if !place.Project.IsMarked() {
		place = c.Place // a copy of a file, kept outside its project
	}
	return place.Follow(reference.File, reference.Address)
}

// wantsImplied reports whether the request wants more than the secrets that it names.
func (c *chooser) wantsImplied() bool {
	r := c.Request
	if r.Remote != nil {
		return false
	}
	return len(r.Names) == 0 || r.All || r.Choice.Files != nil || r.Wrap != ""
}

// implied returns the variables that the request wants without naming them.
func (c *chooser) implied() (variables []string) {
	r := c.Request
	if !c.wantsImplied() {
		return nil
	}
	variables = c.layers.Variables()
	for variable, value := range c.environ {
		if _, refers := dotenv.ParseReference(value); refers {
			variables = append(variables, variable)
		}
	}
	for _, word := range strings.FieldsFunc(c.Text, func(r rune) bool { return !varname.IsPart(r) }) {
		if c.wantsShared(word) {
			variables = append(variables, word)
		}
	}
	if r.All {
		variables = append(variables, c.Catalog.Names()...)
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// wantsShared reports whether a shared secret of this name is wanted, because all are or the command mentions it.
func (c *chooser) wantsShared(name string) bool {
	r := c.Request
	_, stored := c.Catalog.Entry(name)
	return stored && (r.All || len(r.Names) == 0 && r.Wrap == "" &&
		slices.Contains(strings.FieldsFunc(c.Text, func(r rune) bool { return !varname.IsPart(r) }), name))
}

func (c *chooser) bindNamed(variable, address string) error {
	if _, isSet := c.environ[variable]; isSet && address == "" && c.outer.secrets[variable] != "" && c.takesOuterAtItsWord() {
		return nil
	}
	if address == "" {
		_, isShared := c.Catalog.Entry(variable)
		if bound, err := c.bindReference(variable, !isShared, true); bound || err != nil {
			return err
		}
	}
	entry, err := c.Place.Find(cmp.Or(address, variable))
	// VAR=word reads as an assignment, so a word that is not written like a name is taken for a value.
	if missing, ok := errors.AsType[*MissingError](err); ok && missing.Hint == "" && varname.Base(address) != strings.ToUpper(varname.Base(address)) {
		return fmt.Errorf("after %s=, %w", variable, ErrValueAsName)
	}
	if err == nil {
		c.bind(Binding{Var: variable, Entry: entry})
	}
	return err
}

func (c *chooser) bindImplied(variable string) error {
	bound, err := c.bindReference(variable, false, c.wantsShared(variable))
	if entry, _ := c.Catalog.Entry(variable); !bound && err == nil && c.wantsShared(variable) {
		c.bind(Binding{Var: variable, Entry: entry})
	}
	return err
}

// bindReference binds a variable as the environment or the env files say, and reports whether they say anything.
// As with any loader, a value that the caller has set wins over the files, unless insist is set.
func (c *chooser) bindReference(variable string, required, insist bool) (bool, error) {
	inherited, isSet := c.environ[variable]
	if reference, refers := dotenv.ParseReference(inherited); refers {
		entry, isShared := c.Catalog.Entry(reference.Address)
		err := varname.Check(variable)
		if err == nil && !isShared {
			entry, err = c.Place.Find(reference.Address)
		}
		return true, c.bindFound(Binding{Var: variable, Entry: entry}, err)
	}
	isOuter := isSet && c.outer.secrets[variable] != ""
	reference, err := c.layers.Find(variable, required)
	if _, unsure := errors.AsType[*layers.UnsureError](err); unsure && isOuter {
		return true, nil
	}
	if isSet && !isOuter && !insist && (reference == nil || !reference.Overrides) {
		return false, nil
	}
	if err != nil || reference == nil {
		return false, err
	}
	if isOuter && c.takesOuterAtItsWord() {
		return true, nil
	}
	entry, err := c.follow(*reference)
	env, _ := varname.Layer(filepath.ToSlash(reference.File))
	binding := Binding{Var: variable, Entry: entry, ViaProduction: varname.IsProduction(env)}
	return true, c.bindFound(binding, cmp.Or(varname.Check(variable), err))
}

func (c *chooser) bindFound(b Binding, err error) error {
	if _, missing := errors.AsType[*MissingError](err); err != nil && !missing {
		return fmt.Errorf("a %s reference cannot be used: %w", dotenv.Scheme, err)
	} else if err == nil {
		c.bind(b)
	}
	return err
}

// bind leaves out a secret that the keygrant command around this one has given already.
func (c *chooser) bind(b Binding) {
	b.Production = b.ViaProduction || b.Entry.IsProduction()
	if _, isSet := c.environ[b.Var]; isSet && c.outer.secrets[b.Var] == tagOf(b.Entry) && c.Request.Raw == nil {
		c.inherited = append(c.inherited, b)
	} else {
		c.Bindings = append(c.Bindings, b)
	}
}

// gather collects what is missing or unsure, so that one message names it all. It returns any other error.
func (c *chooser) gather(err error) error {
	missing, isMissing := errors.AsType[*MissingError](err)
	unsure, isUnsure := errors.AsType[*layers.UnsureError](err)
	switch {
	case isMissing && c.missing == nil:
		c.missing = missing
	case isMissing && !slices.Contains(c.missing.Addresses, missing.Addresses[0]):
		c.missing.Addresses = append(c.missing.Addresses, missing.Addresses...)
	case isUnsure && c.unsure == nil:
		c.unsure = unsure
	case isUnsure:
		c.unsure.Variables = append(c.unsure.Variables, unsure.Variables...)
	case !isMissing:
		return err
	}
	return nil
}
