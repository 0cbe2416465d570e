package subprocess

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/proc"
)

// DiesWithParent returns attributes for a process that the kernel ends with this one.
func DiesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// pipeName returns what /proc calls w, if it is a pipe that was made for one command, or "".
func pipeName(w io.Writer) string {
	file, ok := w.(*os.File)
	if !ok || file.Fd() <= 2 { // other programs may share keygrant's own
		return ""
	}
	if name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", file.Fd())); strings.HasPrefix(name, "pipe:") {
		return name
	}
	return ""
}

// writingTo returns the trees that have a pipe as their standard error.
func writingTo(pipe string) (trees []Tree) {
	for _, pid := range proc.All() {
		if name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", pid)); name != pipe {
			continue
		}
		if session, err := unix.Getsid(pid); err == nil && session > 1 {
			trees = append(trees, Tree{session})
		}
	}
	return trees
}
