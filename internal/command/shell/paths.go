package shell

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

var (
	programSuffix = lazy.Regexp(`\.(exe|com|cmd|bat|ps1)$`)
	bashDrive     = lazy.Regexp(`^/([a-zA-Z])(/|$)`)
)

// ProgramName returns a program's name without its directory, case or suffix, none of which matter on Windows.
// A Mac's disk ignores case too.
func ProgramName(program string) string {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	return programSuffix().ReplaceAllString(name, "")
}

// NativePath returns a path of Git Bash, such as /c/dir, as the system spells it.
func NativePath(name string) string {
	if runtime.GOOS != "windows" {
		return name
	}
	return bashDrive().ReplaceAllString(name, "$1:/")
}

// Abs returns the path that name means in dir, going by the text alone.
func Abs(dir, name string) string {
	name = NativePath(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// Resolve returns the file that the system opens for name in dir, or "" if there is
// none or dir is unknown. Unlike Within, it knows that link/.. need not be dir.
func Resolve(dir, name string) string {
	name = NativePath(name)
	if !filepath.IsAbs(name) {
		// On Windows, /tmp and C:x start from neither a drive's root nor the directory.
		if dir == "" || filepath.VolumeName(name) != "" || strings.HasPrefix(filepath.ToSlash(name), "/") {
			return ""
		}
		name = dir + string(filepath.Separator) + name
	}
	resolved, _ := disk.Resolve(name)
	return resolved
}

// Upwards returns path and each directory above it, up to the root.
func Upwards(path string) (paths []string) {
	for last := ""; path != last; last, path = path, filepath.Dir(path) {
		paths = append(paths, path)
	}
	return paths
}

// Among reports whether word is one of words, which white space separates.
func Among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }
