// Package plan works out everything about a command that a person will be shown:
// its secrets, its directory, and the programs and scripts that it resolves to.
package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/internal/approval"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/deliver/shipping"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/external"
	"keygrant/secrets/varname"
)

// A Request asks to run one command with secrets.
type Request struct {
	// Args is a program and its arguments. If it is nil, Script is run by the system's shell.
	Args   []string
	Script string
	Dir    string
	// Env is the command's environment, before the secrets are added.
	Env []string

	// Names holds NAME or VAR=NAME, where NAME may be an address. With none, they are
	// worked out from the command, Env and the project's env files.
	Names []string
	All   bool
	// Choice says which env files count, and Piped holds the text of any that is a pipe.
	Choice layers.Choice
	Piped  map[string]string
	// StoreAs is set if the command's output is to become a new secret. It settles which, before anybody is asked.
	StoreAs func(Origin) (Created, error)
	// Raw names host-bound secrets whose value the command wants for itself.
	Raw []string

	// Wrap names the MCP server that the command is, if it is one. With no Names,
	// it gets only the secrets that Env refers to.
	Wrap string
	// Remote is set, in place of Args, if that server is reached over HTTP. It gets the secrets that Remote mentions.
	Remote *origin.Target
	// Confined asks for the strongest confinement there is. Unconfined is an agent's wish to do without, which the prompt warns of.
	Confined, Unconfined bool

	// The broker sets these. Server is set if it serves an agent, and OwnEnv is its own environment.
	Server      bool
	OwnEnv      []string
	Confinement confine.Level
	// PassRoot is the project that the command is kept to, if it runs under a pass.
	PassRoot string

	NoRedact bool
	Launcher run.Launcher
	// OnRead, if set, is told what the command rests on before anybody is asked.
	OnRead func(Reading)
	Caller approval.Caller
}

// A Reading is the state that a command's secrets, programs and scripts were in when it was asked for.
type Reading struct {
	// Complete is unset if the command may run something that Unchanged does not cover.
	Complete  bool
	Unchanged func(context.Context) bool
}

// A Plan is a Request that has been worked out.
type Plan struct {
	Request Request
	Catalog *secrets.Catalog
	// Text is the command as it is shown, and Dir its directory with links resolved.
	Text, Dir string
	Place     Place
	// Bindings are what is to be released, and inherited what an outer command has been given.
	Bindings, inherited []Binding
	// Entries are its secrets, each once, and Names their names, of which no two are alike.
	Entries []secrets.Entry
	Names   []string
	// Raw names the bound secrets that are given unbound.
	Raw []string
	// Managers holds the program that fetches each secret that a password manager keeps.
	Managers map[string]string
	// Env is the environment without the secrets.
	Env     map[string]string
	Command run.Command
	Basis   *pin.Basis
	// Shipping is nil unless the command gets a placeholder.
	Shipping *shipping.Command
	// NoGrantReason says why an Allow cannot be repeated, if it cannot.
	NoGrantReason string
	Pinned        Pinned
	// Creates is what Request.StoreAs returned.
	Creates Created
}

// New returns a plan even with an error, so that the refusal can be logged.
func New(ctx context.Context, c *secrets.Catalog, r Request) (p *Plan, err error) {
	p = &Plan{Request: r, Catalog: c, Text: r.Text(), Dir: r.Dir}
	if err := r.check(); err != nil {
		return p, err
	}
	if r.Dir, err = disk.RealDir(r.Dir); err != nil {
		return p, err
	}
	p.Request, p.Dir, p.Place = r, r.Dir, At(c, r.Dir)
	if err := p.choose(ctx); err != nil {
		return p, err
	}
	for _, binding := range p.Bindings {
		entry := binding.Entry
		if at := slices.Index(p.Names, entry.Name); at < 0 {
			p.Names, p.Entries = append(p.Names, entry.Name), append(p.Entries, entry)
		} else if p.Entries[at].ID() != entry.ID() {
			return p, fmt.Errorf("one command cannot have both %s and %s: rename one", p.Entries[at].Label(), entry.Label())
		}
	}
	if r.Remote != nil {
		return p, p.resolveRemote()
	}
	if err := p.resolve(); err != nil {
		return p, err
	}
	if err := p.chooseRaw(); err != nil {
		return p, err
	}
	p.Pinned.risk, p.Pinned.root = p.risk(), p.Place.Project.Root
	if p.Basis, p.NoGrantReason, err = p.Pinned.read(ctx); err != nil {
		return p, err
	}
	if p.Shipping = p.shipping(); p.Shipping != nil {
		if err := p.Shipping.Check(); err != nil {
			return p, err
		}
	}
	if runtime.GOOS == "windows" {
		p.Command.Uses = p.Basis.Uses
		if err := checkForWindows(r.Script, run.SystemShell(), p.Basis, p.Bindings); err != nil {
			return p, err
		}
	}
	p.Pinned.Hash, p.Pinned.earnsGrant = p.Basis.Pin(), p.NoGrantReason == ""
	if r.StoreAs != nil {
		p.NoGrantReason = "it makes a new secret"
		p.Creates, err = r.StoreAs(p.origin())
	}
	return p, err
}

// Asked returns the secrets that the request may have meant, even if the plan could not be finished.
func (p *Plan) Asked() (entries []secrets.Entry) {
	byID, place := map[string]secrets.Entry{}, At(p.Catalog, p.Dir)
	for _, b := range p.Bindings {
		byID[b.Entry.ID()] = b.Entry
	}
	if len(p.Request.Names) == 0 || p.Request.Choice.Files != nil { // it asks for whatever the env files hold
		for entry := range p.Catalog.All() {
			if entry.Owner.Project != "" && place.Owns(entry) {
				byID[entry.ID()] = entry
			}
		}
	}
	for _, item := range p.Request.Names[:min(len(p.Request.Names), MaxSecrets)] {
		address := strings.TrimSpace(item[strings.IndexByte(item, '=')+1:])
		for _, entry := range p.Catalog.Named(varname.Base(address)) {
			if place.Owns(entry) || address == entry.Address() {
				byID[entry.ID()] = entry
			}
		}
	}
	return slices.Collect(maps.Values(byID))
}

// UsesProduction reports whether the command gets a secret that is for production.
func (p *Plan) UsesProduction() bool {
	return slices.ContainsFunc(p.Bindings, func(b Binding) bool { return b.Production })
}

// Text is the command as it is shown.
func (r Request) Text() string {
	if r.Remote != nil {
		return strings.Join(r.Remote.Lines(), "\n")
	}
	if r.Args != nil {
		return shell.Join(r.Args)
	}
	return r.Script
}

// check refuses what could not be shown whole.
func (r Request) check() error {
	text := r.Text()
	switch n := utf8.RuneCountInString(text); {
	case strings.TrimSpace(text) == "":
		return errors.New("the command is empty")
	case n > approval.MaxSubject:
		return fmt.Errorf("the command has %d characters, and a prompt shows at most %d: put it in a script file and run that", n, approval.MaxSubject)
	case strings.Contains(text, "\x00"):
		return errors.New("the command holds a NUL byte")
	}
	return r.Caller.Check()
}

// resolve works out how the command is started, and so how it is read.
func (p *Plan) resolve() (err error) {
	r := p.Request
	p.Env = Variables(p.Command.Env)
	var given []string
	for _, binding := range p.Bindings {
		delete(p.Env, binding.Var)
		given = append(given, binding.Var)
	}
	if err := p.findManagers(); err != nil {
		return err
	}
	p.Pinned = Pinned{entries: p.Entries, command: r.pinned(p.Env, given...)}
	env := p.Command.Env
	if r.Args != nil {
		p.Command.Args = r.Args
		p.Command.Path, err = run.Find(r.Args[0], p.Dir, p.Env["PATH"])
	} else {
		p.Command = run.SystemShell().Command(r.Script)
	}
	p.Command.Dir, p.Command.Env = p.Dir, env
	if err != nil {
		return err
	}
	return p.Command.Check()
}

// pinned returns the command as it is read, with env and some secret variables.
func (r Request) pinned(env map[string]string, given ...string) pin.Command {
	command := pin.Command{Args: r.Args, Script: r.Script, Dir: r.Dir, Windows: runtime.GOOS == "windows"}
	if r.Args == nil {
		system := run.SystemShell()
		command.Shell = system.Name
		if system.Bins != nil {
			env = maps.Clone(env)
			env["PATH"] = system.SearchPath(env["PATH"])
		}
	}
	command.Env = shell.NewEnv(env, given...)
	return command
}

func (p *Plan) findManagers() error {
	p.Managers = map[string]string{}
	for _, entry := range p.Entries {
		if entry.From == "" {
			continue
		}
		reference, err := external.Parse(entry.From)
		if err == nil {
			p.Managers[entry.ID()], err = reference.Program(Variables(p.Request.OwnEnv)["PATH"])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Variables returns an environment by name.
func Variables(environ []string) map[string]string {
	env := make(map[string]string, len(environ))
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			name = "PATH"
		}
		env[name] = value
	}
	return env
}

// chooseRaw works out which bound secrets the request wants unbound.
func (p *Plan) chooseRaw() error {
	for _, wanted := range p.Request.Raw {
		at := slices.IndexFunc(p.Bindings, func(b Binding) bool { return b.Var == wanted || b.Entry.Name == wanted })
		if at < 0 {
			return fmt.Errorf("the raw value of %.100q is asked for, but that is not one of the command's secrets", wanted)
		}
		entry := p.Bindings[at].Entry
		if entry.Hosts != nil && !entry.AllowRaw {
			return fmt.Errorf("%s is bound to %s, and its raw value is given only once the user has run `keygrant set %[1]s --keep --allow-raw`", entry.Name, strings.Join(entry.Hosts, ", "))
		}
		if entry.Hosts != nil && !slices.Contains(p.Raw, entry.Name) {
			p.Raw = append(p.Raw, entry.Name)
		}
	}
	slices.Sort(p.Raw)
	return nil
}

// IsBound reports whether the command gets a placeholder for a secret.
func (p *Plan) IsBound(entry secrets.Entry) bool {
	return entry.Hosts != nil && !slices.Contains(p.Raw, entry.Name)
}

func (p *Plan) shipping() *shipping.Command {
	c := &shipping.Command{Args: p.Request.Args, Basis: p.Basis, Dir: p.Dir, Root: p.Dir}
	for _, b := range p.Bindings {
		if p.IsBound(b.Entry) {
			c.Placeholders = append(c.Placeholders, shipping.Placeholder{Var: b.Var, Name: b.Entry.Name, AllowRaw: b.Entry.AllowRaw})
		}
	}
	if c.Placeholders == nil {
		return nil
	}
	if p.Place.Project.IsMarked() {
		c.Root = p.Place.Project.Root
	}
	return c
}

// Pinned is the state that a command's secrets, programs and scripts were read in.
type Pinned struct {
	Hash    string
	command pin.Command
	entries []secrets.Entry
	// risk is what Plan.risk returned, and root the project's directory.
	risk, root string
	earnsGrant bool
	// remote is set if there is no command.
	remote bool
}

// Recheck returns an error if a prompt made from that state no longer tells the truth.
func (p Pinned) Recheck(ctx context.Context, store *secrets.Store) error {
	now, err := store.Catalog()
	if err != nil {
		return err
	}
	for _, entry := range p.entries {
		if current, _ := now.Entry(entry.ID()); current.Version() != entry.Version() {
			return fmt.Errorf("%s was replaced or removed while the prompt was open, so nothing ran", entry.Label())
		}
	}
	if p.remote {
		return nil
	}
	basis, noGrantReason, err := p.read(ctx)
	if err != nil {
		return err
	}
	lostGrant := p.earnsGrant && noGrantReason != "" // as when a start-up file appears that pulls in another
	if dir, _ := disk.RealDir(p.command.Dir); dir != p.command.Dir || basis.Pin() != p.Hash || lostGrant {
		return errors.New("the command's directory, or one of its programs or scripts, changed while the prompt was open, so nothing ran")
	}
	return nil
}
