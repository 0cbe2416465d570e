package agents

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

const journalFile = "setup.json"

type journal struct {
	Version int     `json:"version"`
	Steps   []*step `json:"steps"`
	// text is the file as it was read.
	text string
}

// A step is one change that init made. It never holds a value.
type step struct {
	// Agents names the agents that need the change.
	Agents []string `json:"agents"`
	File   string   `json:"file"`
	// Created is set if the file did not exist.
	Created bool `json:"created,omitempty"`

	// Text is set if the step appended text. Otherwise it changed the setting at Path, whose first Existed keys were already
	// in the file.
	Text    string   `json:"text,omitempty"`
	Path    []string `json:"path,omitempty"`
	Existed int      `json:"existed,omitempty"`
	// Empty is the source text of the object at those keys, if that object was empty.
	Empty *string `json:"empty,omitempty"`
	// Wrapped is set if the server at Path was put behind keygrant, as Server.
	Wrapped bool   `json:"wrapped,omitempty"`
	Server  string `json:"server,omitempty"`
	HadArgs bool   `json:"hadArgs,omitempty"`
	// Move is set if the wrapped server is a remote one.
	Move *move `json:"move,omitempty"`
	// Layout is the source text of Old, or of a command that became a script, with its strings emptied.
	Layout string `json:"layout,omitempty"`
	// If only Item is set, it was added to a list. If New is set too, New was added. Otherwise Old was replaced with New.
	Item string `json:"item,omitempty"`
	Old  any    `json:"old,omitempty"`
	New  any    `json:"new,omitempty"`
	// Secrets names the secrets that Old, or the wrapped command, holds as references in place of values.
	Secrets []string `json:"secrets,omitempty"`

	// undone is set once Undo has reversed the step. resumed is set if an earlier, interrupted undo may have reversed it.
	undone, resumed bool
}

func readJournal(home string) (j journal, err error) {
	path := filepath.Join(home, journalFile)
	text, err := disk.ReadText(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return journal{Version: 1}, nil
	}
	if err != nil {
		return j, err
	}
	j.text = text
	if confedit.DecodeJSON(text, &j) != nil || j.Version != 1 || slices.ContainsFunc(j.Steps, (*step).malformed) {
		return j, fmt.Errorf("%s is damaged or from a newer keygrant: upgrade, or remove it (--undo will then not work)", path)
	}
	return j, nil
}

func (s *step) malformed() bool {
	if s == nil || s.Existed < 0 || s.Existed > len(s.Path) {
		return true
	}
	lacksPath := len(s.Path) == 0 && (s.Text == "" || s.Wrapped)
	return lacksPath || s.Empty != nil && !isEmpty(*s.Empty)
}

func isEmpty(source string) bool { return strings.Trim(source, "{} \t\r\n") == "" }

// others returns the step's agents that are not in agents. It returns none if agents is empty, which means all.
func (s *step) others(agents []string) []string {
	return slices.DeleteFunc(slices.Clone(s.Agents), func(a string) bool { return len(agents) == 0 || slices.Contains(agents, a) })
}

func (j journal) save(home string, withUndone bool) error {
	j.Steps = slices.DeleteFunc(slices.Clone(j.Steps), func(s *step) bool { return s.undone && !withUndone })
	return disk.Write(filepath.Join(home, journalFile), append(toJSON(j), '\n'))
}

// findStep returns the journal's existing step for the same setting as s, or nil. It adds the current agent to that step.
func (p *Plan) findStep(f *file, s *step) *step {
	for _, old := range p.journal.Steps {
		if old.File == f.path && slices.Equal(old.Path, s.Path) && old.Item == s.Item {
			if !slices.Contains(old.Agents, p.agent) {
				old.Agents = append(old.Agents, p.agent)
			}
			return old
		}
	}
	return nil
}

// record adds a step to the journal, before the change is made. If the setting already has a step, that keeps its original Old value.
func (p *Plan) record(f *file, s *step) {
	if asStrings(s.Old) != nil {
		s.Layout = confedit.Layout(f.source(s.Path))
	}
	if old := p.findStep(f, s); old != nil {
		if s.Wrapped || s.Secrets != nil || !equalJSON(s.Old, old.New) { // somebody has changed it since
			old.Old, old.Secrets, old.Layout = s.Old, s.Secrets, s.Layout
		}
		old.New, old.Text, old.Server, old.HadArgs = s.New, s.Text, s.Server, s.HadArgs
		old.Move = s.Move
		return
	}
	for s.Existed < len(s.Path) && p.get(f, s.Path[:s.Existed+1]...) != nil {
		s.Existed++
	}
	if s.Existed < len(s.Path) && !f.isTOML() {
		if source := f.source(s.Path[:s.Existed]); isEmpty(source) {
			s.Empty = &source
		}
	}
	s.Agents, s.File, s.Created = []string{p.agent}, f.path, !f.existed && f.text == ""
	p.journal.Steps = append(p.journal.Steps, s)
}

// asStrings returns a string or a list of strings as a slice, and nil for anything else.
func asStrings(value any) []string {
	if text, ok := value.(string); ok {
		return []string{text}
	}
	if words := stringList(value); equalJSON(words, value) {
		return words
	}
	return nil
}

// set sets the value at path, and records that in the journal.
func (p *Plan) set(f *file, path []string, value any) {
	if old := p.get(f, path...); !equalJSON(old, value) {
		p.record(f, &step{Path: path, Old: old, New: value})
		p.write(f, path, value)
	}
}

// include adds items to a list that lacks them.
func (p *Plan) include(f *file, path []string, items ...string) {
	for _, item := range items {
		p.addToList(f, &step{Path: path, Item: item}, item, confedit.Quote(item))
	}
}

// addToList adds item, written as source, to the list at s.Path. An object replaces the one that an earlier init added.
func (p *Plan) addToList(f *file, s *step, item any, source string) {
	old := p.get(f, s.Path...)
	list, isList := old.([]any)
	if old != nil && !isList {
		p.fail(f, fmt.Errorf("%s is not a list", strings.Join(s.Path, ".")))
	}
	if indexOf(list, item) >= 0 {
		return
	}
	at := -1
	if before := p.findStep(f, s); before != nil && before.New != nil {
		at = indexOf(list, before.New)
	}
	p.record(f, s)
	if !isList {
		p.write(f, s.Path, []any{item})
		return
	}
	written := confedit.SplitList(f.source(s.Path))
	if at >= 0 && at < len(written.Items) {
		written.Items[at] = source
	} else {
		written.Insert(len(written.Items), source)
	}
	p.writeSource(f, s.Path, written.String())
}

// indexOf returns where a list has an item, or -1.
func indexOf(list, item any) int {
	items, _ := list.([]any)
	return slices.IndexFunc(items, func(other any) bool { return equalJSON(other, item) })
}

// appendText appends text to a file on a new line, or updates the version that an earlier init appended.
func (p *Plan) appendText(f *file, text string) {
	text = confedit.WithLineEnds(f.text, text)
	first, _, _ := strings.Cut(text, "\n")
	old := p.findStep(f, &step{})
	switch {
	case strings.Contains(f.text, text):
		return
	case old != nil && strings.Contains(f.text, old.Text):
		f.text = strings.Replace(f.text, old.Text, "", 1)
	case strings.Contains(f.text, first):
		return // the user has reworded it
	}
	lineEnd := confedit.WithLineEnds(text, "\n")
	if strings.HasSuffix(f.text, "\n") {
		text = lineEnd + text
	} else if f.text != "" {
		text = lineEnd + lineEnd + text
	}
	p.record(f, &step{Text: text})
	f.text += text
}
