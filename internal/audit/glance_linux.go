package audit

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// These use statx to leave the times out. Once a file's times have been read, Linux
// gives its next write an exact one, and that puts each note through the journal.

// isEnd reports whether the log still ends where t left it.
func (t *tail) isEnd() bool {
	var now unix.Statx_t
	opened, ok := t.opened.Sys().(*syscall.Stat_t)
	return ok && unix.Statx(unix.AT_FDCWD, t.records.Name(), 0, unix.STATX_INO|unix.STATX_SIZE, &now) == nil &&
		now.Ino == opened.Ino && unix.Mkdev(now.Dev_major, now.Dev_minor) == opened.Dev && int64(now.Size) == t.end.Size
}

func hasName(f *os.File) bool {
	var st unix.Statx_t
	return unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_NLINK, &st) == nil && st.Nlink > 0
}
