package dialog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/internal/approval"
	session "keygrant/internal/sys/desktop"
)

const cacheDir = ".cache"

// A program is the path of zenity or kdialog. It is empty if neither is installed.
type program string

var errNoProgram = approval.Unavailable("zenity is not installed, and neither is kdialog (install the zenity package)")

func (p program) check() error {
	_, err := findDisplay()
	if err == nil && p == "" {
		return errNoProgram
	}
	return err
}

// findDesktop prefers zenity.
func findDesktop() desktop {
	if path := systemPath("zenity"); path != "" {
		return zenity{program(path)}
	}
	return kdialog{program(systemPath("kdialog"))}
}

func systemPath(name string) string {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/current-system/sw/bin"} {
		if path, err := exec.LookPath(dir + "/" + name); err == nil {
			return path
		}
	}
	return ""
}

// A display says which window systems respond.
type display struct{ x11, wayland bool }

// findDisplay connects to each window system. That is needed because zenity and kdialog exit in the same way for a
// dead display as for Deny.
func findDisplay() (display, error) {
	x11, wayland := os.Getenv("DISPLAY"), os.Getenv("WAYLAND_DISPLAY")
	if x11 == "" && wayland == "" {
		return display{}, approval.Unavailable("there is no display (DISPLAY and WAYLAND_DISPLAY are not set)")
	}
	if session.IsWaylandOnly() {
		x11 = ""
	}
	d := display{x11: x11 != "" && x11Responds()}
	if wayland != "" {
		if !filepath.IsAbs(wayland) {
			wayland = filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), wayland)
		}
		if conn, err := net.DialTimeout("unix", wayland, time.Second); err == nil {
			d.wayland = conn.Close() == nil
		}
	}
	if !d.x11 && !d.wayland {
		return d, approval.Unavailable("the display %s does not answer", approval.Line(cmp.Or(x11, wayland)))
	}
	return d, nil
}

// run runs the program with args, which must describe w, and returns its output and status.
func (p program) run(ctx context.Context, w window, args []string, stdin io.Reader) (reply, error) {
	if p == "" {
		return reply{}, errNoProgram
	}
	d, err := findDisplay()
	if err != nil {
		return reply{}, err
	}
	// Only X11 can keep a window on top and unfocused, and only Wayland hides what is typed from other programs.
	isPrivate := len(w.fields) > 0 || w.isSecret
	wayland := d.wayland && (isPrivate || !d.x11)
	cmd := &exec.Cmd{
		Path: string(p), Args: append([]string{filepath.Base(string(p)), "--title=" + title}, args...),
		Env: cleanEnv(wayland), Stdin: stdin,
	}
	var started func(pid int)
	if !wayland {
		watcher, err := newWatcher(w)
		if err != nil {
			return reply{}, approval.Unavailable("the display does not answer: %v", err)
		}
		defer watcher.close()
		started = watcher.watch
	}
	r, err := runProgram(ctx, cmd, started)
	if err == nil && r.stdout == "" {
		_, err = findDisplay()
	}
	return r, err
}

// cleanEnv returns the program's environment. It has nothing that could load code into the program, restyle its text
// or change its exit status, and no HOME to read settings from. On Wayland it has no X display, as the toolkit would
// read settings there that any X client can change.
func cleanEnv(wayland bool) []string {
	env := []string{
		"PATH=/usr/bin:/bin", "HOME=/dev/null", "LC_ALL=C.UTF-8", "GSETTINGS_BACKEND=memory", "GIO_USE_VFS=local", "GSK_RENDERER=cairo",
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		env = append(env, "XDG_RUNTIME_DIR="+dir)
	}
	if wayland {
		env = append(env, "WAYLAND_DISPLAY="+os.Getenv("WAYLAND_DISPLAY"), "GDK_BACKEND=wayland", "QT_QPA_PLATFORM=wayland")
	} else {
		env = append(env, "DISPLAY="+os.Getenv("DISPLAY"), "XAUTHORITY="+authorityFile(), "GDK_BACKEND=x11", "QT_QPA_PLATFORM=xcb")
	}
	// Screen readers need the bus. Other kinds of address start a program.
	bus := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if !strings.HasPrefix(bus, "unix:") || strings.Contains(bus, ";") {
		bus = "disabled:"
	}
	return append(env, "DBUS_SESSION_BUS_ADDRESS="+bus)
}

// revealResult turns the exit of a Reveal's window into an error. The status alone is enough, as it releases nothing.
func revealResult(r reply, err error) error {
	switch {
	case err != nil || r.status == 0:
		return err
	case r.status == 1:
		return approval.ErrNotConfirmed
	}
	return errors.New("its window failed: " + lastLine(r.stderr))
}

// typedNote returns the text from a note's window, or "" if that failed or was skipped.
func typedNote(r reply, err error) string {
	if err != nil || r.status != 0 {
		return ""
	}
	return strings.TrimSpace(r.stdout)
}

// A stepper shows a request and its fields in separate windows.
type stepper interface {
	// choose shows a window that has no fields.
	choose(ctx context.Context, w window) (press, error)
	// enter shows a window that has one field, and no request.
	enter(ctx context.Context, w window) (press, error)
}

// stepScreen returns the space for a request. rows is how many the window holds on a 1366x768 screen with a panel.
func stepScreen(rows, fields int) approval.Screen {
	return approval.Screen{Widths: []int{84, 110, 150}, Rows: rows - min(fields, 1), HasLarge: true}
}

// inSteps shows the request, and after an Allow asks for each field in turn.
func inSteps(ctx context.Context, w window, s stepper) (press, error) {
	if len(w.fields) == 0 {
		return s.choose(ctx, w)
	}
	request := w
	request.fields = nil
	names := approval.Shorten(strings.Join(w.fields, "; "), 64, "…") // to keep them to one row
	next := approval.Row{Kind: approval.NoteRow, Margin: "After Allow, type: ", Spans: []approval.Span{{Text: names}}}
	request.rows = append(slices.Clip(w.rows), next)
	guardNow := request.watchGuard()
	pressed, err := s.choose(ctx, request)
	if err != nil || pressed.button != allowButton {
		return pressed, err
	}
	// The fields' windows do not show the request, so this Allow must be deliberate by itself.
	if !guardNow().Deliberate(time.Now()) {
		return press{}, &retryError{errTooSoon, true}
	}
	for _, field := range w.fields {
		entered, err := s.enter(ctx, window{fields: []string{field}, expected: true})
		if err != nil || entered.button != allowButton {
			return press{}, err
		}
		pressed.typed = append(pressed.typed, entered.typed[0])
	}
	return pressed, nil
}
