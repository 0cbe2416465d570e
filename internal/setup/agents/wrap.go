package agents

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"keygrant/internal/command/shell"
	"keygrant/internal/lazy"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/setup/confedit"
)

// wrap puts a server behind keygrant, with references in place of its tokens.
func (p *Plan) wrap(s *Server) {
	p.agent = s.Agent.Name
	for _, e := range s.entries {
		f := p.open(e.file)
		p.syncJournal(f)
		tokens := slices.DeleteFunc(slices.Clone(s.Tokens), func(t Token) bool { return t.entry != e })
		if !p.isUnchanged(e, s.Agent, tokens) {
			p.fail(f, errors.New("the server "+e.key()+" changed just now: try again"))
			return
		}
		for _, t := range tokens {
			if t.written != "" {
				continue
			}
			path, reference := e.at(s.Agent.envKey(), t.Var), dotenv.Scheme+t.Name
			if t.argument > 0 {
				p.set(f, path, reference)
				continue
			}
			p.record(f, &step{Path: path, Old: reference, New: reference, Secrets: []string{t.Name}})
			p.write(f, path, reference)
		}
		switch {
		case e.template != nil:
			p.moveRemote(f, s, e, slices.DeleteFunc(tokens, func(t Token) bool { return t.written == "" }))
		case e.command == nil || p.runsKeygrant(e):
			continue
		default:
			p.wrapCommand(f, e, s.Name, slices.DeleteFunc(tokens, func(t Token) bool { return t.argument == 0 }))
		}
		if e.keepsToken {
			p.advise("The arguments of the server %s still hold a token: pass it in its env instead, and run init again.", s.Name)
		}
		for key, value := range s.Agent.deadline {
			if !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.settings[key] != nil }) {
				p.set(f, e.at(key), value)
			}
		}
		p.addForwarding(s.Agent, f, e.path)
	}
}

// isUnchanged reports whether the entry's command and tokens are still those that Servers found.
func (p *Plan) isUnchanged(e *entry, a Agent, tokens []Token) bool {
	f := p.open(e.file)
	now := p.entryAt(f, e.path)
	if e.template != nil {
		return equalJSON(now.settings, e.settings)
	}
	sameCommand := slices.Equal(now.command, e.command) && now.asList == e.asList && now.isFlatCommand()
	return sameCommand && !slices.ContainsFunc(tokens, func(t Token) bool {
		return t.argument == 0 && p.get(f, e.at(a.envKey(), t.Var)...) != t.Value
	})
}

// wrapCommand inserts keygrant in front of a command. The rest keeps its formatting, unless it has tokens. None of the
// command's words go into the journal, as one may be a token that was not recognised.
func (p *Plan) wrapCommand(f *file, e *entry, name string, tokens []Token) {
	s := &step{Path: e.path, Wrapped: true, Server: name, HadArgs: e.settings["args"] != nil}
	prefix := []string{p.Program, "--home", p.Home, "wrap", "--server", name, "--ask", "--"}
	list := listOf(nil)
	if e.settings[e.listKey()] != nil {
		list = confedit.SplitList(f.source(e.listPath()))
	}
	if !e.asList {
		list.Insert(0, f.source(e.at("command")))
		prefix = prefix[1:]
	}
	if len(tokens) > 0 {
		s.Layout = confedit.Layout(list.String())
		for _, t := range tokens {
			s.Secrets = append(s.Secrets, t.Name)
		}
		list = listOf([]string{"/bin/sh", "-c", buildScript(e.command, tokens)})
	}
	list.Insert(0, listOf(prefix).Items...)
	p.record(f, s)
	if !e.asList {
		p.write(f, e.at("command"), p.Program)
	}
	if e.settings[e.listKey()] == nil {
		p.write(f, e.listPath(), []any{})
	}
	p.writeSource(f, e.listPath(), list.String())
}

func listOf(words []string) *confedit.List {
	list := confedit.SplitList("[]")
	for i, word := range words {
		list.Insert(i, confedit.Quote(word))
	}
	return list
}

// buildScript returns a sh script that runs command with its tokens read from their variables. It uses printenv because
// some agents would expand $NAME in the entry themselves.
func buildScript(command []string, tokens []Token) string {
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Compare(a.at, b.at) })
	text := "exec"
	for i, arg := range command {
		text += " "
		done := 0
		for _, t := range tokens {
			if t.argument != i {
				continue
			}
			if t.at > done {
				text += shell.Join([]string{arg[done:t.at]})
			}
			text += `"$(printenv ` + t.Var + `)"`
			done = t.at + len(t.Value)
		}
		if done < len(arg) || arg == "" {
			text += shell.Join([]string{arg[done:]})
		}
	}
	return text
}

var scriptPiece = lazy.Regexp(`^(?:"\$\(printenv (\w+)\)"|'([^']*)'|\\(')|"([^"$\x60\\]*)"|([\w@%+=:,./-]+)| +)`)

// parseScript is the inverse of buildScript. It fails on a script that has been edited to do more.
func parseScript(text string, valueOf func(variable string) string) (command []string, ok bool) {
	if text, ok = strings.CutPrefix(strings.TrimRight(text, " "), "exec"); !ok || !strings.HasPrefix(text, " ") {
		return nil, false
	}
	for text != "" {
		piece := scriptPiece().FindStringSubmatch(text)
		switch {
		case piece == nil:
			return nil, false
		case text[0] == ' ':
			command = append(command, "")
		case piece[1] != "":
			command[len(command)-1] += valueOf(piece[1])
		default:
			command[len(command)-1] += strings.Join(piece[2:], "")
		}
		text = text[len(piece[0]):]
	}
	return command, true
}

// updateWrapped brings the servers that init wrapped for an agent up to date, in every project.
func (p *Plan) updateWrapped(a Agent) {
	p.syncJournalFor([]string{a.Name})
	for _, s := range p.journal.Steps {
		if !s.Wrapped || !slices.Contains(s.Agents, a.Name) {
			continue
		}
		f := p.open(s.File)
		e := p.entryAt(f, s.Path)
		w, wrapped := p.parseWrap(e)
		if !wrapped {
			continue
		}
		list := confedit.SplitList(f.source(e.listPath()))
		if !w.ask {
			list.Insert(w.end+len(list.Items)-len(e.command), confedit.Quote("--ask"))
		}
		if s.Move != nil {
			s.Move.After = strings.Replace(s.Move.After, confedit.Quote(e.command[0]), confedit.Quote(p.Program), 1)
		}
		switch {
		case e.command[0] == p.Program:
		case e.asList:
			list.Items[0] = confedit.Quote(p.Program)
		default:
			p.write(f, e.at("command"), p.Program)
		}
		p.writeSource(f, e.listPath(), list.String())
	}
}

// Passthroughs lists the agent's servers that are wrapped without --ask.
func (p *Plan) Passthroughs(a Agent) (places []string) {
	for _, e := range p.entries(a) {
		if w, wrapped := p.parseWrap(e); wrapped && !w.ask && !slices.Contains(e.command[:w.end], "exec") {
			places = append(places, e.file+": the server "+e.key())
		}
	}
	return places
}
