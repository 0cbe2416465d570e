package broker_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/broker/supervise"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/internal/deliver/scratch"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/run/confine"
	"keygrant/internal/run/subprocess"
	"keygrant/secrets"
	"keygrant/secrets/backup"
)

const (
	passphrase = "made-up passphrase"
	value      = "k7Qz9wLp2xMadeUp4Tests"
)

func TestMain(m *testing.M) {
	confine.Main()
	subprocess.Main()
	scratch.Main()
	secrets.WorkFactor, backup.WorkFactor = 1, 1
	os.Exit(m.Run())
}

// An answer is what a person does with one prompt.
type answer func(context.Context, *approval.Prompt) (approval.Verdict, error)

// typing allows, with the passphrase if it is asked for, and then text.
func typing(text string) answer {
	return func(_ context.Context, p *approval.Prompt) (v approval.Verdict, err error) {
		if p.Locked() {
			err = p.Lock.Open(passphrase)
		}
		if err == nil && p.Input != nil {
			err = p.Input.Accept(text)
		}
		return approval.Verdict{Outcome: approval.Allow}, err
	}
}

func failing(err error) answer {
	return func(context.Context, *approval.Prompt) (approval.Verdict, error) { return approval.Verdict{}, err }
}

// after does something while the prompt is open, and then answers.
func after(do func(), then answer) answer {
	return func(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
		do()
		return then(ctx, p)
	}
}

var (
	allow   = typing("")
	deny    = failing(nil)
	silence = failing(approval.ErrSilence)
)

// A channel gives its answers in turn. With none left, it is unavailable.
type channel struct {
	mu      sync.Mutex
	answers []answer
	shown   []string
}

func (c *channel) will(answers ...answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers = append(c.answers, answers...)
}

func (c *channel) Check() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.answers) == 0 {
		return approval.Unavailable("nobody is there")
	}
	return nil
}

func (c *channel) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	if err := c.Check(); err != nil {
		return approval.Verdict{}, err
	}
	rows, _ := p.Layout(approval.Screen{Widths: []int{500}, Rows: 500})
	c.mu.Lock()
	next := c.answers[0]
	c.answers, c.shown = c.answers[1:], append(c.shown, approval.Draw(rows, "", approval.Row.String))
	c.mu.Unlock()
	return next(ctx, p)
}

func (c *channel) last() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown[len(c.shown)-1]
}

func (c *channel) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.shown)
}

type phone struct{ *channel }

func (phone) Check(context.Context) error { return nil }
func (phone) Topic() string               { return "topic" }

// A process is a broker on a scratch home, whose commands are noted and not started.
type process struct {
	*broker.Broker
	*testing.T
	admin                   *admin.Admin
	supervisor              *supervise.Supervisor
	dir                     string
	dialog, terminal, phone *channel
	// env is the environment of the last command, and running its context.
	env     []string
	running chan context.Context
}

// newHome returns a server that has the key, on a home of files that holds K.
func newHome(t *testing.T) *process {
	t.Parallel()
	home := t.TempDir()
	_, err := secrets.Open(home).Create(t.Context(), secrets.InFiles, passphrase)
	must(t, err)
	p := (&process{T: t, Broker: broker.New(broker.Config{Home: home}), dir: t.TempDir()}).another(true)
	p.dialog.will(allow)
	p.set(admin.Secret{Name: "K", Value: []byte(value)})
	return p
}

// another returns a process on the same home, without the key.
func (p *process) another(server bool) *process {
	n := &process{T: p.T, dir: p.dir, dialog: &channel{}, terminal: &channel{}, phone: &channel{}}
	n.Broker = broker.New(broker.Config{Home: p.Home, Role: "test", Server: server, Channels: broker.Channels{
		Dialog: n.dialog, Terminal: n.terminal,
		Phone: func([]byte) (approval.Remote, error) { return phone{n.phone}, nil },
	}})
	n.admin, n.supervisor = n.Admin, n.Supervisor
	p.Cleanup(n.Close)
	return n
}

func (p *process) Start(ctx context.Context, c run.Command, _ *redact.Set) (func() run.Exit, error) {
	p.env = c.Env
	return func() run.Exit {
		if p.running != nil {
			p.running <- ctx
			<-ctx.Done()
		}
		return run.Exit{}
	}, nil
}

func (p *process) request(args ...string) broker.AgentRequest {
	self, _ := os.Executable()
	return broker.AgentRequest{Args: append([]string{self}, args...), Dir: p.dir, Names: []string{"K"}, Launcher: p}
}

// runCommand runs r as an agent's command in a server, and elsewhere as a person's.
func (p *process) runCommand(ctx context.Context, r broker.AgentRequest) (run.Exit, error) {
	if p.Server {
		exit, _, err := p.RunAgent(ctx, r)
		return exit, err
	}
	if r.Args == nil {
		r.Args = run.SystemShell().Command(r.Script).Args
	}
	return p.Exec(ctx, broker.ExecRequest{
		Args: r.Args, Dir: r.Dir, Env: r.Env, Names: r.Names, Raw: r.Raw, Choice: r.Choice, Launcher: r.Launcher, Caller: r.Caller,
	})
}

// gets returns what the command of r was given as K.
func (p *process) gets(r broker.AgentRequest) (string, error) {
	p.env = nil
	_, err := p.runCommand(p.Context(), r)
	for _, pair := range p.env {
		if given, ok := strings.CutPrefix(pair, "K="); ok {
			return given, err
		}
	}
	return "", err
}

func (p *process) runs(r broker.AgentRequest, want string) {
	p.Helper()
	if got, err := p.gets(r); got != want || err != nil {
		p.Fatalf("the command got %q (%v), want %q", got, err, want)
	}
}

func (p *process) refuses(r broker.AgentRequest, why string) {
	p.Helper()
	_, err := p.gets(r)
	if fails(p.T, err, why); p.env != nil {
		p.Fatal("the command was started")
	}
}

// asks checks that r is put to the person, who denies it.
func (p *process) asks(r broker.AgentRequest) {
	p.Helper()
	before := p.dialog.count()
	p.dialog.will(deny)
	if p.refuses(r, "denied"); p.dialog.count() == before {
		p.Fatal("nobody was asked")
	}
}

func (p *process) set(s admin.Secret) {
	p.Helper()
	_, err := p.admin.Apply(p.Context(), s)
	must(p.T, err)
}

func (p *process) remove(names ...string) error {
	return p.apply(admin.Remove{Dir: p.dir, Addresses: names})
}

func (p *process) apply(change admin.Change) error { return second(p.admin.Apply(p.Context(), change)) }

func (p *process) write(path, text string) {
	must(p.T, os.WriteFile(path, []byte(text), 0o600))
}

func (p *process) config(text string) {
	p.write(filepath.Join(p.dir, "keygrant.config.yaml"), "apiVersion: knotrust/v1\nkind: PolicyBundle\n"+text)
}

func (p *process) records() (records []audit.Record) {
	must(p.T, audit.Open(p.Home).Select(p.Context(), audit.Filter{}, func(r audit.Record) { records = append(records, r) }))
	return records
}

// endsWith checks the last events or verdicts of the audit log.
func (p *process) endsWith(want string) {
	p.Helper()
	story := ""
	for _, r := range p.records() {
		story += " " + cmp.Or(r.Verdict, string(r.Event))
	}
	if !strings.HasSuffix(story, " "+want) {
		p.Fatalf("the log says%s, want %s", story, want)
	}
}

func (p *process) untilWaiting() (id string) {
	for p.Waiting() == 0 {
		time.Sleep(time.Millisecond)
	}
	records := p.records()
	return records[len(records)-1].Request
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

// labelPadding aligns the rows of a prompt, and depends on its longest label.
var labelPadding = regexp.MustCompile(`: +`)

func has(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) && !strings.Contains(labelPadding.ReplaceAllString(text, ": "), want) {
			t.Fatalf("%q is missing from:\n%s", want, text)
		}
	}
}

func second[T any](_ T, err error) error { return err }
