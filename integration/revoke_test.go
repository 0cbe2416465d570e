//go:build unix

package integration

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestRevocationStopsAWrappedServer(t *testing.T) {
	w := server(t)
	cmd := w.command(binary, append([]string{"wrap", "--server", "raw", "K", "--", "sh", "-c", `echo $$ >pid; exec "$@"`, "sh"}, role("raw")...)...)
	in, err := cmd.StdinPipe()
	must(t, err)
	c := &wire{process: w.spawn(cmd), in: in}
	c.send(`{"id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	w.asked("Real values: K").allow()
	c.gets(`"id":"hello"`)
	c.send(`{"method":"notifications/initialized"}`)
	c.send(`{"id":"a","method":"resources/subscribe","params":{"uri":"kept"}}`).gets()
	c.send(`{"id":"b","method":"resources/subscribe","params":{"uri":"dropped"}}`).gets()
	c.send(`{"id":"c","method":"resources/unsubscribe","params":{"uri":"dropped"}}`).gets()

	// A call in flight is told why it will never be answered.
	c.call("hang", "{}")
	w.until("the call", func() bool { return strings.Contains(w.read("heard"), "hang") })
	w.start("revoke", "--all").exits(0)
	c.gets("revoked")
	w.untilGone(w.pidIn("pid"))
	c.asks("look", "{}", "Real values: K")

	// The next server hears how the client set up the last.
	w.write("heard", "")
	c.allowed("look", "{}", "Real values: K")
	has(t, w.read("heard"), `"initialize"`, "notifications/initialized", "kept")
	lacks(t, w.read("heard"), "dropped", "hang")

	// Any request could use the secret, and a suspended wrap cannot be told.
	c.signal(syscall.SIGSTOP)
	c.send(`{"id":"read","method":"resources/read"}`)
	w.start("revoke", "raw").exits(0)
	c.signal(syscall.SIGCONT)
	d := w.asked("Real values: K")
	lacks(t, w.read("heard"), "resources/read")
	d.allow()
	c.gets(`"id":"read"`)

	w.allowed("rm", "K").exits(0)
	w.untilGone(w.pidIn("pid"))
	c.call("look", "{}").gets("no secret named K")
}

func TestWrapTakesCallsAsFastAsTheyCome(t *testing.T) {
	w := bare(t)
	c := w.wrapRaw()
	c.passes("look", "{}")
	const calls = 1500 // more than may be held at once
	for id := range calls {
		c.send(callLine(100+id, "look", "{}"))
	}
	w.until("the answers", func() bool { return strings.Count(c.stdout.String(), "\n") > calls })
	lacks(t, c.stdout.String(), "too many")
}

func TestDeletingAConfigDoesNotEndTheAsking(t *testing.T) {
	w := server(t)
	w.write(configFile, "deny: [raw.write]")
	running := w.wrapRaw()
	running.call("write", "{}").gets("denied by the policy")
	must(t, os.Remove(w.path(configFile)))
	running.asks("write", "{}", "sensitive")
	w.wrapRaw("--ask").asks("delete", "{}", "critical")
	w.wrapRaw().passes("write", "{}")
}

func TestRevocationClosesAnOpenStream(t *testing.T) {
	need(t, "curl")
	w := emptyServer(t)
	api := w.site("api")
	t.Cleanup(func() { close(api.proceed) })
	w.set("K", value, "--host", api.host, "--ca", api.ca)
	// Both streams must end. Only HTTP/1.1 tells how, as curl 7.88 sometimes exits with 0 when an HTTP/2 stream is aborted.
	get := `curl -sN -H "Authorization: Bearer $K" ` + api.url + "/events"
	stream := w.start("exec", "K", "--", "sh", "-c", get+" --http2 -o events2 & "+get+" --http1.1 -o events || echo cut; wait")
	w.asked().allow()
	w.until("the first events", func() bool { return w.exists("events") && w.exists("events2") })
	w.start("revoke", "K").exits(0)
	stream.exits(0, "cut", "K was revoked, so its open connections were closed")
}
