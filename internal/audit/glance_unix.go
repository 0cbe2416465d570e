//go:build unix && !linux

package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// isEnd reports whether the log still ends where t left it.
func (t *tail) isEnd() bool {
	now, err := os.Stat(t.records.Name())
	return err == nil && os.SameFile(now, t.opened) && now.Size() == t.end.Size
}

func hasName(f *os.File) bool {
	var st unix.Stat_t
	return unix.Fstat(int(f.Fd()), &st) == nil && st.Nlink > 0
}
