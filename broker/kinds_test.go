package broker_test

import (
	"context"
	"path/filepath"
	"testing"

	"keygrant/broker"
	"keygrant/internal/approval"
)

func TestOnlyAnAgentsCommandEarnsOrUsesAGrant(t *testing.T) {
	p := newHome(t)
	r := p.request()
	kinds := map[string]func() error{
		"this run only": func() error {
			return second(p.Exec(t.Context(), broker.ExecRequest{Args: r.Args, Dir: r.Dir, Names: r.Names, Launcher: p}))
		},
		"until it exits": func() error {
			server := broker.ServerRequest{Name: "files", Args: r.Args, Dir: r.Dir, Names: r.Names}
			return second(p.RunServer(t.Context(), server, broker.Caller{}, p))
		},
	}
	for covers, ask := range kinds {
		p.dialog.will(func(ctx context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
			if prompt.Pass != nil {
				t.Errorf("%s: a pass was offered", covers)
			}
			return allow(ctx, prompt)
		})
		must(t, ask())
		has(t, p.dialog.last(), covers)
	}
	if grants := p.Gate().Grants.List(); len(grants) != 0 {
		t.Fatalf("they earned %+v", grants)
	}

	p.dialog.will(allow)
	p.runs(r, value)
	p.runs(r, value)
	for _, ask := range kinds {
		p.dialog.will(deny)
		fails(t, ask(), "denied")
	}
	p.dialog.will(deny)
	_, _, err := p.RunAndStore(t.Context(), broker.StoreRequest{AgentRequest: r, Address: "NEW"})
	fails(t, err, "denied")
}

func TestADeniedCommandStillSaysWhetherItHasChanged(t *testing.T) {
	p := newHome(t)
	r := p.request()
	p.dialog.will(deny)
	_, reading, err := p.RunAgent(t.Context(), r)
	if fails(t, err, "denied"); !reading.Unchanged(t.Context()) {
		t.Error("nothing has changed")
	}
	p.dialog.will(allow)
	if must(t, p.remove("K")); reading.Unchanged(t.Context()) {
		t.Error("its secret is gone")
	}

	r.Dir = filepath.Join(r.Dir, "absent")
	if _, reading, err = p.RunAgent(t.Context(), r); err == nil || reading.Unchanged != nil {
		t.Errorf("a command that could not be planned has a reading (%v)", err)
	}
}
