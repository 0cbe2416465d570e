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

// DiesWithParent returns attributes that make the kernel kill a process when this one exits.
func DiesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// pipeName returns the name of w in /proc, if w is a pipe made for one command, and otherwise "".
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

// writingTo returns the trees of the processes whose standard error is the named pipe.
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
