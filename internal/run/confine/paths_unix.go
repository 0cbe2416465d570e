//go:build unix

package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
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
