//go:build unix

package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// kept returns s.Kept, without any path that has since become a link.
func (s Spec) kept() []string {
	return slices.DeleteFunc(slices.Clone(s.Kept), func(path string) bool { return !slices.Equal(resolved(path), []string{path}) })
}

// resolveStrict is like resolved, but fails if the permissions of one of the user's directories hide a path, since
// earlier code may have set them to avoid a mount. It drops a link to /, as a mount there would hide nothing and
// would stay reachable as "/..".
func resolveStrict(paths ...string) (found []string, err error) {
	for _, path := range paths {
		path, err := filepath.EvalSymlinks(path)
		refused, ok := errors.AsType[*fs.PathError](err)
		if ok && errors.Is(err, fs.ErrPermission) && !ownedByOther(filepath.Dir(refused.Path)) {
			return nil, fmt.Errorf("%w: restore its directory's permissions with chmod", err)
		}
		if err == nil && path != "/" && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found, nil
}

func ownedByOther(path string) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) == nil && int(st.Uid) != os.Geteuid()
}

// resolve adds git's files to Guarded, follows the links in it, and fills in Passed and Dirs.
func (p *PassLimits) resolve() error {
	forGit, err := gitFiles(p.Project, p.UserHome, p.GitConfigs)
	if err != nil {
		return err
	}
	paths := slices.Concat(p.Guarded, forGit)
	p.Guarded = nil
	w := walker{}
	for _, path := range paths {
		if to := w.walk(path, func(string) {}); p.canWrite(to) {
			p.Guarded = append(p.Guarded, to)
			if strings.HasSuffix(path, "/") {
				p.Dirs = append(p.Dirs, to)
			}
		}
	}
	p.Guarded = union(p.Guarded)
	onTheWay := ancestors(slices.Concat(paths, p.Writable, p.ReadOnly))
	p.Passed = slices.DeleteFunc(onTheWay, func(path string) bool { return !p.canWrite(filepath.Dir(path)) })
	return nil
}

// places returns Writable and ReadOnly, sorted so that a directory comes before those inside it.
func (p *PassLimits) places() []string { return union(p.Writable, p.ReadOnly) }

// execProgram replaces this process with a program, and returns only on failure. Like a shell, it runs a file with no
// #! line through sh.
func execProgram(path string, args, env []string) error {
	err := syscall.Exec(path, args, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	return &os.PathError{Op: startOp, Path: path, Err: err}
}

var printedHints sync.Map

// PrintHint tells the person what their confined command seems to need. It prints each hint once, and nothing for "".
func PrintHint(needs string) {
	if _, isPrinted := printedHints.LoadOrStore(needs, true); isPrinted || needs == "" {
		return
	}
	end := "\n"
	if term.IsTerminal(int(os.Stderr.Fd())) {
		end = "\r\n" // it may be raw
	}
	// The command may be in the middle of a line.
	fmt.Fprint(os.Stderr, end, "keygrant: the command is confined, and seems to need ", needs,
		". ", Remedy(needs, "If so, use `keygrant exec --unconfined`."), end)
}
