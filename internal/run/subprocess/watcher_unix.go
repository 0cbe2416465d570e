//go:build unix

package subprocess

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
)

const watcherName = "keygrant-watcher"

// Main runs the watcher and exits, if this process was started as one. A program that uses this package must call it first.
func Main() {
	if os.Args[0] != watcherName {
		return
	}
	watched := map[string]bool{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if name, over := strings.CutPrefix(lines.Text(), "-"); over {
			delete(watched, name)
		} else {
			watched[name] = true
		}
	}
	for name := range watched {
		if session, err := strconv.Atoi(name); err != nil {
			for _, tree := range writingTo(name) {
				tree.Kill()
			}
		} else if session > 1 {
			Tree{session}.Kill()
		}
	}
	os.Exit(0)
}

var watcher struct {
	sync.Mutex
	pipe io.WriteCloser
}

// watch registers a session with the watcher, and starts the watcher if needed. name is the session's ID, or the
// pipeName of its standard error.
func watch(name string) error {
	watcher.Lock()
	defer watcher.Unlock()
	if watcher.pipe != nil {
		if _, err := fmt.Fprintln(watcher.pipe, name); err == nil {
			return nil
		}
	}
	cmd := Helper(watcherName)
	var err error
	if watcher.pipe, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the watcher: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	_, err = fmt.Fprintln(watcher.pipe, name)
	return err
}

// unwatch reverses watch. It ignores errors, as a watcher that has died kills nothing.
func unwatch(name string) {
	watcher.Lock()
	defer watcher.Unlock()
	if watcher.pipe != nil {
		_, _ = fmt.Fprintln(watcher.pipe, "-"+name)
	}
}
