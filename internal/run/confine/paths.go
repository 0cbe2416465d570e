package confine

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// resolved returns those of paths that exist, without links.
func resolved(paths ...string) (existing []string) {
	for _, path := range paths {
		if path, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(existing, path) {
			existing = append(existing, path)
		}
	}
	return existing
}

func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// holdsAny reports whether any of paths is within dir.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// union returns the paths in all the lists, sorted and each once.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// from returns a path that may be relative to dir as an absolute one.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// matches is Glob under a directory whose own name is no pattern.
func matches(dir, pattern string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// withPrefix returns the entries of dir whose names begin with any of prefixes. It reads dir once.
func withPrefix(dir string, prefixes ...string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

const maxSmall = 4 << 20

// readSmall returns a plain file's text, or "". Confined code may have put anything there.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, maxSmall))
	return strings.TrimPrefix(string(text), "\ufeff")
}

// ancestors returns every directory and link that is passed on the way to any of paths. To
// rename or replace one would put something else at that path.
func ancestors(paths []string) (passed []string) {
	w := walker{}
	for _, path := range paths {
		w.walk(path, func(step string) { passed = append(passed, step) })
	}
	return union(passed)
}

// destination returns where a path leads, whether or not anything is there.
func destination(path string) string { return walker{}.walk(path, func(string) {}) }

// A walker follows paths. It remembers each step's target, which is "" unless the step is a link.
type walker map[string]string

func (w walker) walk(path string, pass func(step string)) (end string) {
	const maxLinks = 40
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links < maxLinks; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, isKnown := w[next]
		if !isKnown {
			target, _ = os.Readlink(next)
			w[next] = target
		}
		if next != "/" && (len(rest) > 0 || target != "") {
			pass(next)
		}
		if target == "" {
			at = next
			continue
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
		links++
	}
	return filepath.Join(at, filepath.Join(rest...))
}
