//go:build unix

package integration

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"keygrant/internal/approval"
	"keygrant/internal/sys/termios"
)

// A console is a program at a terminal, with a person who reads and types.
type console struct {
	*process
	master, tty *os.File
	settings    unix.Termios // as they were at the start
	screen      buffer
	seen        int
	// attentive is set after a wrong passphrase, when keygrant knows that somebody is reading.
	attentive bool
}

// terminal starts keygrant at a terminal.
func (w *world) terminal(args ...string) *console {
	w.t.Helper()
	return w.atTerminal(w.command(binary, args...))
}

// terminalShell starts a bash script, in which $KG is keygrant, at a terminal.
func (w *world) terminalShell(args ...string) *console {
	w.t.Helper()
	return w.atTerminal(w.with("KG="+binary, "PS1=ready> ").command("bash", append([]string{"--norc"}, args...)...))
}

func (w *world) atTerminal(cmd *exec.Cmd) *console {
	w.t.Helper()
	c := w.newConsole(120)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = c.tty, c.tty, c.tty, true
	c.process = w.spawn(cmd)
	return c
}

func (w *world) newConsole(columns uint16) *console {
	w.t.Helper()
	master, tty, err := pty.Open()
	must(w.t, err)
	must(w.t, pty.Setsize(master, &pty.Winsize{Rows: 50, Cols: columns}))
	settings, err := termios.Get(int(tty.Fd()))
	must(w.t, err)
	c := &console{master: master, tty: tty, settings: *settings}
	w.t.Cleanup(func() { _, _ = tty.Close(), master.Close() })
	go func() { _, _ = io.Copy(&c.screen, master) }()
	return c
}

// sees waits for each text in turn, after what has been seen so far.
func (c *console) sees(texts ...string) *console {
	c.w.t.Helper()
	defer func() {
		if c.w.t.Failed() {
			c.w.t.Logf("the terminal shows:\n%s", &c.screen)
		}
	}()
	for _, text := range texts {
		c.w.until(text, func() bool { return strings.Contains(c.screen.String()[c.seen:], text) })
		c.seen += strings.Index(c.screen.String()[c.seen:], text) + len(text)
	}
	return c
}

func (c *console) types(keys string) *console {
	_, err := c.master.WriteString(keys)
	must(c.w.t, err)
	return c
}

// enters types a line. As a person would, it first reads a request that it is about to refuse or get wrong.
func (c *console) enters(line string) *console {
	screen := c.screen.String()
	asked := strings.Contains(screen[strings.LastIndexByte(screen, '\n')+1:], "Passphrase to allow")
	if asked && line != passphrase && line != "r" && !c.attentive {
		time.Sleep(approval.TypingTime)
	}
	c.attentive = asked && line != passphrase && line != "" && (line != "r" || c.attentive)
	return c.types(line + "\r")
}

func (c *console) approves() *console {
	c.w.t.Helper()
	return c.sees("Passphrase to allow").enters(passphrase)
}

// server returns a machine with no desktop, where K is stored in files under a passphrase.
// The home was written with scrypt's cost at 2^4, which saves half a second on each approval.
func server(t testing.TB) *world {
	t.Helper()
	w := bare(t)
	must(t, os.CopyFS(w.home, os.DirFS("testdata/cheap-home")))
	w.spawn(w.command("chmod", "-R", "go=", w.home)).exits(0)
	return w
}

// emptyServer returns such a machine with nothing stored.
func emptyServer(t testing.TB) *world {
	t.Helper()
	w := server(t)
	w.allowed("rm", "K", "--purge").exits(0)
	return w
}

// answering runs keygrant at a terminal, allows what it asks, and declines any question.
func (w *world) answering(args ...string) *console {
	c := w.terminal(args...)
	c.answersUntil(func() bool { return false })
	return c
}

// answersUntil answers as answering does, until it is done or the program has ended.
func (c *console) answersUntil(done func() bool) {
	c.w.until("keygrant to end", func() bool {
		switch screen := c.screen.String()[c.seen:]; {
		case strings.Contains(screen, "Passphrase to allow"):
			c.approves()
		case strings.Contains(screen, "(Enter stops)"):
			c.sees("(Enter stops)").enters("")
		}
		return done() || !c.running()
	})
	if !c.running() {
		c.catchUp()
	}
}

// catchUp waits until the screen has all that an ended program wrote, by sending an escape that shows nothing after it.
func (c *console) catchUp() {
	const mark = "\x1b[999m"
	if _, err := c.tty.WriteString(mark); err == nil { // macOS takes the terminal away when the program ends
		c.w.until("the rest of the output", func() bool { return strings.Contains(c.screen.String(), mark) })
	}
}
