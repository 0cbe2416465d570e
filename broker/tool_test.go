package broker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
)

func (p *process) call(tool, arguments string) broker.ToolCall {
	dir, _ := disk.RealDir(p.dir)
	return broker.ToolCall{Server: "files", Name: tool, Arguments: []byte(arguments), Dir: dir}
}

// sends checks that a call goes to its server, after these answers and no other.
func (p *process) sends(call broker.ToolCall, want bool, answers ...answer) {
	p.Helper()
	p.dialog.will(append(answers, failing(errors.New("one prompt too many")))...)
	sent := false
	err := p.Permit(p.Context(), call, broker.Caller{}, func() { sent = true })
	if sent != want || (err == nil) != want || len(p.dialog.answers) != 1 {
		p.Fatalf("sent is %v (%v), with %d answers unused", sent, err, len(p.dialog.answers)-1)
	}
	p.dialog.answers = nil
}

func TestTiersDecideACall(t *testing.T) {
	p := newHome(t)
	p.sends(p.call("write", `{}`), true) // no config
	p.config("tiers: {overrides: {files.read: routine, files.wipe: critical}}\ndeny: [files.format]")
	p.sends(p.call("read", `{}`), false, deny) // not trusted yet
	p.dialog.will(allow)
	must(t, p.apply(admin.Trust{Dir: p.dir}))
	if err := p.apply(admin.Trust{Dir: p.dir}); !errors.Is(err, admin.ErrNothingToTrust) {
		t.Fatal(err)
	}
	p.sends(p.call("read", `{}`), true)

	p.sends(p.call("write", `{"path":"\u0061"}`), true, allow)
	has(t, p.dialog.last(), "files.write", `path: "a"`, "sensitive")
	p.sends(p.call("write", `{"path":"\u0061"}`), true)
	p.sends(p.call("write", `{"path":"b"}`), false, deny)
	p.sends(p.call("wipe", `{}`), true, allow)
	p.sends(p.call("wipe", `{}`), false, deny)
	p.sends(p.call("format", `{}`), false)
	fails(t, p.CheckToolName(t.Context(), p.call("format", `{}`)), "denied by the policy")
}

func TestOnlyAnApprovedCallCanBeContinued(t *testing.T) {
	p := newHome(t)
	p.config("tiers: {overrides: {files.wipe: critical}}")
	first, next := p.call("wipe", `{"a":1,"b":2}`), p.call("wipe", `{"b":2,"a":1}`)
	next.Resumes = new("state")
	p.ExpectInput(first, "state") // a front end's word alone
	p.sends(next, false, silence)

	p.sends(first, true, allow)
	p.sends(next, false, silence) // the server has asked for nothing
	p.ExpectInput(first, "state")
	p.sends(next, true)
	p.sends(next, false, silence) // one round for each time that it asks

	p.ExpectInput(next, "state")
	_, _ = p.supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"files"}})
	p.sends(next, false, silence)
}

func TestAStandingGrantCoversOnlyWhatItNames(t *testing.T) {
	p := newHome(t)
	p.NoPassthrough()
	p.dialog.will(allow)
	g := admin.StandingGrant{Server: "files", Tool: "write*", TierCap: "sensitive", Resources: map[string]string{"path": "/notes/*"}}
	done, err := p.admin.Apply(t.Context(), admin.AddGrant{StandingGrant: g, Life: time.Hour, Dir: p.dir})
	id := done.Grant
	must(t, err)
	p.sends(p.call("write", `{"path":["/notes/a"]}`), true)
	d, err := p.supervisor.Explain(t.Context(), p.call("write", `{"path":"/notes/a"}`))
	must(t, err)
	has(t, d.Rule, id)
	for _, arguments := range []string{`{"path":"/notes/../etc"}`, `{"path":["/notes/a","/b"]}`, `{}`} {
		p.sends(p.call("write", arguments), false, deny)
	}
	p.sends(p.call("write_and_delete", `{"path":"/notes/a"}`), false, deny)
	if ended, err := p.another(false).supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{id}}); err != nil || ended.Voided != 1 {
		t.Fatalf("%+v, %v", ended, err)
	}
	p.sends(p.call("write", `{"path":"/notes/a"}`), false, deny)
}

func TestRevocationEndsAServersLease(t *testing.T) {
	p := newHome(t)
	r := broker.ServerRequest{Name: "files", Args: p.request().Args, Dir: p.dir}
	_, err := p.RunServer(t.Context(), r, broker.Caller{}, p) // with no secret, nobody is asked
	must(t, err)

	r.Names, p.running = []string{"K"}, make(chan context.Context)
	p.dialog.will(allow)
	exited, began := make(chan error), time.Now()
	go func() {
		_, err := p.RunServer(t.Context(), r, broker.Caller{}, p)
		exited <- err
	}()
	life := <-p.running
	ended, err := p.another(false).supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"K"}})
	must(t, <-exited)
	// On a slow machine the server can find the revocation in the file first, and then is not counted.
	if err != nil || len(ended.Stopped) != 1 && time.Since(began) < time.Second || !errors.Is(context.Cause(life), broker.ErrRevoked) {
		t.Fatalf("%+v, %v", ended, err)
	}
}
