package confine

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

type callKind int

const (
	opening callKind = iota
	makingDir
	makingNode
	makingSymlink
	linking
	renaming
)

// none stands for an argument that a call lacks.
const none = -1

// A form says which of a system call's arguments is which. The old name is what is linked to or renamed.
type form struct {
	kind                                    callKind
	dir, path, oldDir, oldPath, flags, mode int
}

// forms returns the calls that make a name, by number.
var forms = sync.OnceValue(func() map[int32]form {
	all := map[int32]form{
		unix.SYS_OPENAT:    {opening, 0, 1, none, none, 2, 3},
		unix.SYS_MKDIRAT:   {makingDir, 0, 1, none, none, none, 2},
		unix.SYS_MKNODAT:   {makingNode, 0, 1, none, none, none, 2},
		unix.SYS_SYMLINKAT: {makingSymlink, 1, 2, none, 0, none, none},
		unix.SYS_LINKAT:    {linking, 2, 3, 0, 1, 4, none},
		unix.SYS_RENAMEAT:  {renaming, 2, 3, 0, 1, none, none},
		unix.SYS_RENAMEAT2: {renaming, 2, 3, 0, 1, 4, none},
	}
	if runtime.GOARCH == "amd64" {
		const open, creat, mkdir, mknod, symlink, link, rename = 2, 85, 83, 133, 88, 86, 82
		maps.Copy(all, map[int32]form{
			open:    {opening, none, 0, none, none, 1, 2},
			creat:   {opening, none, 0, none, none, none, 1},
			mkdir:   {makingDir, none, 0, none, none, none, 1},
			mknod:   {makingNode, none, 0, none, none, none, 1},
			symlink: {makingSymlink, none, 1, none, 0, none, none},
			link:    {linking, none, 1, none, 0, none, none},
			rename:  {renaming, none, 1, none, 0, none, none},
		})
	}
	return all
})

// A call is the guard's own copy of a system call, which the caller can no longer change.
type call struct {
	kind      callKind
	name, old name
	flags     int
	mode      uint32

	thread int
	opened []int
}

// A name is a path, and the directory that it starts from.
type name struct {
	dir  int
	path string
}

func (c *call) read(n notification) (err error) {
	f := forms()[n.number]
	argument := func(index, otherwise int) int {
		if index == none {
			return otherwise
		}
		return int(int32(n.args[index]))
	}
	c.kind, c.thread, c.flags, c.mode = f.kind, int(n.thread), argument(f.flags, 0), uint32(argument(f.mode, 0))
	if f.kind == opening && f.flags == none {
		c.flags = unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC
	}
	if c.name, err = c.readName(argument(f.dir, unix.AT_FDCWD), n.args[f.path]); err != nil {
		return err
	}
	switch f.kind {
	case makingSymlink:
		c.old.path, err = c.readText(n.args[f.oldPath])
	case linking, renaming:
		c.old, err = c.readName(argument(f.oldDir, unix.AT_FDCWD), n.args[f.oldPath])
	default:
	}
	return err
}

func (c *call) readName(dir int, address uint64) (name, error) {
	path, err := c.readText(address)
	if err != nil {
		return name{}, err
	}
	own := fmt.Sprint("/proc/", c.thread, "/")
	for prefix, meant := range map[string]string{"/proc/self/": own, "/proc/thread-self/": own, "/dev/fd/": own + "fd/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return name{unix.AT_FDCWD, meant + rest}, nil
		}
	}
	start := fmt.Sprint(own, "fd/", dir)
	if strings.HasPrefix(path, "/") {
		start, path = own+"root", "."+path
	} else if dir == unix.AT_FDCWD {
		start = own + "cwd"
	}
	dir, err = c.hold(unix.AT_FDCWD, start, 0)
	return name{dir, path}, err
}

// readText reads a page at a time, as the next may not be there.
func (c *call) readText(address uint64) (string, error) {
	const page = 4096
	var text []byte
	for len(text) < unix.PathMax {
		part := make([]byte, page-address%page)
		local := unix.Iovec{Base: &part[0]}
		local.SetLen(len(part))
		remote := unix.RemoteIovec{Base: uintptr(address), Len: len(part)}
		if _, err := unix.ProcessVMReadv(c.thread, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0); err != nil {
			return "", err
		}
		if last, _, ok := bytes.Cut(part, []byte{0}); ok {
			return string(append(text, last...)), nil
		}
		text = append(text, part...)
		address += uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// hold returns a handle on a file, which lasts until the call is closed.
func (c *call) hold(dir int, path string, flags int) (int, error) {
	fd, err := unix.Openat(dir, path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err == nil {
		c.opened = append(c.opened, fd)
	}
	return fd, err
}

func (c *call) close() {
	for _, fd := range c.opened {
		_ = unix.Close(fd)
	}
	if os.Geteuid() == 0 {
		_ = unix.Setfsuid(0) // root can always go back
	}
}

// imitateCaller takes on the caller's umask, and its user and groups if root's command has changed those.
func (c *call) imitateCaller() error {
	status, err := c.status()
	if err != nil {
		return err
	}
	numbers := func(field string, base int) (values []int) {
		_, rest, _ := strings.Cut(status, "\n"+field+":")
		line, _, _ := strings.Cut(rest, "\n")
		for word := range strings.FieldsSeq(line) {
			value, _ := strconv.ParseInt(word, base, 64)
			values = append(values, int(value))
		}
		return values
	}
	const forFiles = 3
	umask, users, groups := numbers("Umask", 8), numbers("Uid", 10), numbers("Gid", 10)
	if len(umask) == 0 || len(users) <= forFiles || len(groups) <= forFiles {
		return unix.ESRCH
	}
	unix.Umask(umask[0])
	if os.Geteuid() != 0 {
		return nil
	}
	_ = unix.Setgroups(numbers("Groups", 10)) // where this is refused, so was the command
	if err := unix.Setfsgid(groups[forFiles]); err != nil {
		return err
	}
	return unix.Setfsuid(users[forFiles])
}

// status returns the caller's entry in /proc. It is read for every call, and os.ReadFile takes twice the system calls.
func (c *call) status() (string, error) {
	fd, err := unix.Open(fmt.Sprint("/proc/", c.thread, "/status"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var text [8 << 10]byte
	size, err := unix.Read(fd, text[:])
	return string(text[:max(size, 0)]), err
}
