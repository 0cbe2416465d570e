//go:build linux

package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// A limit on the size of files fails a write part of the way through, as a full disk does.
func TestStressAFullDisk(t *testing.T) {
	w := desk(t)
	w.set("WORDY", value, "--desc", strings.Repeat("x", 500))
	equal(t, w.valueOf("K"), value) // the first command records its level of confinement
	store := w.read(w.home + "/store.json")
	w.write(".env", "A_KEY="+value+"\n")
	for _, blocks := range []int{0, 1} {
		full := fmt.Sprintf("ulimit -f %d; ", blocks)
		w.shell(full+"echo new-made-up | $KG set NEW").exits(1, "file too large")
		w.shell(full+"$KG import .env --yes").exits(1, "file too large", "every file is unchanged")
		w.shell(full+"$KG exec K -- touch ran").exits(125, "audit log", "file too large")
	}
	w.absent("ran")
	equal(t, w.read(w.home+"/store.json"), store)
	equal(t, w.read(".env"), "A_KEY="+value+"\n")
	w.start("import", ".env", "--yes").exits(0)
	equal(t, w.valueOf("K"), value)
	w.start("audit", "verify").exits(0, "intact")
}

func TestStressAChangeOfFilesOnAFullDiskIsFinishedByTheNext(t *testing.T) {
	if !mayMount(t) {
		return
	}
	for name, prepare := range fileChanges {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, dirs := range []string{"project", "project home"} {
				pages := 0
				for survives(t, onATmpfs(dirs, prepare), withFreePages(pages)) {
					pages++
				}
				if pages == 0 {
					t.Errorf("the disk of %s was not full", dirs)
				}
			}
		})
	}
}

func TestStressAReadOnlyHome(t *testing.T) {
	w := desk(t)
	keygrant := "$KG"
	if os.Geteuid() == 0 {
		need(t, "setpriv")
		keygrant = "setpriv --bounding-set -dac_override $KG"
	}
	a := w.agent()
	a.granted("true")
	w.shell("chmod -R a-w " + w.home + "; chmod u+w " + w.home + "/run/*").exits(0)
	t.Cleanup(func() { _ = w.command("chmod", "-R", "u+w", w.home).Run() })
	w.shell(keygrant+" exec K -- touch ran").exits(125, "permission denied", "run_with_secrets")
	w.shell("echo new-made-up | "+keygrant+" set NEW").exits(1, "permission denied")
	w.shell(keygrant+" list").exits(0, "K")
	w.shell(keygrant+" audit verify").exits(0, "intact")
	// A revocation cannot be written down, but still reaches the server.
	w.shell(keygrant+" revoke --all").exits(1, "revoked 1 grant", "audit log")
	w.shell("chmod -R u+w " + w.home).exits(0)
	a.asksAgain("true")
	w.absent("ran")
}

func TestStressTheKeychainDies(t *testing.T) {
	w := desk(t)
	p := w.pipe("new-made-up", "set", "K")
	d := w.dialog()
	w.keyring.kill()
	d.allow()
	w.dialog().press("Cancel") // the keychain's own prompt
	p.exits(1, "keychain")
	w.start("exec", "K", "--", "touch", "ran").exits(125, "keychain")
	w.absent("ran")

	// The test's bus has started one that is locked, which must make way.
	var locked uint32
	must(t, w.bus.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, "org.freedesktop.secrets").Store(&locked))
	must(t, syscall.Kill(int(locked), syscall.SIGKILL))
	w.untilGone(int(locked))
	w.startKeyring()
	equal(t, w.valueOf("K"), value)
}

func TestStressTheDisplayDies(t *testing.T) {
	w := desk(t)
	call := w.agent().run("touch ran")
	w.dialog()
	w.stopDisplay()
	if call.wait(); !call.failed || strings.HasPrefix(call.text, "denied") {
		t.Errorf("got %s", call.text)
	}
	has(t, call.text, "display")
	w.absent("ran")
}

// Waiting requests and jobs have tests of their own, beside the MCP server's.
func TestStressLimitsHoldUnderAMemoryCap(t *testing.T) {
	need(t, "bash")
	w := server(t)
	const endless, ping = `head -c 600M /dev/zero | tr '\0' x`, `echo; echo '{"jsonrpc":"2.0","id":7,"method":"ping"}'; sleep 0.5`
	deep := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"a":` + strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000) + "}}}"
	const cedar = "{ echo 'forbid(principal, action, resource) when {'; "
	w.write("deep", deep)
	w.shell("truncate -s 1T ../huge.env huge.yaml huge.sh huge.age").exits(0)
	for _, c := range []struct{ script, config, want string }{
		{"$KG set BIG < /dev/zero", "", "64 KiB"},
		{"{ " + endless + "; " + ping + "; } | $KG mcp", "", `1 MiB"},"id":null,"jsonrpc":"2.0"}` + "\n" + `{"jsonrpc":"2.0","id":7`},
		{"{ " + endless + "; " + ping + "; } | $KG -- cat", "", "64 MiB"},
		{"{ cat deep; " + ping + "; } | $KG mcp", "", "-32700"},
		{"{ cat deep; " + ping + "; } | $KG -- cat", "", "10000 levels"},
		{"$KG import ../huge.env", "", "limit of 1 MiB"},
		{"$KG import /dev/zero", "", "not a regular file"},
		{"$KG add pack huge.yaml", "", "limit of 256 KiB"},
		{"$KG restore huge.age", "", "over the limit"},
		{"$KG policy explain a.b", strings.Repeat("[", 250_000), "over the limit"},
		{"$KG policy explain a.b", strings.Repeat("- a\n", 60_000), "over the limit"},
		{"$KG policy explain a.b", strings.Repeat("? ", 100_000), "over the limit"},
		{"$KG policy explain a.b", "a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c]\ne: [*d,*d,*d,*d,*d,*d,*d,*d,*d]", "over the limit"},
		{"rm " + configFile + "; head -c 199000 /dev/zero | tr '\\0' '[' > keygrant.config.json; $KG policy explain a.b; rm keygrant.config.json", "", "over the limit"},
		{cedar + "yes ! | head -n 100000; echo 'true};'; } > keygrant.cedar; $KG policy explain a.b", "pdp: {engine: cedar}", "20000 operators"},
		{cedar + "echo context has a; yes .a | head -n 19000; echo '};'; } > keygrant.cedar; $KG policy explain a.b", "pdp: {engine: cedar}", "in a row"},
		{"head -c 200000 /dev/zero | tr '\\0' '(' > deep.sh; timeout 3 $KG exec K -- sh deep.sh", "", "waiting for approval"},
		{"yes 'a|' | head -c 250000 | tr -d '\\n' > long.sh; echo a >> long.sh; timeout 3 $KG exec K -- sh long.sh", "", "waiting for approval"},
		{"timeout 3 $KG exec K -- sh huge.sh", "", "waiting for approval"},
	} {
		w.write(configFile, c.config)
		p := w.shell(memoryCap + c.script)
		p.wait()
		lacks(t, p.stderr.String(), "out of memory", "goroutine ")
		has(t, p.stdout.String()+p.stderr.String(), c.want)
	}
}
