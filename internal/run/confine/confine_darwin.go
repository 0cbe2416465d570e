package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

var levels = []Level{Seatbelt}

func (s Spec) enter(path string, args []string) error {
	if s.Level != Seatbelt {
		return errUnsupported
	}
	options, err := s.seatbeltOptions()
	if err != nil {
		return err
	}
	args = slices.Concat([]string{"sandbox-exec"}, options, []string{path}, args[1:])
	return execProgram("/usr/bin/sandbox-exec", args, s.environ(os.Environ()))
}

// probeMac returns which of the things that only the sandbox profile blocks are accessible. pid is an unconfined process.
func probeMac(pid string) (open []string) {
	note := func(what string, err error) {
		if err == nil {
			open = append(open, what)
		}
	}
	note("another process", readEnvironment(pid))
	// AppKit has no pasteboard to give if its service is denied. Nothing on it is read.
	const script = `ObjC.import("AppKit"); if ($.NSPasteboard.generalPasteboard.isNil()) throw "shut"`
	note("the pasteboard", exec.Command("/usr/bin/osascript", "-l", "JavaScript", "-e", script).Run())
	note("the keychain", exec.Command("/usr/bin/security", "list-keychains").Run())
	userHome, _ := os.UserHomeDir()
	_, err := os.ReadDir(filepath.Join(userHome, "Library", "Keychains"))
	note("logins under ~/Library", err)
	return open
}

// readEnvironment tries to read another process's environment. Like ps, it calls sysctl by number. A call by name
// would test only whether the name can be looked up.
func readEnvironment(pid string) error {
	const procargs2 = 49
	number, _ := strconv.ParseInt(pid, 10, 32)
	name, text := [...]int32{unix.CTL_KERN, procargs2, int32(number)}, make([]byte, 1<<16)
	size := uintptr(len(text))
	//nolint:staticcheck // x/sys has no sysctl by number
	_, _, errno := unix.Syscall6(unix.SYS_SYSCTL, uintptr(unsafe.Pointer(&name)), uintptr(len(name)),
		uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&size)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
