package broker_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/project/importer"
	"keygrant/internal/sys/control"
)

func TestWhateverLosesOrExposesTakesAnApproval(t *testing.T) {
	p := newHome(t)
	ctx := t.Context()
	for question, do := range map[string]func() error{
		"Replace the secret K?": func() error { return second(p.admin.Apply(ctx, admin.Secret{Name: "K", Value: []byte("x")})) },
		"Change how K":          func() error { return second(p.admin.Apply(ctx, admin.Secret{Name: "K", Keep: true, File: new(true)})) },
		"Remove K":              func() error { return p.remove("K") },
		"back in plain text?": func() error {
			return second(p.admin.Reveal(ctx, "keygrant init --undo", importer.Undo{}, []string{"K"}, []string{"f"}))
		},
		"Change keygrant's": func() error { return p.apply(admin.SetPassphrase{}) },
		"Let this phone":    func() error { return p.apply(admin.PairPhone{}) },
		"store NEW": func() error {
			return p.apply(admin.SecretRequest{Address: "NEW", Where: admin.Where{Dir: p.dir}})
		},
		"to a backup?": func() error {
			_, _, err := p.admin.Backup(ctx, filepath.Join(p.dir, "backup"), admin.Selection{})
			return err
		},
	} {
		p.dialog.will(deny)
		if err := do(); !errors.Is(err, approval.ErrDenied) {
			t.Fatalf("%s: %v", question, err)
		}
		has(t, p.dialog.last(), question)
		p.endsWith("request denied")
	}
	p.dialog.will(allow)
	p.runs(p.request(), value)
}

func TestChangesThatAreAllowed(t *testing.T) {
	p := newHome(t)
	ctx := t.Context()
	p.dialog.will(allow, allow, typing("a typed value"), allow, allow)
	p.set(admin.Secret{Name: "K", Keep: true, Description: new("kept")})
	values, err := p.admin.Reveal(ctx, "keygrant init --undo", importer.Undo{}, []string{"K"}, nil)
	if must(t, err); string(values["K"]) != value {
		t.Fatalf("got %q", values)
	}
	p.endsWith("request allowed export")
	must(t, p.apply(admin.SecretRequest{Address: "NEW", Where: admin.Where{Dir: p.dir}}))
	must(t, p.remove("K"))
	r := p.request()
	r.Names = []string{"K=NEW"}
	p.runs(r, "a typed value")
	if list, _, err := p.admin.List(p.dir, false); err != nil || len(list) != 1 || list[0].LastUsed.IsZero() {
		t.Fatalf("%+v, %v", list, err)
	}
	if place, err := p.supervisor.CheckStore(ctx); place != "files" || err != nil {
		t.Fatalf("%s, %v", place, err)
	}
}

func TestABackupRestoresWhatWasLost(t *testing.T) {
	p := newHome(t)
	file := filepath.Join(p.dir, "backup")
	p.dialog.will(typing("backup phrase"), allow, typing("backup phrase"), allow, allow)
	_, _, err := p.admin.Backup(t.Context(), file, admin.Selection{})
	must(t, err)
	p.set(admin.Secret{Name: "K", Value: []byte("x")})
	if done, err := p.admin.Apply(t.Context(), admin.Restore{File: file, Dir: p.dir}); done.Written != 1 || done.Restored.Same != 0 || err != nil {
		t.Fatal(done, err)
	}
	has(t, p.dialog.last(), "Go back to the older values", "These are replaced")
	p.runs(p.request(), value)
}

func TestAnEditedStoreRunsNothingUntilItIsTrusted(t *testing.T) {
	p := newHome(t)
	file := filepath.Join(p.Home, "store.json")
	old, err := os.ReadFile(file)
	must(t, err)
	p.set(admin.Secret{Name: "NEW", Value: []byte(value)})
	p.write(file, string(old))
	p.refuses(p.request(), "outside keygrant")
	p.dialog.will(allow, allow)
	must(t, p.apply(admin.Trust{Dir: p.dir}))
	p.runs(p.request(), value)
}

// lockedServer returns a server with no key and nobody to ask, which is the only process that listens.
func lockedServer(t *testing.T) *process {
	p := newHome(t)
	p.Close()
	server := p.another(true)
	server.Listen()
	return server
}

func TestApproveSendsTheValuesAndNotTheKey(t *testing.T) {
	server := lockedServer(t)
	for _, c := range []struct {
		answer answer
		want   string
	}{{allow, value}, {deny, ""}} {
		got := make(chan string)
		go func() {
			given, _ := server.gets(server.request("with", c.want))
			got <- given
		}()
		person := server.another(false)
		person.terminal.will(c.answer)
		_, err := person.supervisor.Approve(t.Context(), os.Getpid(), server.untilWaiting())
		person.Close()
		if given := <-got; given != c.want || (err == nil) != (c.want != "") {
			t.Fatalf("the command got %q (%v)", given, err)
		}
	}
	server.dialog.will(func(_ context.Context, p *approval.Prompt) (approval.Verdict, error) {
		if !p.Locked() {
			t.Error("the server has the key")
		}
		return approval.Verdict{}, nil
	})
	server.refuses(server.request("again"), "denied")
}

func TestUnlockLastsUntilRevokeAll(t *testing.T) {
	server := lockedServer(t)
	person := server.another(false)
	person.dialog.will(allow)
	must(t, person.supervisor.Unlock(t.Context(), control.Process{PID: os.Getpid()}))
	server.endsWith("request allowed unlock")
	click := func(context.Context, *approval.Prompt) (approval.Verdict, error) {
		return approval.Verdict{Outcome: approval.Allow}, nil
	}
	server.dialog.will(click, click)
	server.runs(server.request(), value)
	if status, err := person.supervisor.Status(t.Context()); err != nil || !status.Passphrase || status.Secrets != 1 {
		t.Fatalf("%+v, %v", status, err)
	}
	_, err := person.supervisor.Revoke(t.Context(), control.Revocation{All: true})
	must(t, err)
	server.refuses(server.request(), "revoked")
}
