package shell

import (
	"path/filepath"
	"runtime"
	"strings"

	"keygrant/internal/lazy"
	"keygrant/internal/sys/disk"
)

var (
	programSuffix = lazy.Regexp(`\.(exe|com|cmd|bat|ps1)$`)
	bashDrive     = lazy.Regexp(`^/([a-zA-Z])(/|$)`)
)

// ProgramName returns a program's name in lower case, without its directory or a suffix such as .exe.
// Windows ignores the case and the suffix, and macOS ignores the case.
func ProgramName(program string) string {
	name := strings.ToLower(program[strings.LastIndexAny(program, `/\`)+1:])
	return programSuffix().ReplaceAllString(name, "")
}

// NativePath converts a Git Bash path such as /c/dir to a Windows path. On other systems it returns name.
func NativePath(name string) string {
	if runtime.GOOS != "windows" {
		return name
	}
	return bashDrive().ReplaceAllString(name, "$1:/")
}

// Abs returns name if it is absolute, and otherwise joins it to dir. It does not look at the disk.
func Abs(dir, name string) string {
	name = NativePath(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// Resolve returns the file that the system would open for name in dir, with links resolved.
// It returns "" if there is no such file or dir is unknown. Unlike Abs, it handles link/.. as the system does.
func Resolve(dir, name string) string {
	name = NativePath(name)
	if !filepath.IsAbs(name) {
		// On Windows, /tmp and C:x are neither absolute nor relative to dir.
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
