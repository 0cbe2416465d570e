package confine

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/desktop"
)

var levels = []Level{Namespaces, NamespacesOnly}

// prepare has the helper start in namespaces of its own, which a Go program cannot enter later.
func (s Spec) prepare(cmd *exec.Cmd) {
	attr := cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr = attr
	attr.Pdeathsig = unix.SIGKILL
	// The second lets it find what to cover, whatever modes earlier code has set.
	attr.Cloneflags, attr.AmbientCaps = unix.CLONE_NEWUSER|unix.CLONE_NEWNS, []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_READ_SEARCH}
	// Root keeps every user, or it could not install a package.
	if groups, _ := os.ReadFile("/proc/self/setgroups"); os.Geteuid() == 0 && string(groups) == "allow\n" {
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = everyID("uid_map"), everyID("gid_map"), true
		return
	}
	// Copying this process's memory takes a tenth of a granted call. Go starts other commands with these flags,
	// but never one with a user namespace, in case the parent has ID maps to write while the child waits.
	attr.Cloneflags |= unix.CLONE_VM | unix.CLONE_VFORK
}

func everyID(file string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(text)) {
		var own, outer, size int
		if _, err := fmt.Sscan(line, &own, &outer, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: own, HostID: own, Size: size})
		}
	}
	return ranges
}

// keepIDs has the user stay who they are in the namespace. The parent cannot do that, as it is shielded.
func (s Spec) keepIDs() error {
	if len(everyID("uid_map")) > 0 {
		return nil
	}
	users, groups := fmt.Sprint(s.User, s.User, 1), fmt.Sprint(s.Group, s.Group, 1)
	for _, write := range [][2]string{{"setgroups", "deny"}, {"uid_map", users}, {"gid_map", groups}} {
		if err := os.WriteFile("/proc/self/"+write[0], []byte(write[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

// enter confines this thread, which then becomes the program. It returns only if it fails.
func (s Spec) enter(path string, args []string) error {
	if s.Level == "" {
		return errNoWay
	}
	runtime.LockOSThread()
	steps := []func() error{s.keepIDs, s.cover, noNewPrivileges}
	// The level in an agent's shell may be from an older kernel or an older keygrant.
	canShut := s.Level != NamespacesOnly || desktop.CanShutAbstractSockets()
	if canShut && !s.KeepsDesktop {
		steps = append(steps, shutAbstractSockets)
	}
	for _, step := range append(steps, filterCalls, dropCapabilities) {
		if err := step(); err != nil {
			return err
		}
	}
	return become(path, args, s.environ(os.Environ()))
}

// isShut reports whether this process is in a sandbox that keeps it from a home that init has used: keygrant's,
// or an agent's own, where nothing can nest. It goes only by what confined code cannot bring about.
func isShut(home string) bool {
	var own, parent unix.Stat_t
	locked, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	if locked != 1 || unix.Stat(home, &own) != nil || unix.Stat(home+"/..", &parent) != nil {
		return false
	}
	return own.Dev != parent.Dev && !exists(filepath.Join(home, "setup.json"))
}

func noNewPrivileges() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// dropCapabilities leaves a user none, and root only those for files, users and signals.
// With no new privileges, no program gets back what is dropped.
func dropCapabilities() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	const roots = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_KILL |
		1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SETFCAP
	kept := uint32(0)
	if os.Geteuid() == 0 {
		kept = roots & sets[0].Permitted
	}
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

// shutAbstractSockets is for the X display, which has a socket that no mount can cover.
func shutAbstractSockets() error {
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock", errno)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock", errno)
	}
	return nil
}
