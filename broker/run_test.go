package broker_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/sys/control"
)

func TestNothingButAllowReleases(t *testing.T) {
	p := newHome(t)
	allowWithFault := func(context.Context, *approval.Prompt) (approval.Verdict, error) {
		return approval.Verdict{Outcome: approval.Allow}, errors.New("it crashed")
	}
	for _, c := range []struct {
		answer      answer
		error, logs string
	}{
		{deny, "denied", "request denied"}, // the zero Verdict, with no error
		{silence, "no answer", "request unanswered"},
		{allowWithFault, "it crashed", "request failed"},
	} {
		p.dialog.will(c.answer)
		p.refuses(p.request(c.error), c.error)
		p.endsWith(c.logs)
	}
	p.dialog.will(allow)
	p.runs(p.request(), value)
	p.endsWith("request allowed exit")
	has(t, p.dialog.last(), "Allow it to use 1 secret?", "Real values: K\n", "this command, 15 minutes")
}

func TestAnAllowAfterCancellingComesTooLate(t *testing.T) {
	p := newHome(t)
	ctx, cancel := context.WithCancel(t.Context())
	p.dialog.will(after(cancel, allow))
	if _, err := p.runCommand(ctx, p.request()); !errors.Is(err, context.Canceled) || p.env != nil {
		t.Fatalf("got %v", err)
	}
	p.endsWith("request cancelled")
}

func TestAnAllowThatCannotBeAuditedReleasesNothing(t *testing.T) {
	p := newHome(t)
	log := filepath.Join(p.Home, "audit.jsonl")
	p.dialog.will(after(func() { _, _ = os.Remove(log), os.Mkdir(log, 0o700) }, allow))
	p.refuses(p.request(), "writing the audit log")
}

func TestAGrantCoversOneRequestInOneServer(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "OTHER", Value: []byte("another made-up value")})
	p.dialog.will(allow)
	p.runs(p.request(), value)
	p.runs(p.request(), value)
	p.endsWith("request grant exit")

	elsewhere, more, renamed := p.request(), p.request(), p.request()
	elsewhere.Dir, more.Names, renamed.Names = t.TempDir(), []string{"K", "OTHER"}, []string{"K=OTHER"}
	for _, r := range []broker.AgentRequest{p.request("x"), elsewhere, more, renamed} {
		p.asks(r)
	}
	p.another(true).asks(p.request())

	exec := p.another(false)
	exec.dialog.will(allow)
	exec.runs(exec.request(), value)
	has(t, exec.dialog.last(), "this run only")
	exec.asks(exec.request())
}

func TestRevokingEndsAGrant(t *testing.T) {
	p := newHome(t)
	for _, r := range []control.Revocation{{Secrets: []string{"K"}}, {All: true}} {
		p.dialog.will(allow)
		p.runs(p.request(), value)
		if ended, err := p.another(false).supervisor.Revoke(t.Context(), r); err != nil || ended.Voided != 1 {
			t.Fatalf("%+v, %v", ended, err)
		}
		p.asks(p.request())
	}
	_, err := p.supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"KK"}})
	fails(t, err, "no secret named KK")
}

func TestTwoDenialsSpareThePersonAThird(t *testing.T) {
	p := newHome(t)
	p.asks(p.request())
	p.asks(p.request())
	p.dialog.will(allow)
	p.refuses(p.request(), "denied twice")
	p.runs(p.request("another"), value)
}

func TestASecretReplacedDuringThePromptIsNotReleased(t *testing.T) {
	p := newHome(t)
	other := p.another(false)
	other.dialog.will(allow)
	p.dialog.will(after(func() { other.set(admin.Secret{Name: "K", Value: []byte("a newer value")}) }, allow))
	p.refuses(p.request(), "K was replaced or removed")
	p.endsWith("allowed refused")
}

func TestABadRequestAsksNobody(t *testing.T) {
	p := newHome(t)
	p.dialog.will(allow)
	for why, spoil := range map[string]func(*broker.AgentRequest){
		"no secret named KEY":  func(r *broker.AgentRequest) { r.Names = []string{"KEY"} },
		"no secret is named":   func(r *broker.AgentRequest) { r.Names = nil },
		"two different":        func(r *broker.AgentRequest) { r.Names = []string{"A=K", "A=B"} },
		"looks like a value":   func(r *broker.AgentRequest) { r.Names = []string{"A=hunter2"} },
		"at most 2000":         func(r *broker.AgentRequest) { r.Args = append(r.Args, strings.Repeat("x", 2000)) },
		"not a directory":      func(r *broker.AgentRequest) { r.Dir += "/none" },
		"the reason is over":   func(r *broker.AgentRequest) { r.Caller.Reason = strings.Repeat("x", 501) },
		"not one of the comma": func(r *broker.AgentRequest) { r.Raw = []string{"B"} },
	} {
		r := p.request()
		spoil(&r)
		fails(t, p.Check(r, r.Caller), why)
		p.refuses(r, why)
		p.endsWith("request refused")
	}
}

func TestADamagedStoreIsAnErrorInAServer(t *testing.T) {
	p := newHome(t)
	p.write(filepath.Join(p.Home, "store.json"), "{")
	p.refuses(p.request(), "damaged")
}

func TestAValueTypedIntoADeniedCommandIsNotLogged(t *testing.T) {
	p := newHome(t)
	const typed = "the quick 7 brown foxes & 9 dogs"
	p.set(admin.Secret{Name: "TYPED", Value: []byte(typed)})
	r := p.request(typed)
	r.Names = []string{"TYPED"}
	p.asks(r)
	if log, err := os.ReadFile(filepath.Join(p.Home, "audit.jsonl")); err != nil || strings.Contains(string(log), "brown") {
		t.Fatalf("%s (%v)", log, err)
	}
}

func TestFilesAndPlaceholders(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "BOUND", Value: []byte(value), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}, AllowRaw: new(true)}})
	p.set(admin.Secret{Name: "FILE", Value: []byte(value), File: new(true)})
	r := p.request()
	for _, name := range []string{"BOUND", "FILE"} {
		r.Names = []string{"K=" + name}
		p.dialog.will(allow)
		given, err := p.gets(r)
		if _, gone := os.Stat(given); err != nil || given == "" || gone == nil || strings.Contains(strings.Join(p.env, " "), value) {
			t.Fatalf("%s was given as %q (%v)", name, given, err)
		}
	}
	r.Names, r.Raw = []string{"K=BOUND"}, []string{"BOUND"}
	p.dialog.will(allow)
	p.runs(r, value)
	has(t, p.dialog.last(), "raw value of BOUND")
}

func TestThePolicyTightensACommand(t *testing.T) {
	p := newHome(t)
	p.config("tiers: {overrides: {exec.K: critical}}")
	p.dialog.will(allow)
	p.runs(p.request(), value)
	p.asks(p.request())
	p.config("deny: [exec.K]")
	p.refuses(p.request(), "denied by the policy")
	p.config("deny: 1")
	p.refuses(p.request(), "the policy cannot be loaded")
}

func TestOnlySilenceMovesOnToThePhone(t *testing.T) {
	p := newHome(t)
	fails(t, p.supervisor.TestPhone(t.Context(), broker.Caller{}), "phone pair")
	p.dialog.will(allow, silence, deny, silence)
	must(t, p.apply(admin.PairPhone{Summary: "a phone", Fingerprint: "12 34", Private: []byte("x")}))
	p.phone.will(allow, allow, after(func() { must(t, p.apply(admin.UnpairPhone{})) }, allow))
	must(t, p.supervisor.TestPhone(t.Context(), broker.Caller{}))
	p.runs(p.request(), value)
	p.endsWith("request unanswered allowed exit")
	p.refuses(p.request("denied"), "denied")
	p.refuses(p.request("unpaired"), "unpaired before it answered")
}

func TestATerminalServesWhereNoDialogCan(t *testing.T) {
	p := newHome(t).another(false)
	p.terminal.will(allow)
	p.runs(p.request(), value)
	p.endsWith("request unavailable allowed exit")
}

func TestARevocationWhileAPasswordManagerWorksStopsTheCommand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for op is a shell script")
	}
	p := newHome(t)
	p.set(admin.Secret{Name: "M", From: "op://dev/m/key"})
	began, resume := filepath.Join(p.dir, "began"), filepath.Join(p.dir, "resume")
	syscall.ForkLock.RLock()
	err := os.WriteFile(filepath.Join(p.dir, "op"), []byte("#!/bin/sh\n: > "+began+"; until [ -e "+resume+" ]; do sleep 0.01; done; echo made-up"), 0o700)
	syscall.ForkLock.RUnlock()
	must(t, err)
	go func() {
		for _, err := os.Stat(began); err != nil; _, err = os.Stat(began) {
			time.Sleep(time.Millisecond)
		}
		_, _ = p.supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"M"}})
		_ = os.WriteFile(resume, nil, 0o600)
	}()
	r := p.request()
	r.Names, p.Environ = []string{"M"}, []string{"PATH=" + p.dir + ":/usr/bin:/bin"}
	p.dialog.will(allow)
	p.refuses(r, "revoked")
}
