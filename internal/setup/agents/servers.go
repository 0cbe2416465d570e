package agents

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/internal/policy/pack"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/setup/confedit"
	"keygrant/secrets/varname"
)

// A Server is one of an agent's other MCP servers, which is not yet wrapped or holds a token.
type Server struct {
	Agent Agent
	// Name is what the policy will call it.
	Name   string
	Tokens []Token

	// entries has more than one where the agent merges the files that name the server.
	entries []*entry
}

// command returns the server's effective command, without keygrant's wrapper. GitHub's remote server counts as its local
// one, as they have the same tools.
func (s *Server) command() (command []string) {
	for _, e := range s.entries {
		if e.template != nil && strings.HasPrefix(e.template.address, "https://api.githubcopilot.com/") {
			return []string{"github-mcp-server"}
		} else if e.template != nil {
			return nil
		}
		if e.command != nil {
			command = e.command
		}
	}
	if slices.Contains(command, "wrap") {
		return command[slices.Index(command, "--")+1:]
	}
	return command
}

// A Token is a secret that a server's entry holds in plain text.
type Token struct {
	Var, Value string
	// Name is the name of the stored secret. It is Var unless the caller changes it.
	Name string

	entry *entry
	// argument is the token's index in the command, or 0 if it is in the environment. at is its offset in that argument.
	argument, at int
	// written is the token as it appears in a remote server's URL or header. It is empty for any other token.
	written string
}

// An Exception says why a server cannot be wrapped, and what to do about it.
type Exception struct{ Text, Fix string }

// entries returns an agent's entries. A file that two tables lead to counts once.
func (p *Plan) entries(a Agent) (entries []*entry) {
	seen := map[string]bool{}
	for _, t := range a.tables() {
		f := p.open(t.file)
		if seen[locationKey(f.path, t.path)] || t.shared && p.Project == p.User {
			continue
		}
		seen[locationKey(f.path, t.path)] = true
		servers, _ := p.get(f, t.path...).(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(servers)) {
			e := newEntry(f.path, append(slices.Clone(t.path), key), servers[key])
			e.shared = t.shared
			entries = append(entries, e)
		}
	}
	return entries
}

// Servers returns the agent's servers that can be wrapped, and an Exception for each that cannot. It skips servers that it
// has already returned for another agent.
func (p *Plan) Servers(a Agent) (servers []*Server, exceptions []Exception) {
	byKey := map[string]*Server{}
	for _, e := range p.entries(a) {
		if e.key() == serverName || p.surveyed[locationKey(e.file, e.path)] {
			continue
		}
		p.surveyed[locationKey(e.file, e.path)] = true
		s := byKey[e.key()]
		if s == nil || !a.merges {
			s = &Server{Agent: a, Name: policyName(e.key())}
			byKey[e.key()] = s
			servers = append(servers, s)
		}
		s.entries = append(s.entries, e)
	}
	servers = slices.DeleteFunc(servers, func(s *Server) bool {
		for _, e := range s.entries {
			why, fix := p.whyNotWrappable(e)
			if e.isRemote() {
				why, fix = s.planRemoteMove(e)
			}
			if why != "" {
				exceptions = append(exceptions, Exception{e.String() + " " + why, fix})
				return true
			}
			if w, wrapped := p.parseWrap(e); p.runsKeygrant(e) && (!wrapped || w.home != p.Home) {
				return true
			}
			if !s.planMCPRemoteMove(e) {
				s.findTokens(p, e)
			}
		}
		runs := slices.ContainsFunc(s.entries, func(e *entry) bool { return e.command != nil || e.template != nil })
		// Wrapping writes this machine's paths, so a project's file is left alone unless a secret is at stake.
		personal := slices.ContainsFunc(s.entries, func(e *entry) bool { return !e.shared && e.command != nil })
		// A crash may have moved the token out of one file before the command in another was wrapped.
		personal = personal || slices.ContainsFunc(s.entries, p.movedTokenFrom)
		bare := slices.ContainsFunc(s.entries, func(e *entry) bool { return e.command != nil && !p.runsKeygrant(e) })
		hasWork := len(s.Tokens) > 0 || personal && bare
		return !runs || !hasWork
	})
	return servers, exceptions
}

func (p *Plan) movedTokenFrom(e *entry) bool {
	whole := &step{File: e.file, Path: e.path}
	return slices.ContainsFunc(p.journal.Steps, func(s *step) bool { return s.Secrets != nil && s.within(whole) })
}

// whyNotWrappable returns the reason that an entry would not work behind keygrant, and the fix. Both are "" if it would work.
func (p *Plan) whyNotWrappable(e *entry) (why, fix string) {
	if e.command == nil {
		return "", ""
	}
	sandboxed := e.settings["sandboxEnabled"] == true
	switch {
	case sandboxed && p.runsKeygrant(e):
		return "is wrapped, but VS Code's sandbox keeps keygrant from its home", "run `keygrant init vscode --undo`, then init again"
	case sandboxed:
		return "is not wrapped, as VS Code's sandbox would keep keygrant from its home", "give it any token through ${input:ID}"
	case p.runsKeygrant(e):
	case !e.isFlatCommand():
		return "is not wrapped, as its command is not a program and a list of words", "correct it, and run init again"
	case !e.asList && isCommandLine(e.command[0]):
		return "is not wrapped, as its command holds arguments", "move them to args, and run init again"
	}
	return "", ""
}

// isCommandLine reports whether command holds arguments, as in `npx -y server`, and is not just a path with a space. Some
// agents split it.
func isCommandLine(command string) bool {
	first, _, spaced := strings.Cut(command, " ")
	info, err := os.Stat(first)
	isProgram := !strings.ContainsAny(first, `/\`) || err == nil && !info.IsDir()
	return spaced && isProgram
}

func policyName(key string) string {
	name := config.ServerName(key)
	if strings.EqualFold(name, policy.CommandServer) {
		name += "-server"
	}
	return cmp.Or(name[:min(len(name), 64)], "server")
}

func (s *Server) findTokens(p *Plan, e *entry) {
	env, _ := e.settings[s.Agent.envKey()].(map[string]any)
	for _, leak := range leaksIn(nil, env) {
		if len(leak.path) == 1 && env[leak.name] == leak.value && varname.Check(leak.name) == nil {
			s.Tokens = append(s.Tokens, Token{Var: leak.name, Name: leak.name, Value: leak.value, entry: e})
		}
	}
	leaks := leaksInArguments(nil, e.command)
	if leaks == nil || p.runsKeygrant(e) {
		return
	}
	// The layout is saved in the journal with its comments. If a comment holds a key, leave the arguments alone.
	layout := confedit.Layout(p.open(e.file).source(e.listPath()))
	fixed := keyshape.Find(layout) != nil || slices.ContainsFunc(leaks, func(l leak) bool { return strings.Contains(layout, l.value) })
	for _, leak := range leaks {
		// sh fills in the argument with $(…), which drops a final line break.
		shCanFill := leak.argument > 0 && leak.at >= 0 && !strings.HasSuffix(leak.value, "\n")
		if fixed || p.OS == "windows" || !shCanFill {
			e.keepsToken = true
			continue
		}
		variable := s.freeVariable(leak.name, env)
		s.Tokens = append(s.Tokens, Token{Var: variable, Name: variable, Value: leak.value, entry: e, argument: leak.argument, at: leak.at})
	}
}

// freeVariable returns an unused variable name for a token that has none.
func (s *Server) freeVariable(label string, env map[string]any) string {
	base := varname.From(s.Name + "_" + label)
	if varname.Check(base) != nil {
		base = "MCP_" + base
	}
	base = base[:min(len(base), varname.Max-5)]
	variable := base
	for n := 2; env[variable] != nil || slices.ContainsFunc(s.Tokens, func(t Token) bool { return t.Var == variable }); n++ {
		variable = fmt.Sprint(base, "_", n)
	}
	return variable
}

// suggestTiers adds a pack for each server to the personal config, unless it has one.
func (p *Plan) suggestTiers(servers []*Server, known func(command []string) string) {
	if len(servers) == 0 || p.err != nil {
		return
	}
	draft, err := config.Edit(p.Home)
	for _, s := range servers {
		if err != nil || draft.Config.Packs[s.Name].Tiers != nil {
			continue
		}
		suggested, builtin := pack.Builtin(known(s.command()))
		if !builtin {
			suggested = config.Pack{ID: "suggested", Tiers: map[string]config.Tier{}}
			for _, verb := range []string{"get", "list", "read", "search"} {
				suggested.Tiers[s.Name+"."+verb+"_*"] = config.Routine
			}
		}
		if suggested, _, err = pack.Target(suggested, s.Name); err == nil {
			err = draft.SetPack(s.Name, suggested)
		}
	}
	p.err = err
	if err == nil {
		// Write this first: once a server is wrapped, a second init would not suggest its tiers.
		f := p.open(draft.File)
		f.text, f.first = draft.Text, true
	}
}
