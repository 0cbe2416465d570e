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
	// Agents are those that need it.
	Agents []string `json:"agents"`
	File   string   `json:"file"`
	// Created is set if the file did not exist.
	Created bool `json:"created,omitempty"`

	// Text is a passage that was appended. Otherwise the step is at Path, of
	// which the first Existed keys were there before.
	Text    string   `json:"text,omitempty"`
	Path    []string `json:"path,omitempty"`
	Existed int      `json:"existed,omitempty"`
	// Empty is how the object at those keys was written, if it held nothing.
	Empty *string `json:"empty,omitempty"`
	// Wrapped is set if the server at Path was put behind keygrant, as Server.
	Wrapped bool   `json:"wrapped,omitempty"`
	Server  string `json:"server,omitempty"`
	HadArgs bool   `json:"hadArgs,omitempty"`
	// Move is set if the wrapped server is a remote one.
	Move *move `json:"move,omitempty"`
	// Layout is how Old, or a command that became a script, was written, less its strings.
	Layout string `json:"layout,omitempty"`
	// Item was added to a list, or New was if there are both. Otherwise Old was replaced with New.
	Item string `json:"item,omitempty"`
	Old  any    `json:"old,omitempty"`
	New  any    `json:"new,omitempty"`
	// Secrets are those that Old, or the wrapped command, holds as references, in place of their values.
	Secrets []string `json:"secrets,omitempty"`

	// resumed is set if an undo that was cut short has been at it.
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
		return j, fmt.Errorf("%s is damaged or from a newer keygrant: upgrade, or remove it and lose what --undo needs", path)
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

// others returns the agents that need a step besides these, or none if none is named.
func (s *step) others(agents []string) []string {
	return slices.DeleteFunc(slices.Clone(s.Agents), func(a string) bool { return len(agents) == 0 || slices.Contains(agents, a) })
}

func (j journal) save(home string, withUndone bool) error {
	j.Steps = slices.DeleteFunc(slices.Clone(j.Steps), func(s *step) bool { return s.undone && !withUndone })
	return disk.Write(filepath.Join(home, journalFile), append(encoded(j), '\n'))
}

// earlier returns the journal's step for the same place, and notes that this agent needs it too.
func (p *Plan) earlier(f *file, s *step) *step {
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

// note journals a step that is about to be made. Made again, it keeps what was there first.
func (p *Plan) note(f *file, s *step) {
	if wordsOf(s.Old) != nil {
		s.Layout = confedit.Layout(f.source(s.Path))
	}
	if old := p.earlier(f, s); old != nil {
		if s.Wrapped || s.Secrets != nil || !same(s.Old, old.New) { // somebody has changed it since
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

// wordsOf returns a string, or a list of them, as a list. It is nil for anything else.
func wordsOf(value any) []string {
	if text, ok := value.(string); ok {
		return []string{text}
	}
	if words := texts(value); same(words, value) {
		return words
	}
	return nil
}

func (p *Plan) set(f *file, path []string, value any) {
	if old := p.get(f, path...); !same(old, value) {
		p.note(f, &step{Path: path, Old: old, New: value})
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
	if before := p.earlier(f, s); before != nil && before.New != nil {
		at = indexOf(list, before.New)
	}
	p.note(f, s)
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
	return slices.IndexFunc(items, func(other any) bool { return same(other, item) })
}

// passage appends text that begins with a line of its own, or brings an earlier version up to date.
func (p *Plan) passage(f *file, text string) {
	text = confedit.WithLineEnds(f.text, text)
	first, _, _ := strings.Cut(text, "\n")
	old := p.earlier(f, &step{})
	switch {
	case strings.Contains(f.text, text):
		return
	case old != nil && strings.Contains(f.text, old.Text):
		f.text = strings.Replace(f.text, old.Text, "", 1)
	case strings.Contains(f.text, first):
		return // somebody has put it in their own words
	}
	lineEnd := confedit.WithLineEnds(text, "\n")
	if strings.HasSuffix(f.text, "\n") {
		text = lineEnd + text
	} else if f.text != "" {
		text = lineEnd + lineEnd + text
	}
	p.note(f, &step{Text: text})
	f.text += text
}
