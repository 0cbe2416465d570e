package confine

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A mount cannot protect a file that does not exist, and Landlock cannot refuse one name in a directory
// and allow the rest. So under a pass Landlock refuses the command every new name, and seccomp sends each
// call that makes one to the guard: a process with the command's own rights and view of the files, which
// makes the name on its behalf unless it is guarded. A call that gets past the guard meets Landlock's refusal.

// newNames leaves out sockets, which hold no text.
const newNames = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
	unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK

// guardNames starts the guard, and has this thread make new names only through it.
func (s Spec) guardNames() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(ends[1]), "guard")
	defer theirs.Close()
	rules, _ := json.Marshal(s.Pass) // it is plain data
	if err := guardCommand(theirs, string(rules), "detach").Run(); err != nil {
		return err
	}
	if err := landlock(unix.LandlockRulesetAttr{Handled_access_fs: newNames}, nil); err != nil {
		return err
	}
	// Without the second flag, a signal could have a call repeated that the guard has already made.
	listener, err := install(guardFilter(), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if err != nil {
		return err
	}
	return os.NewSyscallError("sendmsg", unix.Sendmsg(ends[0], []byte{0}, unix.UnixRights(listener), nil, unix.MSG_NOSIGNAL))
}

// guardCommand gives the guard no environment, where the secrets are, and none of the command's streams.
func guardCommand(socket *os.File, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{helperName, guardWord}, args...), Dir: "/", Env: []string{},
		Stdin: socket, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func guardFilter() filter {
	// Programs fall back from io_uring and openat2 to calls that the guard knows. The
	// rest make mounts, under which a guarded file would go by another path.
	absent := []uint32{
		unix.SYS_IO_URING_SETUP, unix.SYS_OPENAT2,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	}
	var program, native filter
	for _, number := range absent { // these have one number on every architecture
		program = append(program, when(callNumber, unix.BPF_JEQ, number, refuse(unix.ENOSYS))...)
	}
	for number, form := range forms() {
		action := answer(unix.SECCOMP_RET_USER_NOTIF)
		if form.kind == opening && form.flags != none {
			action = when(firstArgument+8*uint32(form.flags), unix.BPF_JSET, unix.O_CREAT, action)
		}
		native = append(native, when(callNumber, unix.BPF_JEQ, uint32(number), action)...)
	}
	return slices.Concat(program, when(architecture, unix.BPF_JEQ, abis[runtime.GOARCH][0].id, native), answer(unix.SECCOMP_RET_ALLOW))
}

// runGuard is the guard's process. It lasts until the command and all that it started have ended.
func runGuard(args []string) error {
	// It must not be the command's child, as a program may wait for all of those.
	if len(args) > 1 {
		return guardCommand(os.Stdin, args[0]).Start()
	}
	var rules Pass
	if err := json.Unmarshal([]byte(args[0]), &rules); err != nil {
		return err
	}
	runtime.LockOSThread()
	if err := keepCapabilities(unix.CAP_SYS_PTRACE); err != nil {
		return err
	}
	listener, err := receiveFile(unix.Stdin)
	if err != nil {
		return err
	}
	// This only makes it faster, since Linux 6.6.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	g := newGuard(rules)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		var n notification
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil, ready[0].Revents&unix.POLLHUP != 0:
			return err
		case control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) == nil:
			file, err := g.perform(n)
			reply(listener, n.id, file, err)
		}
	}
}

func receiveFile(socket int) (int, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), rights, 0)
	if err != nil {
		return 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:size]); len(messages) == 1 {
		if files, _ := unix.ParseUnixRights(&messages[0]); len(files) == 1 {
			return files[0], nil
		}
	}
	return 0, errors.New("the command did not start")
}

// The kernel's seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		number, _ int32
		_         uint64
		args      [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
	addedFile struct {
		id                          uint64
		flags, source, _, fileFlags uint32
	}
)

// An openFile is what a call returns to its caller.
type openFile struct {
	fd    int
	flags uint32
}

// errLeftToKernel means that a call makes no new name.
var errLeftToKernel = errors.New("left to the kernel")

func reply(listener int, id uint64, file *openFile, err error) {
	if file != nil {
		added := addedFile{id: id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(file.fd), fileFlags: file.flags}
		err = handOver(listener, &added)
		_ = unix.Close(file.fd)
		if err == nil {
			return
		}
	}
	r := response{id: id}
	if errors.Is(err, errLeftToKernel) {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if errno, ok := errors.AsType[unix.Errno](err); ok {
		r.errno = -int32(errno)
	} else if err != nil {
		r.errno = -int32(unix.EACCES)
	}
	_ = control(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // it fails if the caller was killed
}

// handOver holds back signals, as one would leave the caller with an answer and no file.
func handOver(listener int, added *addedFile) error {
	all, before := unix.Sigset_t{}, unix.Sigset_t{}
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	return control(listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(added))
}

func control(listener int, request uintptr, data unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(data)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
