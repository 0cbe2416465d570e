package confine

import (
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data, on a little-endian machine.
const (
	callNumber     = 0
	architecture   = 4
	secondArgument = 24
)

// An abi is a system call convention. A 64-bit kernel also accepts the 32-bit one.
type abi struct{ id, ioctl uint32 }

var abis = map[string][]abi{
	"amd64": {{unix.AUDIT_ARCH_X86_64, 16}, {unix.AUDIT_ARCH_I386, 54}},
	"arm64": {{unix.AUDIT_ARCH_AARCH64, 29}, {unix.AUDIT_ARCH_ARM, 54}},
}

type filter = []unix.SockFilter

func returnAction(verdict uint32) filter {
	return filter{{Code: unix.BPF_RET | unix.BPF_K, K: verdict}}
}

func refuse(errno unix.Errno) filter { return returnAction(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// ifField returns a filter that runs then if the comparison of field with value is true, and otherwise skips it.
func ifField(field uint32, comparison uint16, value uint32, then ...filter) filter {
	body := slices.Concat(then...)
	return append(filter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field},
		{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: uint8(len(body))},
	}, body...)
}

// blockTerminalInjection installs a seccomp filter that refuses TIOCSTI and TIOCLINUX. With those, confined code
// could type a command for the person's shell to run.
func blockTerminalInjection() error {
	const x32 = 0x40000000
	var program filter
	for _, a := range abis[runtime.GOARCH] {
		rules := []filter{
			ifField(callNumber, unix.BPF_JGE, x32, refuse(unix.ENOSYS)),
			ifField(callNumber, unix.BPF_JEQ, a.ioctl,
				ifField(secondArgument, unix.BPF_JEQ, unix.TIOCSTI, refuse(unix.EPERM)),
				ifField(secondArgument, unix.BPF_JEQ, unix.TIOCLINUX, refuse(unix.EPERM))),
		}
		program = append(program, ifField(architecture, unix.BPF_JEQ, a.id, append(rules, returnAction(unix.SECCOMP_RET_ALLOW))...)...)
	}
	program = append(program, refuse(unix.ENOSYS)...)
	// Without SPEC_ALLOW, older kernels turn on Spectre mitigations that slow the program.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
