//go:build linux && interop

package windows

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestNodeSendsABoundKeyThatItDoesNotHold(t *testing.T) {
	w := emptyDesk(t)
	heard := make(chan string, 1)
	api := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard <- r.Header.Get("Authorization") }))
	t.Cleanup(api.Close)
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	w.set("K", value, "--host", api.Listener.Addr().String(), "--ca", "ca.pem")
	w.write("app.js", `require('fs').writeFileSync('held', process.env.K)
fetch(process.argv[2], {headers: {authorization: process.env.K}}).then(reply => console.log('status', String(reply.status)))`)

	p := w.start("exec", "K", "--", "node", "app.js", api.URL)
	w.allow()
	p.exits(0, "status 200")
	equal(t, <-heard, value)
	lacks(t, w.read("held"), value)
}
