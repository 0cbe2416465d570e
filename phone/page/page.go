// Package page holds the static page on which a phone reads and signs a request.
package page

import (
	"cmp"
	"embed"
	"os"
	"path/filepath"
)

// Files is the whole site.
//
//go:embed *.html *.css *.js
var Files embed.FS

// Write writes the site into dir, and replaces the files of an earlier copy.
func Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // a web server must read it
		return err
	}
	entries, err := Files.ReadDir(".")
	for _, entry := range entries {
		data, _ := Files.ReadFile(entry.Name())                                        // it is embedded
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, entry.Name()), data, 0o644)) //nolint:gosec // a web server must read it
	}
	return err
}
