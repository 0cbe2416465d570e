//go:build unix

package integration

import (
	"strings"

	"keygrant/internal/run/confine"
)

// level returns how keygrant says that it confines commands here.
func (w *world) level() confine.Level {
	status := w.start("status").exits(0)
	for _, level := range []confine.Level{confine.NamespacesOnly, confine.Namespaces} {
		if strings.Contains(status, level.Describe()) {
			return level
		}
	}
	return ""
}
