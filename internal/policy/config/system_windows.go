package config

import (
	"cmp"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// SystemDir returns the directory of the administrator's config. No environment variable changes it.
func SystemDir() string {
	data, _ := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	return filepath.Join(cmp.Or(data, `C:\ProgramData`), "keygrant")
}
