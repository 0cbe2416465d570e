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

// A Watch reports what a served file cannot do: follow an edit from outside, or take one from inside.
type Watch struct {
	files []File
	warn  func(text string)
	told  sync.Map
	done  chan struct{}
	ended sync.WaitGroup
}

// StartWatch calls warn, once for each thing that it has to say, until Stop.
func StartWatch(files []File, warn func(text string)) *Watch {
	w := &Watch{files: files, warn: warn, done: make(chan struct{})}
	for _, file := range files {
		mounted, _ := os.Lstat(file.Path)
		w.ended.Go(func() { w.poll(file, mounted) })
	}
	return w
}

// Stop returns once warn will not be called for an edit.
func (w *Watch) Stop() {
	close(w.done)
	w.ended.Wait()
}

func (w *Watch) tell(text string) {
	if _, isTold := w.told.LoadOrStore(text, true); !isTold {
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
			w.tell(file.Path + " was replaced or removed, so the running command no longer finds its secrets there: restart the command")
			return
		}
		if now, err := os.Stat(file.Path); err == nil && !now.ModTime().Equal(seen) {
			seen = now.ModTime()
			if raw, _ := disk.Read(file.Path, dotenv.MaxSize); !bytes.Equal(raw, file.Raw) {
				w.tell(file.Path + " was edited, but the running command still sees the old text: restart the command")
			}
		}
	}
}

// refusals are how programs word EROFS and EBUSY, less a first letter that may be a capital.
var refusals = []string{"ead-only file system", "esource busy", "EROFS", "EBUSY"}

// Output is shown what the command prints, for a sign that it tried to change one of the files.
func (w *Watch) Output(text []byte) {
	isRefusal := func(text []byte) bool {
		return slices.ContainsFunc(refusals, func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
	}
	if !isRefusal(text) {
		return
	}
	for line := range bytes.Lines(text) {
		// sed -i names only its own temporary file.
		isNamed := bytes.Contains(line, []byte("sed: cannot rename")) || slices.ContainsFunc(w.files, func(file File) bool {
			return bytes.Contains(line, []byte(filepath.Base(file.Path)))
		})
		if isNamed && isRefusal(line) {
			w.tell("an env file is read-only to a command that sees its secrets in it: make that change without keygrant, " +
				"or unconfined, and run `keygrant import` if it adds a secret")
		}
	}
}
