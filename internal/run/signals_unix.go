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
// A command in keygrant's process group gets Ctrl-C, and anything else sent to
// the group, by itself. Go does not say who sent a signal, so a witness in the
// same group tells the two apart: if it is still alive, the signal was for
// keygrant alone.
type forwarder struct {
	signals chan os.Signal
	witness *witness
}

// passedOn are the signals that are meant for the command.
var passedOn = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

func listen(sharedGroup bool) *forwarder {
	f := &forwarder{signals: make(chan os.Signal, 16)}
	subprocess.Notify(f.signals, passedOn...)
	subprocess.Notify(f.signals, unix.SIGWINCH)
	if sharedGroup {
		f.witness = newWitness()
	}
	return f
}

func (f *forwarder) forward(to *os.Process, resize func()) {
	for sig := range f.signals {
		switch {
		case sig == unix.SIGWINCH:
			resize()
		case f.witness != nil && !f.witness.alive():
			f.witness.dismiss()
			f.witness = newWitness()
		default:
			_ = to.Signal(sig)
		}
	}
	f.witness.dismiss()
}

func (f *forwarder) close() {
	signal.Stop(f.signals)
	close(f.signals)
}

// A witness is a shell that echoes empty lines until a signal, or keygrant's end, stops it.
type witness struct {
	cmd    *exec.Cmd
	ask    io.WriteCloser
	answer io.Reader
}

// newWitness returns nil where there is no shell, and then every signal is passed on.
func newWitness() *witness {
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
	return &witness{cmd: cmd, ask: ask, answer: answer}
}

func (w *witness) alive() bool {
	time.Sleep(2 * time.Millisecond) // a signal reaches a group's members one after another
	_, _ = w.ask.Write([]byte("\n"))
	n, _ := w.answer.Read(make([]byte, 1))
	return n == 1
}

func (w *witness) dismiss() {
	if w != nil {
		_ = w.ask.Close()
		_ = w.cmd.Wait()
	}
}
