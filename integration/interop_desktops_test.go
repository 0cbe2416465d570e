//go:build linux && interop

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/jezek/xgb/xproto"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"keygrant/internal/approval"
)

// mounted returns a command for keygrant in a mount namespace of its own, once mounts has run there.
func (w *world) mounted(mounts string, args ...string) *exec.Cmd {
	unshare := []string{"--mount"}
	if os.Getuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	return w.command("unshare", slices.Concat(unshare, []string{"sh", "-c", mounts + ` && exec "$@"`, "sh", binary}, args)...)
}

// startScreenReader makes Qt's programs describe their windows.
func (w *world) startScreenReader() {
	must(w.t, w.bus.Object("org.a11y.Bus", "/org/a11y/bus").SetProperty("org.a11y.Status.IsEnabled", dbus.MakeVariant(true)))
}

// A toolkit is a dialog program other than the machine's own zenity.
type toolkit struct {
	w      *world
	mounts string
	// isMenu is set if a choice is an item of a list, and not a button.
	isMenu bool
	// refuse and back are the buttons that deny a request, and that close Details.
	refuse, back string
	// rows is how many a request may have.
	rows int
}

func (k toolkit) start(args ...string) *process { return k.w.spawn(k.w.mounted(k.mounts, args...)) }

// request waits until a request takes an answer.
func (k toolkit) request(texts ...string) *window {
	w := k.w
	w.t.Helper()
	w.until("a request", func() bool {
		found := w.windows()
		return len(found) > 0 && strings.Contains(string(w.property(found[0].id(), "_NET_WM_NAME")), "waiting for your answer")
	})
	d := w.dialog(texts...)
	if x, y, width, height := d.frame(); x < 0 || y < 0 || x+width > 1366 || height > 768-40 {
		w.t.Fatalf("the dialog is %dx%d at %d,%d", width, height, x, y)
	}
	return d
}

// frame returns where the window is, with its title bar.
func (d *window) frame() (x, y, width, height int) {
	d.w.t.Helper()
	tree, err := xproto.QueryTree(d.w.x, xproto.Window(d.id())).Reply()
	must(d.w.t, err)
	box, err := xproto.GetGeometry(d.w.x, xproto.Drawable(tree.Parent)).Reply()
	must(d.w.t, err)
	return int(box.X), int(box.Y), int(box.Width), int(box.Height)
}

// find returns what has a name, in a window or below it.
func (w *world) find(n node, name string) (node, bool) {
	var got string
	if _ = w.a11y.Object(n.App, n.Path).StoreProperty("org.a11y.atspi.Accessible.Name", &got); got == name {
		return n, true
	}
	for _, child := range w.children(n) {
		if found, ok := w.find(child, name); ok {
			return found, true
		}
	}
	return node{}, false
}

// click uses the real pointer, so that it misses what is off the screen or scrolled away.
func (k toolkit) click(d *window, name string) {
	k.w.t.Helper()
	k.point(d, name)
	k.w.shell("xdotool click 1").exits(0)
}

func (k toolkit) point(d *window, name string) {
	w := d.w
	w.t.Helper()
	n, ok := w.find(node{d.app, "/org/a11y/atspi/accessible/root"}, name)
	if !ok {
		w.t.Fatalf("the dialog has no %s", name)
	}
	if k.isMenu {
		d.point(n)
	} else {
		// GTK 4 knows only where a button is in its window, and leaves the margins out.
		const inWindow = uint32(1)
		box := d.box
		w.ask(n, "Component.GetExtents", &box, inWindow)
		x, y, _, _ := d.frame()
		w.shell(fmt.Sprint("xdotool mousemove ", x+int(box.X+box.Width/2), y+int(box.Y+box.Height)-4)).exits(0)
	}
}

func (k toolkit) choose(d *window, choice string) {
	k.w.t.Helper()
	if k.isMenu {
		if choice == "Allow" {
			choice = "✓ Allow"
		}
		k.click(d, choice)
		choice = "OK"
	}
	k.click(d, choice)
	k.w.answered[d.app] = true
}

// types types at a window that must take the focus by itself, and ends with Return.
func (d *window) types(text string) {
	d.w.t.Helper()
	d.w.until("the window to have the focus", func() bool { return d.id() != 0 && d.w.active() == d.id() })
	d.w.answered[d.app] = true
	d.w.shell(fmt.Sprintf("xdotool type '%s' && xdotool key Return", text)).exits(0)
}

func (k toolkit) guardsAndOffersEveryChoice() {
	w, t := k.w, k.w.t
	w.write(".env", "API_KEY="+value+"\n")
	w.start("import", "--yes").exits(0)

	const hostile = `echo '<b>&amp;\n</pre><!--' a_b &c`
	start := func() *process { return k.start("exec", "K", "--", "sh", "-c", hostile) }
	p := start()
	d := k.request(`<b>&amp;\n</pre><!--`, "a_b &c")
	k.point(d, k.refuse)
	p = d.clickAsItReturns(p, start)
	d = k.request()
	k.click(d, k.refuse)
	w.answered[d.app] = true
	p.exits(77, "denied")

	// Typing goes on where it was, and Return denies.
	e := w.editor()
	p = start()
	d = k.request()
	e.gets("a End Return " + strayKeys)
	equal(t, w.active(), uint32(e.id))
	d.staysOnTop()
	stop := w.typing()
	w.shell(fmt.Sprint("xdotool windowactivate --sync ", d.id())).exits(0)
	time.Sleep(approval.PauseTime * 3 / 2)
	stop()
	p.unanswered()
	d.key("a Return")
	p.exits(77, "denied")

	w.write("run.sh", "echo '<i>one</i>'\n<h1>two &lt;\n")
	a := w.connectTo(w.mounted(k.mounts, "mcp"), modern, &mcp.ClientOptions{})
	call := a.inProject("head run.sh", "reason", "Look at <u>it</u>")
	k.choose(k.request("head run.sh", "Look at <u>it</u>"), passButton)
	k.choose(k.request("without asking?"), "Back")
	k.choose(k.request("head run.sh"), "Deny with a note…")
	w.dialog("What should the agent know?").types("use staging")
	call.fails(`denied, and the user says: "use staging"`)

	call = a.inProject("bash run.sh; psql -c 'drop table orders'")
	k.choose(k.request("!! "), "Details")
	d = w.dialog("<i>one</i>", "<h1>two &lt;")
	d.pressAtOnce(k.back)
	k.request("bash run.sh").key("Escape")
	call.fails("denied")

	tallest := "true" + strings.Repeat("\n:", k.rows-6) + " " + strings.Repeat("w", 146)
	for _, command := range []string{tallest, ": " + strings.Repeat("w", approval.MaxSubject-2)} {
		call = a.inProject(command, "reason", "Fill the screen")
		d = k.request()
		equal(t, d.subject(), command)
		k.choose(d, "Allow")
		call.succeeds()
	}

	p = k.start("passphrase", "set")
	k.choose(k.request("After Allow, type"), "Allow")
	w.dialog("New passphrase").types(passphrase)
	w.dialog("again").types(passphrase)
	p.exits(0)
	p = k.start("exec", "K", "--", "printenv", "K")
	k.choose(k.request("printenv K"), "Allow")
	w.dialog("Passphrase").types("a wrong guess")
	k.choose(k.request("Wrong passphrase"), "Allow")
	w.dialog("Passphrase").types(passphrase)
	p.exits(0, "[K:REDACTED]")
}

func TestInteropKDialog(t *testing.T) {
	need(t, "kdialog", "unshare")
	w := desk(t)
	w.startScreenReader()
	toolkit{w: w, mounts: "mount -n --bind /dev/null /usr/bin/zenity", isMenu: true, refuse: "Cancel", back: "OK", rows: 27}.guardsAndOffersEveryChoice()
}

func TestInteropZenity4(t *testing.T) {
	// .ci/tools puts Debian 13 beside the directory of its programs.
	beside, err := exec.LookPath("godotenv")
	tree := filepath.Join(filepath.Dir(beside), "..", "trixie")
	if _, absent := os.Stat(tree + "/usr/bin/zenity"); err != nil || absent != nil {
		missing(t, "zenity 4")
	}
	mounts := fmt.Sprintf("mount -n --bind %q/etc /etc && mount -n --bind %[1]q/usr /usr", tree)
	toolkit{w: desk(t), mounts: mounts, refuse: "Deny", back: "Back", rows: 30}.guardsAndOffersEveryChoice()
}

func TestInteropADisplayWithOnlyItsAbstractSocket(t *testing.T) {
	need(t, "unshare")
	w := desk(t)
	p := w.spawn(w.mounted("mount -n -t tmpfs none /tmp/.X11-unix", "exec", "K", "--", "printenv", "K"))
	d := w.dialog()
	d.staysOnTop()
	d.allow()
	p.exits(0, "[K:REDACTED]")
}
