package run

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"keygrant/internal/run/subprocess"
)

// A stopWatcher detects that keygrant has been told to stop. An old signal that the command survived, as a REPL
// survives Ctrl-C, does not count.
type stopWatcher struct {
	signals      chan os.Signal
	exited, done chan struct{}
	stopping     chan struct{}
}

// A signal that came within recentSignal of the command's end is assumed to have caused it.
const recentSignal = 10 * time.Second

func watchForStop(revocation Revocation) *stopWatcher {
	w := &stopWatcher{
		signals: make(chan os.Signal, 1), exited: make(chan struct{}), done: make(chan struct{}), stopping: make(chan struct{}),
	}
	subprocess.Notify(w.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		var latest time.Time
		revoked := revocation.Done
		for exited := w.exited; exited != nil || time.Since(latest) > recentSignal; {
			select {
			case <-w.signals:
				latest = time.Now()
			case <-revoked:
				latest, revoked = time.Now(), nil
			case <-exited:
				exited = nil
			case <-w.done:
				return
			}
		}
		close(w.stopping)
	}()
	return w
}

// afterExit records that the command has ended. It returns a channel that is closed if keygrant should stop too.
func (w *stopWatcher) afterExit() <-chan struct{} {
	close(w.exited)
	return w.stopping
}

func (w *stopWatcher) close() {
	signal.Stop(w.signals)
	close(w.done)
}
