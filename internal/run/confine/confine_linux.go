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

// prepare makes the helper start in new user and mount namespaces. A Go program cannot enter them once it is running.
func (s Spec) prepare(cmd *exec.Cmd) {
	attr := cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr = attr
	attr.Pdeathsig = unix.SIGKILL
	// CAP_DAC_READ_SEARCH lets the helper find the paths to hide, even if earlier code has changed their permissions.
	attr.Cloneflags, attr.AmbientCaps = unix.CLONE_NEWUSER|unix.CLONE_NEWNS, []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_READ_SEARCH}
	// For root, map every ID. Otherwise root could not install packages.
	if groups, _ := os.ReadFile("/proc/self/setgroups"); os.Geteuid() == 0 && string(groups) == "allow\n" {
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = identityMappings("uid_map"), identityMappings("gid_map"), true
		return
	}
	// Use vfork, as copying this process's memory takes a tenth of the time of a granted call. Go uses these flags for
	// other commands, but not with a user namespace, in case the parent has ID maps to write. Here it has none.
	attr.Cloneflags |= unix.CLONE_VM | unix.CLONE_VFORK
}

// identityMappings maps to itself each range of IDs in this process's uid_map or gid_map.
func identityMappings(file string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(text)) {
		var own, outer, size int
		if _, err := fmt.Sscan(line, &own, &outer, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: own, HostID: own, Size: size})
		}
	}
	return ranges
}

// mapOwnIDs keeps the user and group IDs unchanged inside the namespace. The parent cannot write the maps, because it
// is not dumpable (see proc.Shield).
func (s Spec) mapOwnIDs() error {
	if len(identityMappings("uid_map")) > 0 {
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

// enter confines this thread and executes the program. It returns only on failure.
func (s Spec) enter(path string, args []string) error {
	if s.Level == "" {
		return errUnsupported
	}
	runtime.LockOSThread()
	steps := []func() error{s.mapOwnIDs, s.applyMounts, noNewPrivileges}
	// The level in an agent's shell may be from an older kernel or an older keygrant.
	canBlock := s.Level != NamespacesOnly || desktop.CanBlockAbstractSockets()
	if canBlock && !s.KeepsDesktop {
		steps = append(steps, blockAbstractSockets)
	}
	for _, step := range append(steps, blockTerminalInjection, dropCapabilities) {
		if err := step(); err != nil {
			return err
		}
	}
	return execProgram(path, args, s.environ(os.Environ()))
}

// isSandboxed reports whether a sandbox already hides the home, which init must have set up, from this process. The
// sandbox may be keygrant's or an agent's own, inside which another cannot be made. It relies only on facts that
// confined code cannot fake.
func isSandboxed(home string) bool {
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

// dropCapabilities drops all capabilities, except that root keeps those for files, users, signals and low ports. As
// no_new_privs is set, no program can regain them.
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

// blockAbstractSockets blocks connections to abstract sockets. The X server has one, and no mount can hide it.
func blockAbstractSockets() error {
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
