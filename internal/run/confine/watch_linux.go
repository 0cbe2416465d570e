package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

const watchInterval = 50 * time.Millisecond

// A watch detects the guarded files that a mount cannot protect, as they do not exist.
type watch struct {
	mu   sync.Mutex
	pass PassLimits
	// seen holds the files that were there at the start, or have been reported.
	seen   map[string]bool
	report func(appeared []string)
	// began is when the newest process before the command was started.
	began int64
	// isTripped is set once a file has appeared.
	isTripped bool
}

// Watch is called before the command starts. If a guarded file appears, it kills the command and all that
// it started, and calls report. The kernel does not say who made the file, so that may have been the person.
//
// finish is called when the command has ended, and looks once more. The watch goes on while any daemon of the command lives.
func (p PassLimits) Watch(report func(appeared []string)) (finish func(), err error) {
	if err := p.settle(); err != nil {
		return nil, err
	}
	// What a mode hides could not be watched.
	if _, err := locate(p.Guarded...); err != nil {
		return nil, err
	}
	release := holdPlaceholders(p.Dirs)
	w := &watch{pass: p, seen: map[string]bool{}, report: report}
	w.takeAppeared()
	for _, p := range proc.Living() {
		w.began = max(w.began, p.Started)
	}
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(watchInterval); ; w.look() {
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	}()
	end := func() {
		w.look()
		close(done)
		release()
	}
	return func() {
		if w.processes() == nil {
			end()
			return
		}
		w.look()
		go func() {
			for w.processes() != nil {
				time.Sleep(time.Second)
			}
			end()
		}()
	}, nil
}

func (w *watch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	appeared := w.takeAppeared()
	w.isTripped = w.isTripped || appeared != nil
	if !w.isTripped {
		return
	}
	subprocess.KillAll(w.processes, time.Millisecond)
	// A process may have made another file before it died.
	if appeared = append(appeared, w.takeAppeared()...); appeared != nil {
		w.report(appeared)
	}
}

func (w *watch) takeAppeared() (appeared []string) {
	for _, path := range append(w.pass.bunxDirs(), w.pass.Guarded...) {
		if !w.seen[path] && mayExist(path) {
			w.seen[path] = true
			if !withinAny(path, appeared) {
				appeared = append(appeared, path)
			}
		}
	}
	return appeared
}

// processes goes by the mount table, which a daemon keeps when it leaves its session and its environment.
func (w *watch) processes() (pids []int) {
	for _, p := range proc.Living() {
		if p.Started < w.began {
			continue // a table is slow to read
		}
		if table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", p.PID)); strings.Contains(string(table), w.pass.ID) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// mayExist is true as well of a path that a mode hides.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
}

// holdPlaceholders makes each of dirs that is missing, to be mounted on. Git does not see an empty directory.
// The sticky bit marks it as keygrant's, even after a crash, and the last command to unlock it removes it if it is empty.
func holdPlaceholders(dirs []string) (release func()) {
	var held []*os.File
	for _, dir := range dirs {
		_ = os.Mkdir(dir, 0o755|fs.ModeSticky) // without its parent, it is watched like a file
		if f, err := os.OpenFile(dir, unix.O_DIRECTORY, 0); err == nil {
			_ = unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB)
			held = append(held, f)
		}
	}
	return func() {
		for _, f := range held {
			info, err := f.Stat()
			isOurs := err == nil && info.Mode()&fs.ModeSticky != 0
			if isOurs && unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = unix.Rmdir(f.Name())
			}
			_ = f.Close()
		}
	}
}
