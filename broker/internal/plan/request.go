package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"keygrant/internal/approval"
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/project/layers"
	"keygrant/internal/run"
	"keygrant/secrets"
)

// In every request, Env is the environment before the secrets are added. Names holds NAME or VAR=NAME, where NAME may be
// an address. Raw names the bound secrets whose raw value the command wants.
//
// Each For function returns a plan even with an error, so that the refusal can be logged.

// An Exec is a person's command. If Names is empty, its secrets are chosen from Args, Env and the project's env files.
type Exec struct {
	Args, Env  []string
	Dir        string
	Names, Raw []string
	// Shell is set if Args start the person's interactive shell.
	Shell bool
	// All adds every shared secret.
	All bool
	// Choice selects the env files. Piped holds the text of any that is a pipe.
	Choice   layers.Choice
	Piped    map[string]string
	NoRedact bool
	// Unconfined asks to run without confinement. The prompt warns of it.
	Unconfined bool
	// Nested is set if the request comes from confined code. Kept then lists that code's private directories.
	Nested   bool
	Kept     []string
	Launcher run.Launcher
	Caller   approval.Caller
}

// ForExec plans a person's command.
func ForExec(ctx context.Context, in Input, r Exec) (*Plan, error) {
	p, err := begin(in, r.Dir, r.Env, query{names: r.Names, raw: r.Raw, all: r.All, choice: r.Choice, piped: r.Piped})
	p.query.isShell, p.query.inShell = r.Shell, r.Shell
	p.NoRedact, p.args = r.NoRedact, r.Args
	p.Confinement, p.Nested = WherePossible, r.Nested
	switch {
	case r.Unconfined:
		p.Confinement = Waived
		p.query.mayBeNone = r.Nested // leaving confinement needs an approval even with no secret
	case r.Nested:
		p.Confinement = Required
	}
	switch outer := parseOuterCommand(p.Environ[run.GivenVariable]); {
	case err != nil:
	case outer.secrets[shellKey] != "":
		err = p.chooseInShell(ctx, outer)
	default:
		err = p.chooseForCommand(ctx, outer)
	}
	if err == nil {
		return p, p.resolve("")
	}
	if r.Shell { // a shell with no secret is useless
		return p, err
	}
	isCIJob := !p.Catalog.Exists() && p.Environ["CI"] != ""
	p.NeedsNoApproval = errors.Is(err, ErrNothingToRelease) || isCIJob && errors.Is(err, ErrNoSecrets)
	if p.NeedsNoApproval && !r.Nested {
		p.Confinement = NotConfined
	}
	return p, err
}

// An Agent is an agent's command. Its secrets are chosen as for an Exec.
type Agent struct {
	// Script is run by the system's shell, unless there are Args.
	Script     string
	Args, Env  []string
	Dir        string
	Names, Raw []string
	Choice     layers.Choice
	// Unconfined asks to run without confinement. The prompt warns of it.
	Unconfined bool
	Launcher   run.Launcher
	Caller     approval.Caller
}

// ForAgent plans an agent's command. It always needs an approval, because otherwise the agent would get a shell outside
// its sandbox. If makesSecret is set, the command may use no secret.
func ForAgent(ctx context.Context, in Input, r Agent, makesSecret bool) (*Plan, error) {
	p, err := begin(in, r.Dir, r.Env, query{names: r.Names, raw: r.Raw, choice: r.Choice, mayBeNone: makesSecret})
	p.Confinement, p.args, p.script = WherePossible, r.Args, r.Script
	if r.Unconfined {
		p.Confinement = Waived
	}
	if err == nil {
		err = p.chooseForCommand(ctx, outerCommand{})
	}
	if err == nil {
		err = p.resolve(p.risk())
	}
	return p, err
}

// A Server is an MCP server that runs here. It gets the secrets in Names, and those that Env refers to.
type Server struct {
	Name      string
	Args, Env []string
	Dir       string
	Names     []string
	// Confined is set if the agent that starts it is confined.
	Confined bool
}

// ForServer plans the start of a wrapped server.
func ForServer(ctx context.Context, in Input, r Server) (*Plan, error) {
	p, err := begin(in, r.Dir, r.Env, query{names: r.Names})
	p.Server, p.IsImplied, p.args = r.Name, true, r.Args
	if r.Confined {
		p.Confinement = Required
	}
	if err != nil {
		return p, err
	}
	named, err := parseNames(r.Names)
	c := p.newChooser()
	if err == nil {
		err = c.bindAll(named, c.implied())
	}
	if p.NeedsNoApproval = GetsNothing(err); err != nil {
		return p, err
	}
	if err := p.analyze(ctx); err != nil {
		return p, err
	}
	// A server's env files add no secret. If they cannot be read, they are just not served.
	if r.Confined && c.readLayers(ctx) == nil {
		if err := c.bindServed(false); err != nil {
			return p, err
		}
	}
	return p, p.resolve("")
}

// A Remote is an MCP server that is reached over HTTP. It gets the secrets that Target mentions, and no others.
type Remote struct {
	Name       string
	Target     *origin.Target
	Dir        string
	Env, Names []string
}

// ForRemote plans the connection to a remote server. It refuses a secret that is bound to other hosts.
func ForRemote(in Input, r Remote) (*Plan, error) {
	p, err := begin(in, r.Dir, r.Env, query{names: r.Names})
	p.Server, p.Target = r.Name, r.Target
	if err != nil {
		return p, err
	}
	named, err := r.names()
	if err == nil {
		err = p.newChooser().bindAll(named, nil)
	}
	if p.NeedsNoApproval = GetsNothing(err); err != nil {
		return p, err
	}
	for _, b := range p.Bindings {
		if p.IsBound(b.Entry) {
			err = cmp.Or(err, r.Target.CheckSecret(b.Var, Restrictions(b.Entry)))
		}
	}
	p.Hosts, p.Pinned = []string{r.Target.Host}, &Pinned{entries: p.Entries}
	return p, err
}

func (r Remote) names() (map[string]string, error) {
	named, err := parseNames(r.Names)
	if err != nil {
		return nil, err
	}
	mentioned := r.Target.Variables()
	for _, variable := range slices.Sorted(maps.Keys(named)) {
		if !slices.Contains(mentioned, variable) {
			return nil, fmt.Errorf("%s would not be sent: put it in a header, as in --header 'Authorization: Bearer $%[1]s'", variable)
		}
	}
	all, err := parseNames(mentioned)
	if err == nil {
		maps.Copy(all, named)
	}
	return all, err
}

// Restrictions returns a bound secret's hosts and limits.
func Restrictions(e secrets.Entry) httpproxy.Secret {
	address := e.Address()
	if e.IsShared() {
		address = secrets.SharedPrefix + e.Name // a project may have a secret with the same name
	}
	return httpproxy.Secret{
		Name: e.Name, Address: address,
		Hosts: e.Hosts, CA: e.CA, Query: e.Query, Body: e.Body, Allow: e.Allow, ReadOnly: e.ReadOnly, AllowRaw: e.AllowRaw,
	}
}
