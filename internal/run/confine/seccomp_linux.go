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

// An abi is one way to make system calls. A 64-bit kernel takes those of its 32-bit forerunner too.
type abi struct{ id, ioctl uint32 }

var abis = map[string][]abi{
	"amd64": {{unix.AUDIT_ARCH_X86_64, 16}, {unix.AUDIT_ARCH_I386, 54}},
	"arm64": {{unix.AUDIT_ARCH_AARCH64, 29}, {unix.AUDIT_ARCH_ARM, 54}},
}

type filter = []unix.SockFilter

func answer(verdict uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: verdict}} }

func refuse(errno unix.Errno) filter { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when goes through then if a field compares so with value, and otherwise past it.
func when(field uint32, comparison uint16, value uint32, then ...filter) filter {
	body := slices.Concat(then...)
	return append(filter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field},
		{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: value, Jf: uint8(len(body))},
	}, body...)
}

// filterCalls refuses to type into the terminal, which a person's shell reads next.
func filterCalls() error {
	const x32 = 0x40000000
	var program filter
	for _, a := range abis[runtime.GOARCH] {
		rules := []filter{
			when(callNumber, unix.BPF_JGE, x32, refuse(unix.ENOSYS)),
			when(callNumber, unix.BPF_JEQ, a.ioctl,
				when(secondArgument, unix.BPF_JEQ, unix.TIOCSTI, refuse(unix.EPERM)),
				when(secondArgument, unix.BPF_JEQ, unix.TIOCLINUX, refuse(unix.EPERM))),
		}
		program = append(program, when(architecture, unix.BPF_JEQ, a.id, append(rules, answer(unix.SECCOMP_RET_ALLOW))...)...)
	}
	program = append(program, refuse(unix.ENOSYS)...)
	// Without this flag, older kernels slow the program down against speculation.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
