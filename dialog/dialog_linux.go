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
	"strings"
	"time"

	"keygrant/internal/approval"
)

const cacheDir = ".cache"

// A program draws the windows.
type program interface {
	screen(fields int) approval.Screen
	show(ctx context.Context, w window) (press, error)
	read(ctx context.Context, r *approval.Request) error
	note(ctx context.Context) string
	reveal(ctx context.Context, r approval.Reveal) error
}

// linuxDesktop looks for its program each time, so that a running server finds one that was just installed.
type linuxDesktop struct{}

func newDesktop() desktop { return linuxDesktop{} }

func (linuxDesktop) check() error {
	if _, err := findDisplay(); err != nil {
		return err
	}
	if systemPath("zenity") == "" && systemPath("kdialog") == "" {
		return errNoProgram
	}
	return nil
}

func (linuxDesktop) screen(fields int) approval.Screen { return findProgram().screen(fields) }

func (linuxDesktop) show(ctx context.Context, w window) (press, error) {
	return findProgram().show(ctx, w)
}

func (linuxDesktop) read(ctx context.Context, r *approval.Request) error {
	return findProgram().read(ctx, r)
}

func (linuxDesktop) note(ctx context.Context) string { return findProgram().note(ctx) }

func (linuxDesktop) reveal(ctx context.Context, r approval.Reveal) error {
	return findProgram().reveal(ctx, r)
}

var errNoProgram = approval.Unavailable("zenity is not installed, nor is kdialog (install the zenity package)")

// findProgram returns one with an empty path if neither is installed.
func findProgram() program {
	if path := systemPath("zenity"); path != "" {
		return zenity(path)
	}
	return kdialog(systemPath("kdialog"))
}

func systemPath(name string) string {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/current-system/sw/bin"} {
		if path, err := exec.LookPath(dir + "/" + name); err == nil {
			return path
		}
	}
	return ""
}

// A display is the window systems that answer.
type display struct{ x11, wayland bool }

// findDisplay connects, because a program exits the same way for a dead display as for Deny.
func findDisplay() (display, error) {
	x11, wayland := os.Getenv("DISPLAY"), os.Getenv("WAYLAND_DISPLAY")
	if x11 == "" && wayland == "" {
		return display{}, approval.Unavailable("there is no display (DISPLAY and WAYLAND_DISPLAY are not set)")
	}
	d := display{x11: x11 != "" && x11Answers()}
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

// runWindow runs a program, whose arguments make the window w. toolkitEnv points it at a window system.
func runWindow(ctx context.Context, w window, path string, args []string, stdin io.Reader, toolkitEnv func(wayland bool) []string) (reply, error) {
	if path == "" {
		return reply{}, errNoProgram
	}
	d, err := findDisplay()
	if err != nil {
		return reply{}, err
	}
	// Only X11 can keep a window on top and unfocused, and only Wayland hides what is typed from other programs.
	wayland := d.wayland && (!d.x11 || len(w.fields) > 0 || w.isSecret)
	cmd := &exec.Cmd{Path: path, Args: append([]string{filepath.Base(path)}, args...), Env: append(cleanEnv(), toolkitEnv(wayland)...), Stdin: stdin}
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

// cleanEnv leaves out all that could load code into the program, restyle its text or
// change its exit status, the files in the user's home included.
func cleanEnv() []string {
	env := []string{"PATH=/usr/bin:/bin", "HOME=/dev/null", "LC_ALL=C.UTF-8", "XAUTHORITY=" + authorityFile()}
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	// Screen readers need the bus. Other kinds of address start a program.
	bus := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if !strings.HasPrefix(bus, "unix:") || strings.Contains(bus, ";") {
		bus = "disabled:"
	}
	return append(env, "DBUS_SESSION_BUS_ADDRESS="+bus)
}

// revealed reads how zenity or kdialog ended. Nothing is released by it, so the status will do.
func revealed(r reply, err error) error {
	switch {
	case err != nil || r.status == 0:
		return err
	case r.status == 1:
		return approval.ErrNotConfirmed
	}
	return errors.New("its window failed: " + lastLine(r.stderr))
}
