package served

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"keygrant/internal/project/importer"
	"keygrant/internal/run/confine"
	"keygrant/internal/sys/disk"
)

// answers caches what git said of each path, since starting git would take as long as all the rest of a granted call.
var answers sync.Map

type answer struct {
	inputs string
	err    error
}

// checkIgnored asks git again whenever one of the files that it goes by has changed.
func checkIgnored(ctx context.Context, path string) error {
	inputs := ""
	for _, input := range confine.GitIgnoreInputs(filepath.Dir(path)) {
		inputs += input + "\x00" + disk.Identity(input) + "\x00"
	}
	if known, ok := answers.Load(path); ok && known.(answer).inputs == inputs {
		return known.(answer).err
	}
	err := importer.CheckIgnored(ctx, path)
	if errors.Unwrap(err) == nil { // otherwise git failed, and may not the next time
		answers.Store(path, answer{inputs, err})
	}
	return err
}
