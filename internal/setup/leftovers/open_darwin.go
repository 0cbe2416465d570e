package leftovers

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_NONBLOCK | unix.O_NOFOLLOW

// openExclusive asks lsof, which exits with 1 in silence if no process has the file open.
func openExclusive(ctx context.Context, path string) (*os.File, error) {
	lsof := exec.CommandContext(ctx, "/usr/sbin/lsof", "-t", "--", path)
	out, err := lsof.CombinedOutput()
	if err == nil {
		return nil, errOpen
	}
	if lsof.ProcessState.ExitCode() != 1 || len(out) > 0 {
		return nil, fmt.Errorf("keygrant cannot tell whether a program has it open (%w)", err)
	}
	return os.OpenFile(path, os.O_RDWR|openFlags, 0)
}
