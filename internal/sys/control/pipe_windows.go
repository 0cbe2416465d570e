package control

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

// A pipe is not in the file system, so an empty file with this suffix gives its name.
const suffix = ".pipe"

func pipePath(name string) string { return `\\.\pipe\keygrant-` + name }

// listen fails if the pipe exists. Only this user, on this machine, can open it or add to it.
func listen(_, name string) (net.Listener, error) {
	user, err := userOf(windows.CurrentProcess())
	if err != nil {
		return nil, err
	}
	listener, err := winio.ListenPipe(pipePath(name), &winio.PipeConfig{
		SecurityDescriptor: fmt.Sprintf("O:%[1]sD:P(A;;GA;;;%[1]s)", user),
		InputBufferSize:    64 << 10,
		OutputBufferSize:   64 << 10,
	})
	if err != nil {
		return nil, err
	}
	// winio reserves the name with a pipe instance that it never serves. Windows lets nobody open that, but Wine gives
	// it to the first client, which then hangs. So use it up here.
	if unserved, err := os.OpenFile(pipePath(name), os.O_RDWR, 0); err == nil {
		_ = unserved.Close()
	}
	return listener, nil
}

func publish(dir, name string) error {
	return os.WriteFile(filepath.Join(dir, name+suffix), nil, 0o600)
}

// dial connects without letting the server impersonate this user.
func dial(_, name string) (net.Conn, error) {
	conn, err := winio.DialPipe(pipePath(name), new(Timeout))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoListener
	}
	return conn, err
}

// Peer returns the process at the other end, which must be this user's.
func Peer(conn net.Conn) (pid int, err error) {
	pipe := windows.Handle(conn.(interface{ Fd() uintptr }).Fd())
	ours, err := userOf(windows.CurrentProcess())
	if err != nil {
		return 0, err
	}
	// Anybody can take the name of a pipe whose process has died, but cannot make this user its owner.
	security, err := windows.GetSecurityInfo(pipe, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return 0, err
	}
	if owner, _, err := security.Owner(); err != nil || owner == nil || !owner.Equals(ours) {
		return 0, errOtherUser
	}
	id, err := otherEnd(pipe)
	if err != nil {
		return 0, err
	}
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, id)
	if err != nil {
		return 0, err
	}
	defer windows.CloseHandle(process)
	theirs, err := userOf(process)
	if err != nil {
		return 0, err
	}
	if !theirs.Equals(ours) {
		return 0, errOtherUser
	}
	return int(id), nil
}

func otherEnd(pipe windows.Handle) (pid uint32, err error) {
	var flags uint32
	if err := windows.GetNamedPipeInfo(pipe, &flags, nil, nil, nil); err != nil {
		return 0, err
	}
	if flags&windows.PIPE_SERVER_END != 0 {
		err = windows.GetNamedPipeClientProcessId(pipe, &pid)
	} else {
		err = windows.GetNamedPipeServerProcessId(pipe, &pid)
	}
	return pid, err
}

func userOf(process windows.Handle) (*windows.SID, error) {
	var token windows.Token
	if err := windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token); err != nil {
		return nil, err
	}
	defer token.Close()
	user, err := token.GetTokenUser()
	if err != nil {
		return nil, err
	}
	return user.User.Sid, nil
}
