package served

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"keygrant/internal/project/dotenv"
	"keygrant/internal/sys/disk"
)

const pollInterval = 200 * time.Millisecond

// A Watch warns about the limits of a served file: the command does not see outside edits, and cannot write to it.
type Watch struct {
	files  []File
	warn   func(text string)
	warned sync.Map
	done   chan struct{}
	ended  sync.WaitGroup
}

// StartWatch watches files until Stop. It calls warn once for each distinct warning.
func StartWatch(files []File, warn func(text string)) *Watch {
	w := &Watch{files: files, warn: warn, done: make(chan struct{})}
	for _, file := range files {
		mounted, _ := os.Lstat(file.Path)
		w.ended.Go(func() { w.poll(file, mounted) })
	}
	return w
}

// Stop ends the polling, and waits for it.
func (w *Watch) Stop() {
	close(w.done)
	w.ended.Wait()
}

func (w *Watch) warnOnce(text string) {
	if _, wasWarned := w.warned.LoadOrStore(text, true); !wasWarned {
		w.warn(text)
	}
}

func (w *Watch) poll(file File, mounted os.FileInfo) {
	var seen time.Time
	for tick := time.Tick(pollInterval); ; {
		select {
		case <-w.done:
			return
		case <-tick:
		}
		// The kernel drops a mount whose file is replaced or removed from another namespace.
		if now, _ := os.Lstat(file.Path); !os.SameFile(mounted, now) {
			w.warnOnce(file.Path + " was replaced or removed, so the running command no longer finds its secrets there: " +
				"restart the command")
			return
		}
		if now, err := os.Stat(file.Path); err == nil && !now.ModTime().Equal(seen) {
			seen = now.ModTime()
			if raw, _ := disk.Read(file.Path, dotenv.MaxSize); !bytes.Equal(raw, file.Raw) {
				w.warnOnce(file.Path + " was edited, but the running command still sees the old text: restart the command")
			}
		}
	}
}

// readOnlyErrors are the messages for EROFS and EBUSY, without the first letter, whose case varies.
var readOnlyErrors = []string{"ead-only file system", "esource busy", "EROFS", "EBUSY"}

// Output scans the command's output, and warns if the command tried to change one of the files.
func (w *Watch) Output(text []byte) {
	hasReadOnlyError := func(text []byte) bool {
		return slices.ContainsFunc(readOnlyErrors, func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
	}
	if !hasReadOnlyError(text) {
		return
	}
	for line := range bytes.Lines(text) {
		// sed -i names only its own temporary file.
		isNamed := bytes.Contains(line, []byte("sed: cannot rename")) || slices.ContainsFunc(w.files, func(file File) bool {
			return bytes.Contains(line, []byte(filepath.Base(file.Path)))
		})
		if isNamed && hasReadOnlyError(line) {
			w.warnOnce("an env file is read-only to a command that sees its secrets in it: make that change without keygrant, " +
				"or unconfined, and run `keygrant import` if it adds a secret")
		}
	}
}
