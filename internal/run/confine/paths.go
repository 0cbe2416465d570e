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

// resolved returns the paths that exist, with links resolved and duplicates removed.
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

// containsAny reports whether any of paths is within dir.
func containsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}

// union returns the paths in all the lists, sorted and each once.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// absFrom returns path if it is absolute, and otherwise joins it to dir.
func absFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// globIn returns the paths under dir that match pattern. Wildcards in dir itself are literal.
func globIn(dir, pattern string) (paths []string) {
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

const maxFileSize = 4 << 20

// readText returns up to maxFileSize bytes of a regular file, or "". It never blocks, even if confined code has put a
// named pipe at path.
func readText(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, maxFileSize))
	return strings.TrimPrefix(string(text), "\ufeff")
}

// ancestors returns every directory and link on the way to any of paths. Renaming or replacing one of them would
// change what the path refers to.
func ancestors(paths []string) (passed []string) {
	w := walker{}
	for _, path := range paths {
		w.walk(path, func(step string) { passed = append(passed, step) })
	}
	return union(passed)
}

// followLinks resolves the links in a path, whether or not the result exists.
func followLinks(path string) string { return walker{}.walk(path, func(string) {}) }

// A walker resolves paths one element at a time. It caches each element's link target, which is "" if it is not a link.
type walker map[string]string

// walk returns the resolved path, and calls pass for each directory and link on the way.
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
