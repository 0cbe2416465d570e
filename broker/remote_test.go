package broker_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/deliver/origin"
	"keygrant/internal/redact"
	"keygrant/internal/run"
	"keygrant/internal/sys/control"
)

// A caller is a Launcher that uses a remote server's transport.
type caller func(ctx context.Context, post func() error)

func (c caller) Start(ctx context.Context, command run.Command, _ *redact.Set) (func() run.Exit, error) {
	return func() run.Exit {
		c(ctx, func() error {
			r, _ := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, "", nil)
			response, err := command.Remote.(http.RoundTripper).RoundTrip(r)
			if err != nil {
				return err
			}
			return response.Body.Close()
		})
		return run.Exit{}
	}, nil
}

func TestARemoteServerGetsItsSecretFromAllowToRevoke(t *testing.T) {
	p := newHome(t)
	heard := make(chan string, 10)
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard <- r.Header.Get("Authorization") }))
	defer site.Close()
	serve := func(address, header string, use caller, names ...string) error {
		target, err := origin.Parse(address, []string{header})
		must(t, err)
		r := broker.RemoteRequest{Target: target, Name: "far", Dir: p.dir, Names: names, Env: []string{"OTHER=keygrant://MISSING"}}
		return second(p.RunServer(t.Context(), r, broker.Caller{}, use))
	}
	const bearer = "Authorization: Bearer $K"
	never := func(context.Context, func() error) { t.Error("it started") }
	fails(t, serve(site.URL, "X-Plain: text", never, "K"), "K would not be sent")
	fails(t, serve(site.URL, "Authorization: Bearer $GONE", never), "no secret named GONE")

	p.dialog.will(allow)
	revoked := make(chan error) // revoke waits for the server to end
	must(t, serve(site.URL+"/mcp", "Authorization: Bearer $T", func(ctx context.Context, post func() error) {
		must(t, post())
		go func() {
			revoked <- second(p.supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"far"}}))
		}()
		<-ctx.Done()
		if err := post(); !errors.Is(err, broker.ErrRevoked) {
			t.Errorf("after revoke: %v", err)
		}
	}, "T=K"))
	must(t, <-revoked)
	has(t, p.dialog.last(), "MCP server far to use 1 secret?", "K as T", site.URL+"/mcp", "Authorization: Bearer $T", "(new), on this machine and without TLS")

	p.dialog.will(deny)
	if err := serve(site.URL, bearer, never); !errors.Is(err, approval.ErrDenied) || strings.Contains(p.dialog.last(), "(new)") {
		t.Errorf("%v after %s", err, p.dialog.last())
	}
	if len(heard) != 1 || <-heard != "Bearer "+value {
		t.Error("the server did not get the value exactly once")
	}

	p.dialog.will(allow)
	p.set(admin.Secret{Name: "K", Keep: true, HostBinding: admin.HostBinding{Hosts: []string{"a.localhost"}, ReadOnly: new(true)}})
	fails(t, serve("https://b.localhost/mcp", bearer, never), "K goes only to a.localhost")
	fails(t, serve("https://a.localhost/mcp", bearer, never), "may not be used for POST")
}
