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

// A watch detects the creation of guarded files. A mount cannot protect a file that does not exist.
type watch struct {
	mu   sync.Mutex
	pass PassLimits
	// seen holds the files that were there at the start, or have been reported.
	seen   map[string]bool
	report func(appeared []string)
	// began is the start time of the newest process that existed before the command.
	began int64
	// isTripped is set once a file has appeared.
	isTripped bool
}

// Watch must be called before the command starts. If a guarded file appears, it kills all the command's processes and
// calls report. The kernel does not say who made the file, so it may have been the person.
//
// Call finish when the command has ended. It checks once more. Watching continues while any daemon of the command runs.
func (p PassLimits) Watch(report func(appeared []string)) (finish func(), err error) {
	if err := p.resolve(); err != nil {
		return nil, err
	}
	// A path that permissions hide could not be watched.
	if _, err := resolveStrict(p.Guarded...); err != nil {
		return nil, err
	}
	release := createMountPoints(p.Dirs)
	w := &watch{pass: p, seen: map[string]bool{}, report: report}
	w.newFiles()
	for _, p := range proc.Living() {
		w.began = max(w.began, p.Started)
	}
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(watchInterval); ; w.check() {
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	}()
	end := func() {
		w.check()
		close(done)
		release()
	}
	return func() {
		if w.processes() == nil {
			end()
			return
		}
		w.check()
		go func() {
			for w.processes() != nil {
				time.Sleep(time.Second)
			}
			end()
		}()
	}, nil
}

func (w *watch) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	appeared := w.newFiles()
	w.isTripped = w.isTripped || appeared != nil
	if !w.isTripped {
		return
	}
	subprocess.KillAll(w.processes, time.Millisecond)
	// A process may have made another file before it died.
	if appeared = append(appeared, w.newFiles()...); appeared != nil {
		w.report(appeared)
	}
}

func (w *watch) newFiles() (appeared []string) {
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

// processes returns the command's processes. It finds them by the ID in their mount table, which a daemon keeps even
// if it leaves its session and clears its environment.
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

// mayExist reports whether path exists, or is hidden by permissions.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR)
}

// createMountPoints creates each of dirs that is missing, so that it can be mounted on. Git ignores empty
// directories. The sticky bit marks a directory as keygrant's, even after a crash. Each command holds a shared lock
// on it, and the last one to call release removes it if it is empty.
func createMountPoints(dirs []string) (release func()) {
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
