//go:build linux && interop

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// typeScriptClient connects the official TypeScript client, which checks each message against the protocol's schema.
func (w *world) typeScriptClient(era, server string) *process {
	w.t.Helper()
	return w.spawn(w.command("node", append([]string{"current.mjs", era, binary}, wrappedSDK(server)...)...))
}

func (p *process) untilPrinted(text string) {
	p.w.t.Helper()
	p.w.until(text, func() bool { return strings.Contains(p.stdout.String(), text) || !p.running() })
	has(p.w.t, p.stdout.String()+p.stderr.String(), text)
}

func typeScriptDesk(t *testing.T) *world {
	t.Helper()
	need(t, "node", "tsc")
	w := desk(t)
	tsc, _ := exec.LookPath("tsc")
	must(t, os.Symlink(filepath.Dir(filepath.Dir(tsc)), w.path("node_modules")))
	script, err := os.ReadFile("testdata/clients/current.mjs")
	must(t, err)
	w.write("current.mjs", string(script))
	w.write("extras", "old")
	return w
}

func TestInteropTheTypeScriptClientTakesRecordedReplies(t *testing.T) {
	w := typeScriptDesk(t)
	w.seenSlowly("sdk")
	w.write("extras", "new")
	p := w.typeScriptClient("auto", "sdk")
	p.untilPrinted("before: delete_all old show; old; old; old")
	w.dialog("Real values: K").allow()
	p.exits(0, modern, `"toolsListChanged":true`, "after: delete_all new show; new; new; new")
}

func TestInteropTheTypeScriptClientTakesStandIns(t *testing.T) {
	// A client that knows the era sends no handshake. One that asks falls back to the earlier era.
	for era, want := range map[string]string{"known": modern, "auto": legacy} {
		t.Run(era, func(t *testing.T) {
			w := typeScriptDesk(t)
			p := w.typeScriptClient(era, "sdk")
			p.untilPrinted("before: keygrant_start_server; ; ;")
			w.dialog("Real values: K").allow()
			p.exits(0, want, "after: delete_all old show")
		})
	}
}
