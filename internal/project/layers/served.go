package layers

import (
	"maps"
	"slices"

	"keygrant/internal/project"
)

// A ServedFile is one that the command is to see with some of its references filled in.
type ServedFile struct {
	Path string
	// References holds the address for each variable whose line is to be filled in.
	// If the command does not get that secret as that variable, it gets it in the file alone.
	References map[string]string
}

// Served returns the files to serve, which are among those that Query.CanServe accepts.
func (l *Layers) Served() (served []ServedFile) {
	byPath := map[string]map[string]string{}
	for _, variable := range l.Variables() {
		reference, err := l.Find(variable, false)
		_, isSet := l.query.Environ[variable]
		if err != nil || reference == nil || isSet && !reference.Overrides && l.query.Outer == "" {
			continue
		}
		if byPath[reference.File] == nil {
			byPath[reference.File] = map[string]string{}
		}
		byPath[reference.File][variable] = reference.Address
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		isEnvFile := !project.IsNpmrc(path) && !project.IsAWSCredentials(path)
		if isEnvFile && l.query.CanServe != nil && l.query.CanServe(path) == nil {
			served = append(served, ServedFile{Path: path, References: byPath[path]})
		}
	}
	return served
}
