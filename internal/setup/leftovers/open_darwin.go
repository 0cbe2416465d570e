package leftovers

import (
	"context"
	"os/exec"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_NONBLOCK | unix.O_NOFOLLOW

// isOpen asks lsof, which prints the IDs of the processes, and exits with 1 in silence if there is none.
func isOpen(ctx context.Context, path string) (bool, error) {
	lsof := exec.CommandContext(ctx, "/usr/sbin/lsof", "-t", "--", path)
	out, err := lsof.CombinedOutput()
	if lsof.ProcessState.ExitCode() == 1 && len(out) == 0 {
		return false, nil
	}
	return true, err
}
