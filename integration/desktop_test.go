//go:build linux

package integration

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// A desktop is a 1366x768 display with a window manager, a session bus and a keychain.
type desktop struct {
	display, keyring *process
	bus, a11y        *dbus.Conn
	x                *xgb.Conn
	// answered holds the applications whose window has been dealt with.
	answered map[string]bool
}

// desk returns a machine with a desktop, where the secret K is stored.
func desk(t testing.TB) *world {
	t.Helper()
	w := emptyDesk(t)
	w.set("K", value)
	return w
}

func emptyDesk(t testing.TB) *world {
	t.Helper()
	need(t, "Xvfb", "openbox", "dbus-daemon", "gnome-keyring-daemon", "zenity", "xdotool", "xprop")
	w := bare(t)
	w.startDesktop()
	return w
}

func (w *world) startDesktop() {
	t := w.t
	t.Helper()
	w.desktop = &desktop{answered: map[string]bool{}}
	w.display = w.spawn(w.command("Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp", "-noreset"))
	t.Cleanup(w.stopDisplay)
	w.until("the display", func() bool { return strings.HasSuffix(w.display.stdout.String(), "\n") })
	address := "unix:path=" + w.root + "/run/bus"
	w.env = append(w.env, "DISPLAY=:"+strings.TrimSpace(w.display.stdout.String()), "DBUS_SESSION_BUS_ADDRESS="+address)

	w.spawn(w.command("openbox"))
	w.spawn(w.command("dbus-daemon", "--session", "--nofork", "--address="+address))
	w.until("the bus", func() bool {
		w.bus, _ = dbus.Connect(address)
		return w.bus != nil
	})
	w.startKeyring()
	w.connectToDisplay()
	must(t, w.bus.Object("org.a11y.Bus", "/org/a11y/bus").Call("org.a11y.Bus.GetAddress", 0).Store(&address))
	var err error
	w.a11y, err = dbus.Connect(address)
	must(t, err)
	t.Cleanup(func() { _, _ = w.a11y.Close(), w.bus.Close() })
}

var silenceXGB = sync.OnceFunc(func() { xgb.Logger.SetOutput(io.Discard) })

// connectToDisplay also waits for the window manager.
func (w *world) connectToDisplay() {
	silenceXGB()
	var err error
	w.x, err = xgb.NewConnDisplay(":" + strings.TrimSpace(w.display.stdout.String()))
	must(w.t, err)
	w.t.Cleanup(w.x.Close)
	w.until("the window manager", func() bool { return len(w.numbers(w.rootWindow(), "_NET_SUPPORTING_WM_CHECK")) > 0 })
}

func (w *world) rootWindow() uint32 { return uint32(xproto.Setup(w.x).DefaultScreen(w.x).Root) }

// property returns a property of an X11 window, or nothing.
func (w *world) property(id uint32, name string) []byte {
	atom, _ := xproto.InternAtom(w.x, false, uint16(len(name)), name).Reply()
	if atom == nil {
		return nil
	}
	reply, _ := xproto.GetProperty(w.x, false, xproto.Window(id), atom.Atom, xproto.GetPropertyTypeAny, 0, 4096).Reply()
	if reply == nil {
		return nil
	}
	return reply.Value
}

func (w *world) numbers(id uint32, name string) (list []uint32) {
	for number := range slices.Chunk(w.property(id, name), 4) {
		list = append(list, xgb.Get32(number))
	}
	return list
}

// windowOf returns the X11 window of a process, or 0.
func (w *world) windowOf(pid int) uint32 {
	for _, id := range w.numbers(w.rootWindow(), "_NET_CLIENT_LIST") {
		if slices.Contains(w.numbers(id, "_NET_WM_PID"), uint32(pid)) {
			return id
		}
	}
	return 0
}

func (w *world) startKeyring() {
	keyring := w.command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	keyring.Stdin = strings.NewReader("made-up")
	w.keyring = w.spawn(keyring)
	w.until("the keychain", func() bool {
		return w.bus.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, "org.freedesktop.secrets").Err == nil
	})
}

// stopDisplay is gentle, so that Xvfb removes its socket.
func (w *world) stopDisplay() {
	// Xvfb misses a signal that comes just before it waits.
	w.until("the display to end", func() bool {
		_ = w.display.cmd.Process.Signal(syscall.SIGTERM)
		return !w.display.running()
	})
}

// A node is something on screen, as a screen reader sees it.
type node struct {
	App  string
	Path dbus.ObjectPath
}

func (w *world) ask(n node, method string, result any, args ...any) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return w.a11y.Object(n.App, n.Path).CallWithContext(ctx, "org.a11y.atspi."+method, 0, args...).Store(result) == nil
}

func (w *world) children(n node) (nodes []node) {
	w.ask(n, "Accessible.GetChildren", &nodes)
	return nodes
}

// A window is a dialog that is on screen.
type window struct {
	w       *world
	app     string
	text    string
	box     struct{ X, Y, Width, Height int32 }
	buttons map[string]node
	fields  []node
}

func (d *window) gather(n node) {
	const showing = 1 << 25
	var state []uint32
	var role, text string
	if !d.w.ask(n, "Accessible.GetState", &state) || state[0]&showing == 0 || !d.w.ask(n, "Accessible.GetRoleName", &role) {
		return
	}
	switch role {
	case "label", "text", "text box":
		d.w.ask(n, "Text.GetText", &text, int32(0), int32(-1))
		if text == "" && role == "label" { // Qt's have only a name
			_ = d.w.a11y.Object(n.App, n.Path).StoreProperty("org.a11y.atspi.Accessible.Name", &text)
		}
		d.text += text + "\n"
	case "password text":
		d.fields = append(d.fields, n)
	case "push button", "button":
		_ = d.w.a11y.Object(n.App, n.Path).StoreProperty("org.a11y.atspi.Accessible.Name", &text)
		d.buttons[text] = n
		return
	}
	for _, child := range d.w.children(n) {
		d.gather(child)
	}
}

func (w *world) windows() (found []*window) {
	for _, app := range w.children(node{"org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"}) {
		if w.answered[app.App] {
			continue
		}
		for _, frame := range w.children(app) {
			d := &window{w: w, app: app.App, buttons: map[string]node{}}
			if d.gather(frame); len(d.buttons) > 0 && w.ask(frame, "Component.GetExtents", &d.box, uint32(0)) {
				found = append(found, d)
			}
		}
	}
	return found
}

// dialog waits for the one dialog, and checks that it shows texts.
func (w *world) dialog(texts ...string) *window {
	w.t.Helper()
	var found []*window
	w.until("a dialog", func() bool {
		found = w.windows()
		return len(found) > 0
	})
	equal(w.t, len(found), 1)
	has(w.t, found[0].text, texts...)
	return found[0]
}

func (w *world) noDialog() {
	w.t.Helper()
	w.until("the dialog to close", func() bool { return len(w.windows()) == 0 })
}

// pid returns the process that shows the dialog, or 0 once it has gone.
func (d *window) pid() int {
	var pid uint32
	_ = d.w.a11y.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, d.app).Store(&pid)
	return int(pid)
}

// id returns the dialog's X11 window, or 0.
func (d *window) id() uint32 { return d.w.windowOf(d.pid()) }

// ready waits, as a person would, until the dialog takes an answer or has gone.
func (d *window) ready() *window {
	d.w.t.Helper()
	if _, asks := d.buttons["Allow"]; !asks {
		return d
	}
	d.w.until("the dialog to take an answer", func() bool {
		time.Sleep(20 * time.Millisecond)
		return d.pid() == 0 || strings.Contains(string(d.w.property(d.id(), "_NET_WM_NAME")), "waiting for your answer")
	})
	return d
}

func (d *window) press(button string) {
	d.w.t.Helper()
	d.ready().pressAtOnce(button)
}

func (d *window) pressAtOnce(button string) {
	d.w.t.Helper()
	if _, ok := d.buttons[button]; !ok {
		d.w.t.Fatalf("the dialog has no button %s", button)
	}
	d.w.answered[d.app] = true
	d.w.ask(d.buttons[button], "Action.DoAction", new(bool), int32(0)) // it may exit before it replies
}

// allow fills the hidden fields from the top, and presses Allow.
func (d *window) allow(entries ...string) {
	d.w.t.Helper()
	equal(d.w.t, len(d.fields), len(entries))
	d.ready()
	top := func(n node) int32 {
		box := d.box
		d.w.ask(n, "Component.GetExtents", &box, uint32(0))
		return box.Y
	}
	slices.SortFunc(d.fields, func(a, b node) int { return int(top(a) - top(b)) })
	for i, entry := range entries {
		d.w.ask(d.fields[i], "EditableText.SetTextContents", new(bool), entry)
	}
	d.pressAtOnce("Allow")
}

func (d *window) deny() { d.press("Deny") }

func (d *window) shows() string { return d.text }

// reads checks what is behind Details, and returns the dialog once it is back.
func (d *window) reads(texts ...string) *window {
	d.w.t.Helper()
	d.press("Details")
	d.w.dialog(texts...).press("Back")
	return d.w.dialog()
}

// key turns to the dialog, and presses real keys.
func (d *window) key(names string) {
	d.w.t.Helper()
	d.w.until("the window", func() bool { return d.id() != 0 })
	d.ready()
	d.w.shell(fmt.Sprint("xdotool windowactivate --sync ", d.id())).exits(0)
	d.takesKeys()
	d.w.answered[d.app] = true
	d.w.shell("xdotool key " + names).exits(0)
}

// takesKeys waits until keygrant no longer holds the dialog's keys back, when a key of it can be grabbed.
func (d *window) takesKeys() {
	d.w.t.Helper()
	const unusedKey = 255
	id := xproto.Window(d.id())
	d.w.until("the dialog to take keys", func() bool {
		defer xproto.UngrabKey(d.w.x, unusedKey, id, 0)
		return xproto.GrabKeyChecked(d.w.x, false, id, 0, unusedKey, xproto.GrabModeAsync, xproto.GrabModeAsync).Check() == nil
	})
}

func (d *window) staysOnTop() {
	d.w.t.Helper()
	d.w.until("the window to be on top", func() bool {
		return d.w.shell(fmt.Sprintf("xprop -id %d _NET_WM_STATE | grep -q ABOVE", d.id())).wait() == 0
	})
}

// subject returns the command as the dialog shows it, with its rows joined.
func (d *window) subject() string {
	var subject strings.Builder
	for line := range strings.Lines(d.text) {
		if row, ok := strings.CutPrefix(line, "│ "); ok {
			subject.WriteString(strings.TrimSuffix(row, "\n"))
		}
	}
	run := regexp.MustCompile(`‹(\d+) (spaces|tabs|line breaks)›`)
	return run.ReplaceAllStringFunc(strings.NewReplacer("↵", "\n", "⇥", "\t", "␣", " ").Replace(subject.String()), func(sign string) string {
		parts := run.FindStringSubmatch(sign)
		length, _ := strconv.Atoi(parts[1])
		return strings.Repeat(map[string]string{"spaces": " ", "tabs": "\t", "line breaks": "\n"}[parts[2]], length)
	})
}

func (d *window) fitsTheScreen() {
	d.w.t.Helper()
	if d.box.Width > 1366 || d.box.Height > 768-40 { // a panel takes some
		d.w.t.Fatalf("the dialog is %dx%d", d.box.Width, d.box.Height)
	}
}

func (w *world) setPassphrase() {
	w.t.Helper()
	p := w.start("passphrase", "set")
	w.dialog("passphrase").allow(passphrase, passphrase)
	p.exits(0)
}
