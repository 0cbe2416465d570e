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

// kept leaves out a path that has become a link since.
func (s Spec) kept() []string {
	return slices.DeleteFunc(slices.Clone(s.Kept), func(path string) bool { return !slices.Equal(resolved(path), []string{path}) })
}

// locate is resolved for what must be guarded. It fails if a mode that earlier code may have set hides
// a path. A link to the root is left out, as a mount there would stay reachable as /.. and hide nothing.
func locate(paths ...string) (found []string, err error) {
	for _, path := range paths {
		path, err := filepath.EvalSymlinks(path)
		refused, ok := errors.AsType[*fs.PathError](err)
		if ok && errors.Is(err, fs.ErrPermission) && !isOthers(filepath.Dir(refused.Path)) {
			return nil, fmt.Errorf("%w: give its directory back its mode", err)
		}
		if err == nil && path != "/" && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found, nil
}

func isOthers(path string) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) == nil && int(st.Uid) != os.Geteuid()
}

// settle adds git's files to Guarded, follows the links in it, and fills in Passed and Dirs.
func (p *PassLimits) settle() error {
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

// places returns Writable and ReadOnly, each before those within it.
func (p *PassLimits) places() []string { return union(p.Writable, p.ReadOnly) }

// become returns only if it fails. Like a shell, it takes a file with no #! line for a script.
func become(path string, args, env []string) error {
	err := syscall.Exec(path, args, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	return &os.PathError{Op: starting, Path: path, Err: err}
}

var told sync.Map

// PrintHint tells the person, once, what the command of their exec seems to need. It does nothing for "".
func PrintHint(needs string) {
	if _, isTold := told.LoadOrStore(needs, true); isTold || needs == "" {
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
