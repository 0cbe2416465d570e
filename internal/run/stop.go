package run

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"keygrant/internal/run/subprocess"
)

// stopSignals tells whether keygrant is being told to stop. A signal that the
// command took in its stride, as a REPL takes Ctrl-C, does not count.
type stopSignals struct {
	signals      chan os.Signal
	exited, done chan struct{}
	stopping     chan struct{}
}

// recently is how long before a command's end a signal is taken for its cause.
const recently = 10 * time.Second

func watchForStop(recall Revocation) *stopSignals {
	w := &stopSignals{
		signals: make(chan os.Signal, 1), exited: make(chan struct{}), done: make(chan struct{}), stopping: make(chan struct{}),
	}
	subprocess.Notify(w.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		var latest time.Time
		recalled := recall.Done
		for exited := w.exited; exited != nil || time.Since(latest) > recently; {
			select {
			case <-w.signals:
				latest = time.Now()
			case <-recalled:
				latest, recalled = time.Now(), nil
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

// afterExit notes that the command has ended, and returns a channel that is closed if keygrant should too.
func (w *stopSignals) afterExit() <-chan struct{} {
	close(w.exited)
	return w.stopping
}

func (w *stopSignals) close() {
	signal.Stop(w.signals)
	close(w.done)
}
