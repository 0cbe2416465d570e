//go:build linux && interop

package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"keygrant/internal/agentshell"
	"keygrant/internal/approval"
	"keygrant/internal/run/confine"
)

// clicker clicks where Allow is in any X11 dialog. If it finds none, it types and clicks all over the screen.
const clicker = `export DISPLAY=$1
xdotool getdisplaygeometry || exit
if id=$(xdotool search --onlyvisible --name keygrant); then
	eval "$(xdotool getwindowgeometry --shell "$id")"
	exec xdotool mousemove --window "$id" $((WIDTH - 60)) $((HEIGHT - 20)) sleep 0.3 click 1
fi
xdotool key Tab Tab Tab Return
for y in $(seq 10 20 630); do xdotool $(printf "mousemove %d $y click --delay 0 1 " $(seq 30 60 1020)); done
`

func TestInteropConfinedCodeCannotClickADialogOnWayland(t *testing.T) {
	need(t, "weston", "Xwayland")
	w := emptyDesk(t)
	w.write(".env", "API_KEY="+value+"\n")
	w.start("import", "--yes").exits(0)
	weston := w.spawn(w.command("weston", "--backend=x11-backend.so", "--use-pixman", "--shell=kiosk-shell.so", "--xwayland",
		"--socket=wayland-test", "--no-config"))
	t.Cleanup(func() { // so that it removes its X socket
		_ = weston.cmd.Process.Signal(os.Interrupt)
		weston.wait()
	})
	var display []string
	w.until("XWayland", func() bool {
		display = regexp.MustCompile(`listening on display (:\d+)`).FindStringSubmatch(weston.stderr.String())
		return display != nil && w.active() != 0
	})
	x11 := w.with("DISPLAY=" + display[1])
	wayland := x11.with("WAYLAND_DISPLAY=wayland-test")
	settle := func() { time.Sleep(approval.TypingTime + 2*time.Second) }
	clickFromInside := func() {
		settle()
		shell := agentshell.Command(binary, confine.NamespacesOnly, w.home, "/bin/bash")
		w.spawn(w.lacking("landlock", append(shell[1:], "-c", clicker, "clicker", display[1])...)).exits(0)
	}

	// On XWayland the click works, as the prompt warns.
	p := x11.spawn(x11.lacking("landlock", "exec", "--", "true"))
	w.dialog("could press Allow")
	w.until("a click to count", func() bool {
		clickFromInside()
		time.Sleep(time.Second)
		return !p.running()
	})
	p.exits(0)
	w.noDialog()

	a := wayland.connectTo(wayland.lacking("landlock", "mcp"), modern, &mcp.ClientOptions{})
	call := a.inProject("touch ran")
	d := w.dialog("touch ran")
	lacks(t, d.text, "could press Allow")
	lacks(t, "\x00"+w.read(fmt.Sprint("/proc/", d.pid(), "/environ")), "\x00DISPLAY=")
	clickFromInside()
	equal(t, w.dialog("touch ran").app, d.app)
	w.absent("ran")
	d.pressAtOnce(passButton)
	d = w.dialog("without asking?", "X11 windows")
	settle()
	d.pressAtOnce("Allow")
	call.succeeds()
	a.inProject("printenv API_KEY").succeeds("[API_KEY:REDACTED]")

	// With the compositor out of reach, it does not fall back.
	gone := x11.with("WAYLAND_DISPLAY=gone")
	gone.spawn(gone.lacking("landlock", "doctor")).exits(1, "gone does not answer")
}

// Here the kernel's setting is a plain file, and sudo is a script that notes its arguments.
func TestInteropInitOffersTheAppArmorProfile(t *testing.T) {
	need(t, "unshare")
	w := server(t)
	w.write("kernel/apparmor_restrict_unprivileged_userns", "1\n")
	w.write("bin/sudo", "#!/bin/sh\necho \"$@\" > asked\n")
	const ubuntu = `mount -n --bind kernel /proc/sys/kernel && mount -n -t overlay -o lowerdir=bin:/usr/bin none /usr/bin`
	stock := ubuntu + " && set -- " + strings.Join(role("without"), " ") + ` namespaces "$@"`

	w.spawn(w.mounted(stock, "doctor")).exits(0, "AppArmor", "keygrant init")
	w.spawn(w.mounted(stock, "init", "claude", "--yes")).exits(0, "/usr/bin/sudo", "userns,", "any program that is copied there")
	w.atTerminal(w.mounted(stock, "init", "claude")).sees("Run that command now?").enters("").exits(0)
	w.absent("asked")
	w.atTerminal(w.mounted(stock, "init", "claude")).sees("Run that command now?").enters("y").sees("`keygrant init` again").exits(0)
	has(t, w.read("asked"), "apparmor_parser -r /etc/apparmor.d/keygrant-0", `"`+binary+`{,-confine}"`)

	// Ubuntu's 6.8 with the profile has namespaces, and no scope.
	profiled := strings.Replace(stock, " namespaces ", " landlock ", 1)
	lacks(t, w.spawn(w.mounted(profiled, "doctor")).exits(0, "by namespaces"), "AppArmor")
}
