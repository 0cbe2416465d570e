package admin_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"keygrant/broker/admin"
	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/gate"
	"keygrant/internal/approval"
	"keygrant/secrets"
	"keygrant/secrets/backup"
)

// These tests run no command. Those that check what a command gets after a change are the broker's.

const (
	passphrase = "made-up passphrase"
	value      = "k7Qz9wLp2xMadeUp4Tests"
)

func TestMain(m *testing.M) {
	secrets.WorkFactor, backup.WorkFactor = 1, 1
	os.Exit(m.Run())
}

// An answer is what a person does with one prompt.
type answer struct {
	allows bool
	text   string
	// meanwhile runs while the prompt is open.
	meanwhile func()
}

var allow, deny = typing(""), answer{}

func typing(text string) answer { return answer{allows: true, text: text} }

func after(do func(), afterCommit answer) answer {
	afterCommit.meanwhile = do
	return afterCommit
}

// A person gives their answers in turn.
type person struct {
	answers []answer
	shown   string
}

func (c *person) will(answers ...answer) { c.answers = append(c.answers, answers...) }
func (c *person) last() string           { return c.shown }
func (*person) Check() error             { return nil }

func (c *person) Ask(_ context.Context, p *approval.Prompt) (v approval.Verdict, err error) {
	rows, _ := p.Layout(approval.Screen{Widths: []int{500}, Rows: 500})
	c.shown = approval.Draw(rows, "", approval.Row.String)
	if len(c.answers) == 0 {
		return v, errors.New("no prompt was expected: " + c.shown)
	}
	next := c.answers[0]
	c.answers = c.answers[1:]
	if next.meanwhile != nil {
		next.meanwhile()
	}
	if !next.allows {
		return v, nil
	}
	if p.Locked() {
		err = p.Lock.Open(passphrase)
	}
	if p.Input != nil {
		err = errors.Join(err, p.Input.Accept(next.text))
	}
	return approval.Verdict{Outcome: approval.Allow}, err
}

// A process is an Admin on a scratch home.
type process struct {
	*testing.T
	admin     *admin.Admin
	home, dir string
	dialog    *person
}

// newHome returns a process that has the key, on a home of files that holds K.
func newHome(t *testing.T) *process {
	t.Parallel()
	p := &process{T: t, home: t.TempDir(), dir: t.TempDir()}
	_, err := secrets.Open(p.home).Create(t.Context(), secrets.InFiles, passphrase)
	must(t, err)
	p = p.another()
	p.dialog.will(allow)
	p.set(admin.Secret{Name: "K", Value: []byte(value)})
	return p
}

// another returns a process on the same home, without the key.
func (p *process) another() *process {
	n := *p
	n.dialog = &person{}
	n.admin = admin.New(gate.New(gate.Config{Home: p.home, Role: "test", Channels: ask.Channels{Dialog: n.dialog, Terminal: n.dialog}}))
	return &n
}

func (p *process) apply(change admin.Change) error { return second(p.admin.Apply(p.Context(), change)) }

func (p *process) set(s admin.Secret) {
	p.Helper()
	must(p.T, p.apply(s))
}

func (p *process) remove(names ...string) error {
	return p.apply(admin.Remove{Dir: p.dir, Addresses: names})
}

// imports makes a repository of files, moves its secrets and goes there.
func (p *process) imports(name string, texts map[string]string) {
	p.Helper()
	tree := fstest.MapFS{".git": {Mode: fs.ModeDir}}
	for path, text := range texts {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	p.dir = filepath.Join(p.TempDir(), name)
	must(p.T, os.CopyFS(p.dir, tree))
	files, err := p.admin.ReadFiles(p.dir, nil)
	must(p.T, err)
	p.admin.ReviewImport(p.Context(), files)
	must(p.T, p.apply(admin.Import(files)))
	for _, f := range files {
		must(p.T, f.Rewrite())
	}
}

// locates returns the secret that an address means here, with a value unless that is empty.
func (p *process) locates(address, text string) admin.Secret {
	p.Helper()
	s, err := p.admin.Locate(p.Context(), address, admin.Where{Dir: p.dir})
	must(p.T, err)
	s.Value, s.Keep = []byte(text), text == ""
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want an error with %q", err, why)
	}
}

func has(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("%q is missing from:\n%s", want, text)
		}
	}
}

func second[T any](_ T, err error) error { return err }
