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

	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/usual"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/project/layers"
	"keygrant/secrets"
	"keygrant/secrets/external"
	"keygrant/secrets/varname"
)

// MaxSecrets is the largest number of secrets that one command can have.
const MaxSecrets = 1000

// A Binding gives a secret to a command as the variable Var.
type Binding struct {
	Var   string
	Entry secrets.Entry
	// FileOnly is set if the value goes only into a served file, and the variable is not set.
	FileOnly bool
	// Production is set if the secret has the production mark, or if ViaProduction is set.
	Production bool
	// ViaProduction is set if the reference to the secret is in a production env file.
	ViaProduction bool
}

var (
	// ErrNoSecrets means that a request names no secret, and keygrant found none for it.
	ErrNoSecrets = errors.New("no secret is named, and no stored secret is mentioned in the command, the environment or an env file")
	// ErrNothingToRelease means that the command would get what it needs without keygrant.
	ErrNothingToRelease = errors.New("the command needs no stored secret: every secret that its env files refer to is already set")
)

// GetsNothing reports whether err means that a request would get no secret.
func GetsNothing(err error) bool {
	return errors.Is(err, ErrNoSecrets) || errors.Is(err, ErrNothingToRelease)
}

// A query says which secrets a request wants.
type query struct {
	names, raw     []string
	all, mayBeNone bool
	// isShell is set for a person's shell. inShell is set for that shell and for a command run in it. Neither gets served files.
	isShell, inShell bool
	choice           layers.Choice
	piped            map[string]string
}

// wantsFiles reports whether the request asks for all the secrets that its env files refer to.
func (q query) wantsFiles() bool { return len(q.names) == 0 || q.all || q.choice.Files != nil }

// A chooser selects a plan's secrets.
type chooser struct {
	*Plan
	outer  outerCommand
	layers *layers.Layers
	places map[string]Place
	// candidates caches the results of canServe, by path.
	candidates map[string]candidate
	// referring holds the files whose references set a variable.
	referring map[string]bool
	// mentioned are the command's words. It is nil unless a word may select the shared secret of that name.
	mentioned []string
	// inherited are the bindings that an outer command already has.
	inherited []Binding
	// withheld are the variables of the production secrets that a shell does not get.
	withheld []string

	missing   *MissingError
	ambiguous *layers.AmbiguousError
}

// newChooser returns a chooser with no env files and no outer command.
func (p *Plan) newChooser() *chooser {
	return &chooser{
		Plan: p, layers: &layers.Layers{}, places: map[string]Place{},
		candidates: map[string]candidate{}, referring: map[string]bool{},
	}
}

// choose binds the secrets that a command names. If query.wantsFiles, it also binds those that its env files refer to.
func (c *chooser) choose(ctx context.Context, named map[string]string) error {
	q := c.query
	err := c.readLayers(ctx)
	if err != nil {
		return err
	}
	if len(q.names) == 0 && !q.isShell {
		c.mentioned = strings.FieldsFunc(c.Text, func(r rune) bool { return !varname.IsPart(r) })
		c.mentioned = append(c.mentioned, c.ghLoginVariables()...)
	}
	var implied []string
	if q.wantsFiles() {
		implied = c.implied()
		if err := c.layers.CheckDeleted(); err != nil {
			return err
		}
	}
	err = cmp.Or(c.checkOuterFiles(), c.bindAll(named, implied))
	c.listUnserved(ctx)
	c.listDropped()
	c.addPlainValues()
	c.describeEnvironment()
	if q.isShell {
		err = c.finishShell(err)
	}
	c.dropOuter(named)
	return err
}

// bindAll sets the plan's Bindings, sorted by variable, and the fields that depend on them.
func (c *chooser) bindAll(named map[string]string, implied []string) (err error) {
	for _, variable := range slices.Sorted(maps.Keys(named)) {
		err = cmp.Or(err, c.collectError(c.bindNamed(variable, named[variable])))
	}
	for _, variable := range implied {
		if _, isNamed := named[variable]; !isNamed {
			err = cmp.Or(err, c.collectError(c.bindImplied(variable)))
		}
	}
	err = cmp.Or(err, c.bindServed(c.query.wantsFiles()))
	c.rebindServed()
	slices.SortStableFunc(c.Bindings, func(a, b Binding) int { return strings.Compare(a.Var, b.Var) })
	switch {
	case err != nil:
		return err
	case c.ambiguous != nil:
		c.ambiguous.Choices = c.layers.Choices(c.ambiguous.Variables)
		return c.ambiguous
	case c.missing != nil:
		return c.missing
	case len(c.Bindings) > MaxSecrets:
		return errTooMany
	case len(c.Bindings) > 0 || c.query.mayBeNone:
		c.listEntries()
		return cmp.Or(c.findManagers(), c.chooseRaw())
	case len(named)+len(implied)+len(c.Place.Stored()) > 0 || c.outer.secrets != nil:
		return ErrNothingToRelease
	}
	return ErrNoSecrets
}

func (p *Plan) listEntries() {
	isListed := map[string]bool{}
	p.duplicateNames = map[string]bool{}
	for _, binding := range p.Bindings {
		if entry := binding.Entry; !isListed[entry.ID()] {
			_, isTaken := p.duplicateNames[entry.Name]
			isListed[entry.ID()], p.duplicateNames[entry.Name] = true, isTaken
			p.Entries, p.Hosts = append(p.Entries, entry), append(p.Hosts, entry.Hosts...)
		}
	}
	p.Hosts = slices.Compact(slices.Sorted(slices.Values(p.Hosts)))
}

// chooseRaw sets Raw to the bound secrets whose raw value the request asks for. It fails if one does not allow that.
func (p *Plan) chooseRaw() error {
	for _, wanted := range p.query.raw {
		meant := slices.DeleteFunc(slices.Clone(p.Bindings), func(b Binding) bool {
			return !slices.Contains([]string{b.Var, b.Entry.Name, b.Entry.Address()}, wanted)
		})
		if len(meant) == 0 {
			return fmt.Errorf("cannot give the raw value of %.100q: it is not one of the command's secrets", wanted)
		}
		for _, b := range meant {
			if b.Entry.Hosts != nil && !b.Entry.AllowRaw {
				const text = "%s is bound to %s, and gives only a placeholder. To allow its raw value, the user must run " +
					"`keygrant set %[1]s --keep --allow-raw`"
				return fmt.Errorf(text, p.NameOf(b.Entry), strings.Join(b.Entry.Hosts, ", "))
			}
			if p.IsBound(b.Entry) {
				p.Raw = append(p.Raw, p.NameOf(b.Entry))
			}
		}
	}
	slices.Sort(p.Raw)
	return nil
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

// readLayers reads the env files that the command loads.
func (c *chooser) readLayers(ctx context.Context) (err error) {
	c.layers, err = layers.Read(layers.Query{
		Dir: c.Dir, Environ: c.Environ, Command: &c.Analysis.Result, Choice: c.query.choice, Piped: c.query.piped,
		Text: c.Text, Default: c.defaultEnv(), Outer: c.outer.env, Stored: c.Place.Stored(), InShell: c.query.inShell,
		CanServe: func(path string) error { return c.canServe(ctx, path) },
		Identify: func(reference layers.SecretSource) string {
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

func (c *chooser) follow(reference layers.SecretSource) (secrets.Entry, error) {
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

// implied returns the variables that the request wants without naming them.
func (c *chooser) implied() (variables []string) {
	variables = c.layers.Variables()
	for variable, value := range c.Environ {
		if _, refers := dotenv.ParseReference(value); refers {
			variables = append(variables, variable)
		}
	}
	for _, word := range c.mentioned {
		if c.wantsShared(word) {
			variables = append(variables, word)
		}
	}
	if c.query.all {
		variables = append(variables, c.Catalog.Names()...)
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

// ghLoginVariables returns gh's token variables whose secrets come from a command, if the command runs gh.
func (c *chooser) ghLoginVariables() []string {
	if !slices.ContainsFunc(c.Analysis.Calls, func(call shell.Call) bool { return call.Name() == "gh" }) {
		return nil
	}
	return slices.DeleteFunc([]string{usual.GHVariable, usual.GHEnterpriseVariable}, func(name string) bool {
		entry, _ := c.Catalog.Entry(name)
		return !external.IsCommand(entry.From)
	})
}

// wantsShared reports whether a shared secret has this name, and the command mentions it or asks for all.
func (c *chooser) wantsShared(name string) bool {
	_, stored := c.Catalog.Entry(name)
	return stored && (c.query.all || slices.Contains(c.mentioned, name))
}

func (c *chooser) bindNamed(variable, address string) error {
	if address == "" && c.isFromOuter(variable) && c.trustsOuter() {
		return nil
	}
	if address == "" {
		_, isShared := c.Catalog.Entry(variable)
		if bound, err := c.bindReference(variable, !isShared, true); bound || err != nil {
			return err
		}
	}
	place := c.Place
	if c.layers.IsDefault { // the name may exist in only one environment, which need not be the default
		place.Env = ""
	}
	entry, err := place.Find(cmp.Or(address, variable))
	// VAR=word looks like an assignment. If word does not look like a name, it may be a value, and must not be quoted.
	name := varname.Base(address)
	if missing, ok := errors.AsType[*MissingError](err); ok && missing.Hint == "" && name != strings.ToUpper(name) {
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

// bindReference binds a variable to the reference in the environment or the env files, and reports whether it found one.
// As in a loader, a value that the caller has set wins over the files, unless insist is set.
func (c *chooser) bindReference(variable string, required, insist bool) (bool, error) {
	inherited, isSet := c.Environ[variable]
	if reference, refers := dotenv.ParseReference(inherited); refers {
		entry, isShared := c.Catalog.Entry(reference.Address)
		err := varname.Check(variable)
		if err == nil && !isShared {
			entry, err = c.Place.Find(reference.Address)
		}
		return true, c.bindFound(Binding{Var: variable, Entry: entry}, err)
	}
	isOuter := c.isFromOuter(variable)
	reference, err := c.layers.Find(variable, insist, required)
	if errors.Is(err, layers.ErrLeftToFiles) {
		return !insist, nil
	}
	if _, ambiguous := errors.AsType[*layers.AmbiguousError](err); ambiguous && isOuter && c.mayKeepOuter() {
		return true, nil
	}
	filesWin := insist || reference != nil && reference.Overrides
	if isSet && !isOuter && !filesWin {
		return false, nil
	}
	if err != nil || reference == nil {
		return false, err
	}
	if isOuter && c.trustsOuter() {
		return true, nil
	}
	c.referring[reference.File] = true
	entry, err := c.follow(*reference)
	binding := Binding{Var: variable, Entry: entry, ViaProduction: varname.IsProduction(envOfFile(reference.File))}
	return true, c.bindFound(binding, cmp.Or(varname.Check(variable), err))
}

func (c *chooser) bindFound(b Binding, err error) error {
	if err == nil {
		c.bind(b)
	} else if _, missing := errors.AsType[*MissingError](err); !missing {
		return fmt.Errorf("a %s reference cannot be used: %w", dotenv.Scheme, err)
	}
	return err
}

// bind adds a binding, unless an outer keygrant command already gave that secret, or a shell may not have it.
func (c *chooser) bind(b Binding) {
	b.Production = b.ViaProduction || b.Entry.IsProduction()
	_, isSet := c.Environ[b.Var]
	isGiven := (isSet || b.FileOnly) && c.outer.secrets[b.key()] == versionTag(b.Entry)
	switch {
	case c.query.isShell && b.Production && !c.asksForProduction():
		c.withheld = append(c.withheld, b.Var)
	case isGiven && c.query.raw == nil:
		c.inherited = append(c.inherited, b)
	default:
		c.Bindings = append(c.Bindings, b)
	}
}

// collectError keeps MissingErrors and UnsureErrors, so that one message can list them all. It returns any other error.
func (c *chooser) collectError(err error) error {
	missing, isMissing := errors.AsType[*MissingError](err)
	ambiguous, isAmbiguous := errors.AsType[*layers.AmbiguousError](err)
	switch {
	case isMissing && c.missing == nil:
		c.missing = missing
	case isMissing && !slices.Contains(c.missing.Addresses, missing.Addresses[0]):
		c.missing.Addresses = append(c.missing.Addresses, missing.Addresses...)
	case isAmbiguous && c.ambiguous == nil:
		c.ambiguous = ambiguous
	case isAmbiguous:
		c.ambiguous.Variables = append(c.ambiguous.Variables, ambiguous.Variables...)
	case !isMissing:
		return err
	}
	return nil
}
