package agents

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/agenthook"
	"keygrant/internal/project/dotenv"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// A WriteBack is the secrets that undoing would put back into files.
type WriteBack struct{ Names, Files []string }

// Undo plans to reverse what init did for agents, or for all if none is named. It leaves a setting that has changed since,
// and says so in Advice. If values is nil, secrets stay as references, so that the diff can be shown.
func (p *Plan) Undo(agents []string, values map[string][]byte) (back WriteBack) {
	p.syncJournalFor(agents)
	// A server that has to stay wrapped keeps its references, and its steps for a later try.
	kept := slices.DeleteFunc(slices.Clone(p.journal.Steps), func(s *step) bool {
		return !s.Wrapped || len(s.others(agents)) > 0 || p.canUnwrap(s)
	})
	for _, s := range slices.Backward(p.journal.Steps) {
		if slices.ContainsFunc(kept, s.within) {
			continue
		}
		others := s.others(agents)
		gone := s.File + " is gone with its directory: if that has moved, it still has what init wrote"
		if len(others) == 0 && !disk.Exists(filepath.Dir(s.File)) && !slices.Contains(p.Advice, gone) {
			p.Advice = append(p.Advice, gone)
		}
		if p.isUnmounted(s) {
			continue
		}
		s.resumed = len(s.Agents) == 0
		p.journalChanged = p.journalChanged || s.resumed || len(others) < len(s.Agents)
		if s.Agents = others; len(others) > 0 {
			continue
		}
		s.undone = true
		f := p.open(s.File)
		if f.existed && p.undo(f, s, values) && s.Secrets != nil {
			back.Names = append(back.Names, s.Secrets...)
			back.Files = append(back.Files, f.path)
		}
		if s.Created && isEmpty(f.text) {
			f.remove = true
		}
	}
	p.adviseOnRemaining(agents)
	return WriteBack{sortedSet(back.Names), sortedSet(back.Files)}
}

// An UndoPlan is a plan of Undo that has references in place of the values.
type UndoPlan struct {
	*Plan
	// WriteBack names the values that Write needs, and their files.
	WriteBack
	// Lost has a message for each reference whose value keygrant no longer holds.
	Lost []string

	agents []string
	all    WriteBack
}

// PlanUndo plans Undo. hasValue reports whether keygrant still holds a secret's value.
func (m Machine) PlanUndo(agents []string, hasValue func(name string) bool) *UndoPlan {
	u := &UndoPlan{Plan: NewPlan(m), agents: agents}
	u.all = u.Undo(agents, nil)
	if u.err != nil {
		return u
	}
	u.Files = u.all.Files
	for _, name := range u.all.Names {
		if hasValue(name) {
			u.Names = append(u.Names, name)
		} else {
			u.Lost = append(u.Lost, "keygrant no longer holds a value for "+name+", so its reference stays for you to replace")
		}
	}
	return u
}

// IsEmpty reports whether Write would change no file but the journal.
func (u *UndoPlan) IsEmpty() bool { return u.err == nil && u.Changed() == nil && u.Names == nil }

// Write carries out the plan with the values that a person approved. An agent can edit the journal, so Write first checks
// that the names and files are still those in the prompt. If Write is interrupted, a new plan finishes the work.
func (u *UndoPlan) Write(values map[string][]byte) error {
	if u.IsEmpty() && !u.journalChanged {
		return nil
	}
	if u.err != nil {
		return u.err
	}
	p := NewPlan(u.Machine)
	if replan := p.Undo(u.agents, values); !slices.Equal(replan.Files, u.all.Files) || !slices.Equal(replan.Names, u.all.Names) {
		return errors.New("the agents' files changed while the prompt was open, so none of them was written: try again")
	}
	u.Plan = p
	return p.Apply()
}

// isUnmounted reports whether a step's file had a token and its directory is gone, as on a disk that is not mounted. Such
// a step stays in the journal.
func (p *Plan) isUnmounted(s *step) bool {
	hadToken := func(other *step) bool { return other.File == s.File && other.Secrets != nil }
	return !disk.Exists(filepath.Dir(s.File)) && slices.ContainsFunc(p.journal.Steps, hadToken)
}

// adviseOnRemaining adds advice for each entry that still runs keygrant or has a reference. It reads the files and not the
// journal, so it also finds entries that the user wrote.
func (p *Plan) adviseOnRemaining(agents []string) {
	err := p.err // a file that has nothing to undo need not be readable
	for _, a := range p.Agents() {
		for _, t := range a.tables() {
			if len(agents) == 0 || slices.Contains(agents, a.Name) {
				p.open(t.file)
			}
		}
	}
	p.err = err
	for _, f := range p.files {
		data, _ := decode(f, f.text) // prose has no settings
		for _, e := range entriesIn(f.path, nil, data) {
			switch {
			case p.runsKeygrant(e) && slices.Contains(e.command, p.Home):
				p.advise("%s still runs keygrant: init did not write it that way, so edit it yourself", e)
			case !p.runsKeygrant(e) && strings.Contains(string(toJSON(e.settings)), dotenv.Scheme):
				p.advise("%s still has a keygrant:// reference, which it cannot use: put the value there", e)
			}
		}
	}
}

// undo reverses one step, and reports whether it found what init had written.
func (p *Plan) undo(f *file, s *step, values map[string][]byte) bool {
	if s.Text != "" {
		f.text = strings.Replace(f.text, s.Text, "", 1)
		return true
	}
	if s.Wrapped {
		return p.unwrap(f, s, values)
	}
	now := p.get(f, s.Path...)
	at := indexOf(now, s.Item)
	if s.New != nil {
		at = indexOf(now, s.New)
	}
	switch list, _ := now.([]any); {
	case s.Item != "" && at >= 0:
		if written := confedit.SplitList(f.source(s.Path)); len(written.Items) == len(list) {
			written.Remove(at)
			p.writeSource(f, s.Path, written.String())
		}
	case s.Item != "" && strings.Contains(string(toJSON(now)), agenthook.Word):
		p.advise("keygrant's hook under %s in %s has changed since init, so remove it yourself", strings.Join(s.Path, "."), f.path)
	case s.Item != "", now == nil:
	case equalJSON(now, s.New), s.Old == nil && s.Path[len(s.Path)-1] == serverName:
		old := mapStrings(s.Old, func(text string) string { return withValues(text, s.Secrets, values) })
		p.write(f, s.Path, old)
		if source, fits := confedit.Fill(s.Layout, asStrings(old)); fits && source != "" {
			p.writeSource(f, s.Path, source)
		}
	default:
		if !equalJSON(now, s.Old) && !s.resumed {
			p.advise("%s in %s has changed since init, so it is left as it is", strings.Join(s.Path, "."), f.path)
		}
		return false
	}
	// Also remove the empty objects and lists that were created to hold the setting.
	for depth := len(s.Path); depth > s.Existed; depth-- {
		if left := string(toJSON(p.get(f, s.Path[:depth]...))); left == "{}" || left == "[]" {
			p.write(f, s.Path[:depth], nil)
		}
	}
	if s.Empty != nil {
		if source := f.source(s.Path[:s.Existed]); source != "" && isEmpty(source) {
			p.writeSource(f, s.Path[:s.Existed], *s.Empty)
		}
	}
	return now != nil
}

// generatedScript returns the script that init generated for a command with tokens, if the entry still runs one.
func generatedScript(s *step, inner []string) (text string, ok bool) {
	if s.Secrets == nil || len(inner) < 3 {
		return "", false
	}
	if inner[0] != "/bin/sh" || !strings.Contains(inner[2], "$(printenv ") {
		return "", false
	}
	if len(inner) > 3 {
		return "", true // it has added arguments, so it cannot be parsed
	}
	return inner[2], true
}

// canUnwrap reports whether keygrant can be removed from an entry without losing anything that the user added.
func (p *Plan) canUnwrap(s *step) bool {
	e := p.entryAt(p.open(s.File), s.Path)
	w, wrapped := p.parseWrap(e)
	if !wrapped {
		return !p.runsKeygrant(e)
	}
	if w.remote || s.Move != nil {
		return s.Move != nil && slices.Equal(e.command[1:], s.Move.Arguments)
	}
	text, scripted := generatedScript(s, e.command[w.end+1:])
	_, plain := parseScript(text, func(string) string { return "" })
	return !w.edited && (plain || !scripted)
}

// unwrap removes keygrant from the front of a server's current command.
func (p *Plan) unwrap(f *file, s *step, values map[string][]byte) bool {
	e := p.entryAt(f, s.Path)
	w, wrapped := p.parseWrap(e)
	if !wrapped {
		return false
	}
	if s.Move != nil {
		p.restoreRemote(f, s, values)
		return true
	}
	inner := e.command[w.end+1:]
	list := confedit.SplitList(f.source(e.listPath()))
	for len(list.Items) > len(inner) {
		list.Remove(0)
	}
	text, scripted := generatedScript(s, inner)
	s.Secrets = nil
	if scripted {
		command, _ := parseScript(text, func(variable string) string {
			value, _ := e.env()[variable].(string)
			if reference, refers := dotenv.ParseReference(value); refers {
				s.Secrets = append(s.Secrets, reference.Address)
			}
			return withValues(value, s.Secrets, values)
		})
		list = listOf(command)
		if source, fits := confedit.Fill(s.Layout, command); fits {
			list = confedit.SplitList(source)
		}
	}
	if len(list.Items) == 0 {
		return false
	}
	if !e.asList {
		p.writeSource(f, e.at("command"), list.Items[0])
		list.Remove(0)
	}
	if len(list.Items) == 0 && !s.HadArgs {
		p.write(f, e.listPath(), nil)
	} else {
		p.writeSource(f, e.listPath(), list.String())
	}
	return true
}

// withValues replaces the references to names in a text.
func withValues(text string, names []string, values map[string][]byte) string {
	return regexp.MustCompile(dotenv.Scheme+`\w+`).ReplaceAllStringFunc(text, func(reference string) string {
		if name := strings.TrimPrefix(reference, dotenv.Scheme); slices.Contains(names, name) && values[name] != nil {
			return string(values[name])
		}
		return reference
	})
}

// Dirs returns the directories of the files that init changed. They include the projects that it was run in.
func (p *Plan) Dirs() (dirs []string) {
	for _, s := range p.journal.Steps {
		dirs = append(dirs, filepath.Dir(s.File))
	}
	return dirs
}

// PlainTokens returns the tokens that the agents' configs hold in plain text.
func (m Machine) PlainTokens() (tokens []Token) {
	servers, _, _ := m.Survey(m.Agents()) // a config that cannot be read is not known to hold any
	for _, s := range servers {
		tokens = append(tokens, s.Tokens...)
	}
	return tokens
}
