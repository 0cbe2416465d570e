package control

import (
	"os"

	"golang.org/x/sys/unix"
)

func socketPeer(fd uintptr) (pid int, err error) {
	cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if int(cred.Uid) != os.Geteuid() {
		return 0, errOtherUser
	}
	return int(cred.Pid), nil
}
