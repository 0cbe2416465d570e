//go:build linux

package integration

import (
	"net"
	"strings"
	"testing"
)

func TestABoundKeyLeavesOtherHostsAloneAndWorksInsideAnExec(t *testing.T) {
	w, api := boundServer(t)
	second := w.site("second")
	w.set("INNER", madeUpValue(1), "--host", api.host+","+second.host, "--ca", w.write("both.pem", w.read(api.ca)+w.read(second.ca)))
	closed, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	must(t, err)
	must(t, closed.Close())
	_, port, _ := net.SplitHostPort(closed.Addr().String())
	w.write("inner.sh", strings.NewReplacer("API", api.url, "SECOND", second.url).Replace(`
		curl -s -u "me:$K" API/outer; curl -s -u "me:$INNER" API/inner SECOND/inner; curl -s -u "me:$K" -H "X-Also: $INNER" API/both`))
	p := w.unmasked(`curl -s http://127.0.0.2:` + port + `; echo "closed $?"; ` + binary + ` exec K,INNER -- sh inner.sh`)
	w.asked("INNER").allow()
	printed := p.exits(0, "Ask for both in one command", "closed 7\nhello [K:REDACTED]")
	equal(t, strings.Count(printed, "hello [INNER:REDACTED]"), 2)
	has(t, api.heard.String(), "/outer key="+value, "/inner key="+madeUpValue(1))
	has(t, second.heard.String(), "/inner key="+madeUpValue(1))
	lacks(t, api.heard.String(), "/both")
}
