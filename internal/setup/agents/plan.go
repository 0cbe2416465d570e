// Package agents registers keygrant with the agents on a machine, and undoes that.
//
// Changes are gathered in a [Plan], which can be shown before anything is written. Each changed setting is recorded in a
// journal, from which Undo works.
package agents

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"keygrant/internal/redact"
	"keygrant/internal/redact/keyshape"
	"keygrant/internal/run/confine"
	"keygrant/internal/setup/confedit"
	"keygrant/internal/sys/disk"
)

// An agent's own config may hold its whole history, so it has a high limit. Any other file may come from an untrusted project.
const (
	maxFile      = 64 << 20
	maxOtherFile = 512 << 10
)

// A Machine describes the system, the user and the project that a plan is made for.
type Machine struct {
	// Program is keygrant's absolute path, and Home is its home.
	Program, Home string
	// User is the user's home directory, and Project the working directory.
	User, Project string
	OS            string
	Getenv        func(string) string
	// Confine is set if agents' shells are to be confined. Level is the confinement that this machine supports.
	Confine bool
	Level   confine.Level
	// TestShell, if set, tests a shell before an agent is configured to use it.
	TestShell func(command []string, level confine.Level) error
}

// A Plan is a set of file changes that have not been written yet.
type Plan struct {
	Machine
	// Advice lists the steps that the person must take by hand.
	Advice []string
	// shells names the agents that have a shell. Confined names those whose shell the plan confines.
	Confined, shells []string

	files   []*file
	journal journal
	// userConfigs has the agents' own configs, with links resolved.
	userConfigs []string
	// agent names the agent whose files are being changed, for the journal.
	agent string
	// surveyed holds the location of each entry that Servers has seen.
	surveyed map[string]bool
	// masked holds tokens that are only part of a setting, which Diff must hide too.
	masked []string
	// replan runs Init again on the current content of the files.
	replan func() *Plan
	// journalChanged is set once Undo has removed an agent from a step.
	journalChanged bool
	err            error
}

type file struct {
	path         string
	existed      bool
	before, text string
	// data caches the decoded settings of the text decodedFrom. Some agents keep megabytes in their config.
	data        any
	decodedFrom string
	cursor      confedit.Cursor
	// remove is set if keygrant created the file and it is now empty.
	remove bool
	// first is set if the file must be written before the agents' settings.
	first bool
	// synced is set once syncJournal has run for the file.
	synced bool
}

// NewPlan returns a plan that changes nothing yet.
func NewPlan(m Machine) *Plan {
	p := &Plan{Machine: m, surveyed: map[string]bool{}}
	p.journal, p.err = readJournal(m.Home)
	for _, a := range m.Agents() {
		p.userConfigs = append(p.userConfigs, disk.Target(a.user.file))
	}
	return p
}

// Err returns the first thing that went wrong. A plan with an error cannot be applied.
func (p *Plan) Err() error { return p.err }

func (p *Plan) fail(f *file, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %w", f.path, err)
	}
}

func (p *Plan) advise(format string, args ...any) {
	p.Advice = append(p.Advice, fmt.Sprintf(format, args...))
}

// open returns the plan's copy of a file, and reads it on first use. A missing file is empty.
func (p *Plan) open(path string) *file {
	if target, err := disk.Resolve(path); err == nil {
		path = target
	}
	for _, f := range p.files {
		if f.path == path {
			return f
		}
	}
	f := &file{path: path}
	limit := int64(maxOtherFile)
	if slices.Contains(p.userConfigs, path) {
		limit = maxFile
	}
	var err error
	if f.before, err = disk.ReadText(path, limit); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f.existed, f.text = true, f.before
		p.fail(f, err)
	}
	p.files = append(p.files, f)
	return f
}

func (f *file) changed() bool { return f.text != f.before || f.remove && f.existed }

func (f *file) isTOML() bool { return filepath.Ext(f.path) == ".toml" }

func decode(f *file, text string) (data any, err error) {
	if f.isTOML() {
		return decodeTOML(text)
	}
	err = confedit.DecodeJSON(text, &data)
	return data, err
}

// decodeTOML decodes a file, and refuses one that would take too long to edit. A plan may edit each setting of each
// server, and every edit parses the whole file.
func decodeTOML(text string) (any, error) {
	const most = 1_000_000
	data, err := confedit.DecodeTOML(text)
	if bytes.Count(toJSON(data["mcp_servers"]), []byte(`":`))*strings.Count(text, "=") > most {
		return nil, fmt.Errorf("too large to edit: its server settings multiplied by all its settings are over the limit of %d", most)
	}
	return data, err
}

// get returns the value at path in a file, or nil.
func (p *Plan) get(f *file, path ...string) any {
	if f.decodedFrom != f.text {
		var err error
		f.data, err = decode(f, f.text)
		f.decodedFrom = f.text
		p.fail(f, err)
	}
	return confedit.Get(f.data, path)
}

func toJSON(value any) []byte {
	data, _ := json.Marshal(value) // it is plain data
	return data
}

func equalJSON(a, b any) bool { return bytes.Equal(toJSON(a), toJSON(b)) }

// write sets the value at path, or removes it if value is nil. Unlike set, it records nothing in the journal.
func (p *Plan) write(f *file, path []string, value any) {
	var plain any
	p.fail(f, confedit.DecodeJSON(string(toJSON(value)), &plain))
	p.get(f)
	text, err := "", error(nil)
	switch {
	case f.isTOML():
		text, err = confedit.SetTOML(f.text, path, plain)
	case plain == nil:
		text, err = f.cursor.Remove(f.text, path)
	default:
		text, err = f.cursor.Set(f.text, path, plain)
	}
	p.fail(f, err)
	if err == nil {
		f.text = text
		if f.data != nil {
			f.data, f.decodedFrom = confedit.With(f.data, path, plain), text
		}
	}
}

func (f *file) span(path []string) (start, end int) {
	switch {
	case len(path) == 0:
		return 0, len(f.text)
	case f.isTOML():
		return confedit.SpanTOML(f.text, path)
	}
	return f.cursor.Span(f.text, path)
}

// source returns the source text of the value at path, or "".
func (f *file) source(path []string) string {
	start, end := f.span(path)
	return f.text[start:end]
}

// writeSource replaces the source text of the value at path.
func (p *Plan) writeSource(f *file, path []string, source string) {
	start, end := f.span(path)
	if end == 0 {
		p.fail(f, fmt.Errorf("%s is written in a way that keygrant cannot safely change", strings.Join(path, ".")))
		return
	}
	text := f.text[:start] + source + f.text[end:]
	var value any
	if f.decodedFrom == f.text && !f.isTOML() && confedit.DecodeJSON(source, &value) == nil {
		f.data, f.decodedFrom = confedit.With(f.data, path, value), text
	}
	f.text = text
	p.get(f) // validates the new text, unless it was decoded above
}

func (p *Plan) changed() []*file {
	return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return !f.changed() })
}

// Changed lists the files that the plan would write.
func (p *Plan) Changed() (paths []string) {
	for _, f := range p.changed() {
		paths = append(paths, f.path)
	}
	return paths
}

// Diff returns the changes as a unified diff, with whatever looks like a secret masked.
func (p *Plan) Diff() string {
	var diff strings.Builder
	for _, f := range p.changed() {
		var secrets []redact.Secret
		mask := func(value string) { secrets = append(secrets, redact.Secret{Name: "VALUE", Value: []byte(value)}) }
		data, _ := decode(f, f.before) // prose has no settings
		for _, leak := range leaksIn(nil, data) {
			mask(leak.value)
		}
		for _, token := range p.masked {
			mask(token)
		}
		for _, key := range keyshape.Find(f.before) {
			mask(f.before[key.Start:key.End])
		}
		after := f.text
		if f.remove {
			after = ""
		}
		text, _ := udiff.ToUnified(f.path, f.path, f.before, udiff.Lines(f.before, after), 1) // the edits are consistent
		diff.WriteString(redact.NewSet(secrets).String(text))
	}
	return diff.String()
}

// Apply writes the files, unless one has changed since it was read.
func (p *Plan) Apply() error {
	if p.err != nil {
		return p.err
	}
	unlock, err := disk.Lock(context.Background(), filepath.Join(p.Home, "setup.lock"), 10*time.Second)
	if err != nil {
		return err
	}
	defer unlock()
	if now, _ := readJournal(p.Home); now.text != p.journal.text {
		return errors.New("another keygrant init ran just now, so nothing was written: try again")
	}
	for _, f := range p.changed() {
		if now, _ := disk.ReadText(f.path, maxFile); now != f.before {
			return fmt.Errorf("%s changed just now, so nothing was written: close the agent and try again", f.path)
		}
	}
	// Save the journal before and after the files. After a crash it then has every step that may be in a file.
	if err := p.journal.save(p.Home, true); err != nil {
		return err
	}
	for _, f := range slices.SortedStableFunc(slices.Values(p.changed()), func(a, b *file) int { return a.writeOrder() - b.writeOrder() }) {
		if err := f.save(); err != nil {
			return err
		}
	}
	return p.journal.save(p.Home, false)
}

// writeOrder sorts the writes so that, after a crash, no setting names a shell that does not exist. The agent would then
// fall back to an unconfined shell.
func (f *file) writeOrder() int {
	switch {
	case f.first:
		return -1
	case f.remove:
		return 1
	}
	return 0
}

func (f *file) save() error {
	if f.remove {
		return os.Remove(f.path)
	}
	original, _ := disk.Read(f.path, maxFile) // it may be new
	data, err := disk.EncodedLike(original, f.text)
	if err != nil {
		return err
	}
	if filepath.Ext(f.path) == ".md" {
		return disk.Rewrite(f.path, data, 0o644)
	}
	if strings.HasPrefix(f.text, "#!") {
		return disk.Rewrite(f.path, data, 0o700)
	}
	return disk.Rewrite(f.path, data, 0o600)
}
