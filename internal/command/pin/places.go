package pin

import (
	"path/filepath"
	"slices"
	"strings"
)

func hasAnyPrefix(text, prefixes string) bool {
	return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// IsSystem reports whether a path is in a directory of the system's own.
func IsSystem(path string) bool {
	path = strings.ToLower(filepath.ToSlash(filepath.Clean(path))) + "/"
	const places = `/bin/ /etc/ /lib/ /lib64/ /sbin/ /usr/ /opt/ /snap/ /nix/ /run/current-system/ /system/ /library/ /applications/
		/home/linuxbrew/ c:/windows/`
	return hasAnyPrefix(path, places) || strings.HasPrefix(path, "c:/program files")
}

// IsToolchain reports whether a path is where version managers and package managers put programs.
func IsToolchain(path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(part string) bool {
		return among(part, `node_modules .venv venv .nvm .volta .bun .deno .cargo .pyenv .rbenv .asdf .sdkman .local .nix-profile .fly go
			miniconda3 anaconda3 miniforge3 AppData scoop nvm4w`)
	})
}

// IsInstalled reports whether a program is the system's. It allows for a project
// under a system directory, such as /opt/app, but not for / or /usr as one.
func (b *Basis) IsInstalled(program string) bool {
	isProject := strings.Count(filepath.ToSlash(b.Dir), "/") > 1 && !among(b.Dir, "/usr/bin /usr/sbin /usr/local /usr/local/bin")
	return IsSystem(program) && (!isProject || !strings.HasPrefix(program, b.Dir+string(filepath.Separator)))
}
