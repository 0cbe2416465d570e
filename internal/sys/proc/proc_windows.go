package proc

import (
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// NoCoreDumps keeps Windows Error Reporting from collecting this process's memory.
func NoCoreDumps() {
	windows.SetErrorMode(windows.SEM_FAILCRITICALERRORS | windows.SEM_NOGPFAULTERRORBOX)
}

// Name returns the name of a process's program, or "".
func Name(pid int) string {
	path, err := Program(pid)
	if err != nil {
		return ""
	}
	return filepath.Base(path)
}

// Program returns the path of the file that a process runs.
func Program(pid int) (string, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return "", err
	}
	defer windows.CloseHandle(process)
	path := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(path))
	err = windows.QueryFullProcessImageName(process, 0, &path[0], &size)
	return windows.UTF16ToString(path), err
}

// Uptime returns a clock reading that includes time asleep and that nobody can set. Only differences are meaningful.
func Uptime() time.Duration { return windows.DurationSinceBoot() }
