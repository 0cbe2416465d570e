//go:build unix

package confine

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// become returns only if it fails. Like a shell, it takes a file with no #! line for a script.
func become(path string, args, env []string) error {
	err := syscall.Exec(path, args, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	return &os.PathError{Op: starting, Path: path, Err: err}
}
