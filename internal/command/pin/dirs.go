package pin

import (
	"path/filepath"
	"slices"
	"strings"
)

var (
	systemDirs = strings.Fields(`/bin/ /etc/ /lib/ /lib64/ /sbin/ /usr/ /opt/ /snap/ /nix/ /run/current-system/ /system/ /library/
		/applications/ /home/linuxbrew/ c:/windows/`)
	toolchainDirs = strings.Fields(`node_modules .venv venv .nvm .volta .bun .deno .cargo .pyenv .rbenv .asdf .sdkman .local
		.nix-profile .fly go miniconda3 anaconda3 miniforge3 AppData scoop nvm4w`)
)

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// IsSystem reports whether path is in one of the operating system's directories.
func IsSystem(path string) bool {
	path = strings.ToLower(filepath.ToSlash(filepath.Clean(path))) + "/"
	return hasAnyPrefix(path, systemDirs...) || strings.HasPrefix(path, "c:/program files")
}

// IsToolchain reports whether path is in a directory where version managers or package managers install programs.
func IsToolchain(path string) bool {
	names := strings.Split(filepath.ToSlash(path), "/")
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(toolchainDirs, name) })
}

// IsInstalled reports whether a program belongs to the system.
// A project may be under a system directory, such as /opt/app, and its programs do not
// count. / and /usr are never treated as projects.
func (b *Result) IsInstalled(program string) bool {
	isProject := strings.Count(filepath.ToSlash(b.Dir), "/") > 1 && !oneOf(b.Dir, "/usr/bin", "/usr/sbin", "/usr/local", "/usr/local/bin")
	return IsSystem(program) && (!isProject || !strings.HasPrefix(program, b.Dir+string(filepath.Separator)))
}
