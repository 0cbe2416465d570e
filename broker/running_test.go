package broker_test

import (
	"context"
	"fmt"
	"testing"

	"keygrant/broker/admin"
	"keygrant/broker/supervise"
	"keygrant/internal/sys/control"
)

func TestRevokeNamesTheCommandsThatHoldASecretAndCanStopThem(t *testing.T) {
	p := newHome(t)
	p.set(admin.Secret{Name: "API", Value: []byte("made-up-api-key"), HostBinding: admin.HostBinding{Hosts: []string{"api.example"}}})
	p.set(admin.Secret{Name: "UNUSED", Value: []byte("made-up-unused")})
	r := p.request()
	r.Names, p.running = []string{"K", "API"}, make(chan context.Context)
	p.dialog.will(allow)
	exited := make(chan error, 1)
	go func() { exited <- second(p.runCommand(t.Context(), r)) }()
	life := <-p.running

	revoke := func(name string, stop bool, stopped, holding int) supervise.Revoked {
		t.Helper()
		ended, err := p.another(false).supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{name}, Stop: stop})
		if err != nil || len(ended.Stopped) != stopped || len(ended.Holding) != holding || (life.Err() != nil) != (stopped > 0) {
			t.Fatalf("revoking %s: %+v, %v", name, ended, err)
		}
		return ended
	}
	revoke("UNUSED", true, 0, 0)
	has(t, fmt.Sprintf("%+v", revoke("API", false, 0, 1).Holding), "Label:K Placeholder:false Revoked:false", "Label:API Placeholder:true Revoked:true")

	// A secret that has been removed can still be named.
	p.dialog.will(allow)
	must(t, p.remove("K"))
	revoke("K", true, 1, 0)
	must(t, <-exited)
	fails(t, second(p.supervisor.Revoke(t.Context(), control.Revocation{Secrets: []string{"K"}, Stop: true})), "no secret named K")
}
