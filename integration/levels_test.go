//go:build linux

package integration

import (
	"net"
	"os/exec"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// lacking returns a command for keygrant on a machine that lacks "namespaces" or "landlock".
func (w *world) lacking(what string, args ...string) *exec.Cmd {
	return w.command("env", slices.Concat(role("without")[1:], []string{what, binary}, args)...)
}

func TestEveryPromptSaysWhenConfinedCodeCouldPressAllow(t *testing.T) {
	const warning = "could press Allow, through the X11 display"
	w := emptyDesk(t)
	w.write(".env", "API_KEY="+value+"\n")
	w.start("import", "--yes").exits(0)
	w.spawn(w.lacking("landlock", "status")).exits(0, "X11 windows stay within reach", "could press Allow")
	w.spawn(w.lacking("landlock", "doctor")).exits(0, warning, "no pass is offered")
	abstract := w.with("DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=unix:abstract="+w.root)
	has(t, abstract.spawn(abstract.lacking("landlock", "doctor")).exits(1), "could reach the keyring")

	call := w.connectTo(w.lacking("landlock", "mcp"), modern, &mcp.ClientOptions{}).inProject("true")
	d := w.dialog(warning, "not from X11 windows")
	if _, offered := d.buttons[passButton]; offered {
		t.Fatal("a pass is offered")
	}
	d.deny()
	call.fails("denied")
	p := w.spawn(w.lacking("landlock", "rm", "API_KEY"))
	w.dialog(warning).deny()
	p.exits(77)
}

func TestDoctorClaimsOnlyWhatHolds(t *testing.T) {
	w := server(t)
	w.start("init", "claude", "--yes").exits(0, "does not cover code left for you to run later")
	socket := w.root + "/run/docker.sock"
	out := w.start("doctor").exits(0, "does not cover code left for you to run later", "Docker's socket")
	lacks(t, out+w.start("status").exits(0), "full", "cannot read the store", socket)
	daemon, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	must(t, err)
	defer daemon.Close()
	w.start("doctor").exits(0, "confined code can use this socket", socket)

	// The shell stays shut on a machine that can no longer confine it.
	w.spawn(w.lacking("namespaces", "init", "claude", "--yes")).exits(0, "runs nothing", "keygrant init claude --undo")
}
