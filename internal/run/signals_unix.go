//go:build unix

package run

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
)

// A forwarder passes keygrant's signals to the command, each exactly once.
//
// A command in keygrant's process group already gets every signal sent to the group, such as Ctrl-C. Go does not
// report how a signal was sent, so a groupProbe runs in the same group. If it survives a signal, that signal was sent
// to keygrant alone and must be forwarded.
type forwarder struct {
	signals    chan os.Signal
	groupProbe *groupProbe
}

// forwardedSignals are the signals that are meant for the command.
var forwardedSignals = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

func newForwarder(sharedGroup bool) *forwarder {
	f := &forwarder{signals: make(chan os.Signal, 16)}
	subprocess.Notify(f.signals, forwardedSignals...)
	subprocess.Notify(f.signals, unix.SIGWINCH)
	if sharedGroup {
		f.groupProbe = newGroupProbe()
	}
	return f
}

func (f *forwarder) forward(to *os.Process, resize func()) {
	for sig := range f.signals {
		switch {
		case sig == unix.SIGWINCH:
			resize()
		case f.groupProbe != nil && !f.groupProbe.alive():
			f.groupProbe.stop()
			f.groupProbe = newGroupProbe()
		default:
			_ = to.Signal(sig)
		}
	}
	f.groupProbe.stop()
}

func (f *forwarder) close() {
	signal.Stop(f.signals)
	close(f.signals)
}

// A groupProbe is a shell that answers each line with an empty line, until a signal kills it or keygrant exits.
type groupProbe struct {
	cmd    *exec.Cmd
	ask    io.WriteCloser
	answer io.Reader
}

// newGroupProbe returns nil if there is no shell. Every signal is then forwarded.
func newGroupProbe() *groupProbe {
	const script = "trap exit QUIT; while read line; do echo; done"
	cmd := &exec.Cmd{Path: shell, Args: []string{"keygrant-witness", "-c", script}, Dir: "/", Env: []string{}}
	ask, err := cmd.StdinPipe()
	if err != nil {
		return nil
	}
	answer, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &groupProbe{cmd: cmd, ask: ask, answer: answer}
}

func (w *groupProbe) alive() bool {
	time.Sleep(2 * time.Millisecond) // a signal reaches a group's members one after another
	_, _ = w.ask.Write([]byte("\n"))
	n, _ := w.answer.Read(make([]byte, 1))
	return n == 1
}

func (w *groupProbe) stop() {
	if w != nil {
		_ = w.ask.Close()
		_ = w.cmd.Wait()
	}
}
