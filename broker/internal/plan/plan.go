// Package plan turns a request into a [Plan], which has everything that the prompt shows: the command's secrets, its
// directory, and the programs and scripts that it resolves to.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/command"
	"keygrant/internal/command/pin"
	"keygrant/internal/command/shell"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/deliver/shipping"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
	"keygrant/secrets/external"
	"keygrant/secrets/varname"
)

// An Input is what the broker adds to any request.
type Input struct {
	Catalog *secrets.Catalog
	// Text is the request as the prompt shows it.
	Text   string
	Caller approval.Caller
	// OwnEnv is the broker's own environment. Password managers run with it.
	OwnEnv []string
	Home   string
	// SavedChoice returns the choice that a person approved for a subject. PassEnv returns the environment of the pass for a
	// project directory. Each returns "" if there is none.
	SavedChoice, PassEnv func(string) string
	// HasNamespaces reports whether confined commands get a mount namespace on this system.
	HasNamespaces func(context.Context) bool
}

// A Confinement says how much confinement a request asks for.
type Confinement int

// A command that gets no secret is NotConfined. One that gets a secret is confined WherePossible, or Waived with
// --unconfined. Confinement is Required if the request comes from confined code.
const (
	NotConfined Confinement = iota
	Waived
	WherePossible
	Required
)

// A Plan is a fully resolved request. Nothing changes it after this package returns it.
type Plan struct {
	Input
	// Dir is the directory, with symlinks resolved. Environ is the environment that the request came with.
	Dir     string
	Environ map[string]string
	Place   Place
	// Environment is empty unless a project's env files apply.
	Environment Environment
	// Server names the MCP server that it starts or connects to, if it does.
	Server string
	// Target is where a remote server is. It is nil for any other request.
	Target      *origin.Target
	Confinement Confinement
	NoRedact    bool
	// Nested is set for an exec that comes from confined code.
	Nested bool
	// Interactive is nil unless it is a person's shell.
	Interactive *Interactive
	// NeedsNoApproval is set, together with an error, if the request gets no secret but may still run.
	NeedsNoApproval bool

	// Bindings are the secrets to release. IsImplied is set if the request did not name them.
	Bindings  []Binding
	IsImplied bool
	// Served are the env files that the command sees with their values filled in.
	Served []ServedFile
	// Unserved lists the other env files that its secrets come from, each with the reason that it is not served.
	Unserved []string
	// Dropped is a note about variables that a task runner may not pass to its tasks, and that no served file has.
	Dropped string
	// Entries are its secrets, without duplicates. Use NameOf to distinguish two with the same name.
	Entries []secrets.Entry
	// Raw names the bound secrets whose raw value the command gets.
	Raw []string
	// Hosts are the hosts that its secrets are bound to.
	Hosts []string
	// Managers maps the ID of a secret to the password manager or command that fetches it.
	Managers map[string]*external.Manager

	// Env is the environment without the secrets.
	Env     map[string]string
	Command run.Command
	// Analysis is nil unless a program runs here.
	Analysis *command.Analysis
	// Shipping is nil unless the command gets a placeholder.
	Shipping *shipping.Command
	// NoGrantReason says why an Allow creates no grant. It is empty if it does create one.
	NoGrantReason string
	// Pinned is nil if the plan could not be finished.
	Pinned *Pinned

	// duplicateNames is true for a name that several of its secrets have.
	duplicateNames map[string]bool
	query          query
	// args is the program. If it is nil, script is run by the system's shell.
	args   []string
	script string
}

// begin starts a plan. It refuses a text that a prompt cannot show in full, and finds the request's project.
func begin(in Input, dir string, env []string, q query) (*Plan, error) {
	p := &Plan{Input: in, Dir: dir, Environ: Variables(env), IsImplied: len(q.names) == 0 && !q.all, query: q}
	p.Command.Env = without(env, run.GivenVariable, run.ShellVariable)
	switch n := utf8.RuneCountInString(p.Text); {
	case strings.TrimSpace(p.Text) == "":
		return p, errors.New("the command is empty")
	case n > approval.MaxSubject:
		const text = "the command has %d characters, and a prompt shows at most %d: put it in a script file and run that"
		return p, fmt.Errorf(text, n, approval.MaxSubject)
	case strings.Contains(p.Text, "\x00"):
		return p, errors.New("the command contains a NUL byte")
	}
	if err := p.Caller.Check(); err != nil {
		return p, err
	}
	dir, err := disk.RealDir(dir)
	if err == nil {
		p.Dir, p.Place = dir, At(p.Catalog, dir)
	}
	return p, err
}

func without(env []string, variables ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		variable, _, _ := strings.Cut(pair, "=")
		return slices.Contains(variables, variable)
	})
}

// resolve finds the program, checks that it can run, and pins what its grant depends on. risk comes from Plan.risk, or is "".
func (p *Plan) resolve(risk string) (err error) {
	p.Env = Variables(p.Command.Env)
	var given []string
	for _, binding := range p.Bindings {
		if !binding.FileOnly {
			delete(p.Env, binding.Var)
		}
		given = append(given, binding.Var)
	}
	if p.Command, err = p.Find(p.Env["PATH"]); err != nil {
		return err
	}
	if err := p.Command.Check(); err != nil {
		return err
	}
	p.Analysis = p.Analysis.ForRisk(risk, p.Place.Project.Root, given)
	p.NoGrantReason = p.Analysis.NoGrantReason
	if p.Shipping = p.shipping(); p.Shipping != nil {
		if err := p.Shipping.Check(); err != nil {
			return err
		}
	}
	if runtime.GOOS == "windows" {
		p.Command.Uses = p.Analysis.Uses(given)
		if err := checkForWindows(p.script, run.SystemShell(), &p.Analysis.Result, p.Bindings); err != nil {
			return err
		}
	}
	p.Pinned = &Pinned{
		Hash: p.Analysis.Pin(), analysis: p.Analysis, entries: p.Entries, served: p.Served,
		risk: risk, root: p.Place.Project.Root, given: given,
	}
	return nil
}

// Find returns the command, with its program looked up in path.
func (p *Plan) Find(path string) (c run.Command, err error) {
	if c.Args = p.args; c.Args != nil {
		c.Path, err = run.Find(c.Args[0], p.Dir, path)
	} else {
		c = run.SystemShell().Command(p.script)
	}
	c.Dir, c.Env = p.Dir, p.Command.Env
	return c, err
}

// Shell returns the title of the shell that runs the script. It returns "" except on Windows, where the shell varies.
func (p *Plan) Shell() string {
	if p.script == "" || runtime.GOOS != "windows" {
		return ""
	}
	return run.SystemShell().Title
}

// Use returns the keeper.Use for releasing the given secrets.
func (p *Plan) Use(entries []secrets.Entry) keeper.Use {
	return keeper.Use{Catalog: p.Catalog, Entries: entries, Managers: p.Managers}
}

// NameOf returns the name of one of its secrets, or the address if another has that name too.
func (p *Plan) NameOf(entry secrets.Entry) string {
	if p.duplicateNames[entry.Name] {
		return entry.Address()
	}
	return entry.Name
}

// Entry is the reverse of NameOf.
func (p *Plan) Entry(name string) (found secrets.Entry) {
	for _, entry := range p.Entries {
		if p.NameOf(entry) == name {
			found = entry
		}
	}
	return found
}

// Mentions reports whether the request names a variable, in its list of secrets or in its text.
func (p *Plan) Mentions(variable string) bool {
	return slices.Contains(p.query.names, variable) || strings.Contains(p.Text, variable)
}

// Binds reports whether the command gets a secret under this variable's name.
func (p *Plan) Binds(variable string) bool {
	return slices.ContainsFunc(p.Bindings, func(b Binding) bool { return b.Var == variable })
}

// WantsRaw reports whether the request asks for any raw value, even of a secret that is not bound.
func (p *Plan) WantsRaw() bool { return len(p.query.raw) > 0 }

// SameHostSecrets returns the other secrets that are bound to the plan's hosts. A reply from those hosts could contain them.
func (p *Plan) SameHostSecrets() (others []secrets.Entry) {
	if p.Hosts == nil {
		return nil
	}
	for entry := range p.Catalog.All() {
		// For a password manager's secret, the store holds only a reference, so there is nothing to mask.
		if httpproxy.ShareHost(p.Hosts, entry.Hosts) && entry.From == "" && p.Entry(p.NameOf(entry)).ID() != entry.ID() {
			others = append(others, entry)
		}
	}
	return others
}

// ValuesOf returns NAME=value for each value of these variables that the command inherits or passes to a program.
func (p *Plan) ValuesOf(names []string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name+"="+p.Env[name])
		for _, call := range p.Analysis.Calls {
			if value := call.Env.Lookup(name); value.Fixed && call.Env.IsChanged(name) {
				pairs = append(pairs, name+"="+value.Text)
			}
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

// RequestedSecrets returns the secrets that the request may have meant, even if the plan is incomplete.
func (p *Plan) RequestedSecrets() (entries []secrets.Entry) {
	byID, place := map[string]secrets.Entry{}, At(p.Catalog, p.Dir)
	for _, b := range p.Bindings {
		byID[b.Entry.ID()] = b.Entry
	}
	if len(p.query.names) == 0 || p.query.choice.Files != nil { // it asks for whatever the env files hold
		for entry := range p.Catalog.All() {
			if entry.Owner.Project != "" && place.Owns(entry) {
				byID[entry.ID()] = entry
			}
		}
	}
	for _, item := range p.query.names[:min(len(p.query.names), MaxSecrets)] {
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

// IsForProduction reports whether the command gets a production secret, or runs in the production environment.
func (p *Plan) IsForProduction() bool { return p.UsesProduction() || varname.IsProduction(p.Place.Env) }

// analyze sets Analysis. It runs before the secrets are chosen.
func (p *Plan) analyze(ctx context.Context) (err error) {
	c, env := pin.Invocation{Args: p.args, Script: p.script, Dir: p.Dir, Windows: runtime.GOOS == "windows"}, p.Environ
	if c.Args == nil {
		system := run.SystemShell()
		c.Shell = system.Name
		if system.Bins != nil {
			env = maps.Clone(env)
			env["PATH"] = system.SearchPath(env["PATH"])
		}
	}
	c.Env = shell.NewEnv(env)
	p.Analysis, err = command.Analyze(ctx, c)
	return err
}

func (p *Plan) findManagers() error {
	p.Managers = map[string]*external.Manager{}
	byScheme := map[string]*external.Manager{}
	for _, entry := range p.Entries {
		if entry.From == "" {
			continue
		}
		scheme, _, _ := strings.Cut(entry.From, ":")
		if external.IsCommand(entry.From) {
			scheme = entry.From
		}
		reference, err := external.Parse(entry.From)
		if err == nil && byScheme[scheme] == nil {
			byScheme[scheme], err = reference.Manager(p.Home, p.OwnEnv)
		}
		p.Managers[entry.ID()] = byScheme[scheme]
		if err != nil {
			return err
		}
	}
	return nil
}

// Variables converts a list of NAME=value pairs to a map.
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

// IsBound reports whether the command gets a placeholder for a secret.
func (p *Plan) IsBound(entry secrets.Entry) bool {
	return entry.Hosts != nil && !slices.Contains(p.Raw, p.NameOf(entry))
}

func (p *Plan) shipping() *shipping.Command {
	c := &shipping.Command{Args: p.args, Basis: &p.Analysis.Result, Dir: p.Dir, Root: p.Dir}
	for _, b := range p.Bindings {
		if p.IsBound(b.Entry) {
			c.Placeholders = append(c.Placeholders, shipping.Placeholder{
				Var: b.Var, Name: p.NameOf(b.Entry), AllowRaw: b.Entry.AllowRaw, Files: p.FilesOf(b),
			})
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

// An Origin is the context of a command that creates a secret. The new secret inherits it.
type Origin struct {
	// Env is the requested environment, or else the environment of the command's secrets.
	Env        string
	Production bool
}

// Origin returns the Origin for a secret that the command creates.
func (p *Plan) Origin() Origin {
	env := ""
	for _, b := range p.Bindings {
		own := b.Entry.Env()
		if layers.IsTest(own) && b.FileOnly && own != p.Place.Env { // it is there only in case the command runs tests
			continue
		}
		if b.ViaProduction {
			own = cmp.Or(p.Place.Env, "production")
		}
		if env == "" || varname.IsProduction(own) {
			env = own
		}
	}
	return Origin{Env: cmp.Or(p.query.choice.Env, env), Production: p.UsesProduction()}
}
