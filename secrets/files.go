package secrets

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"keygrant/internal/sys/disk"
)

// A fileBackend is a directory in the home, for machines with no keychain.
type fileBackend string

func (fileBackend) ready(context.Context) error { return nil }

func (dir fileBackend) get(_ context.Context, _, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(string(dir), name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", errAbsent
	}
	return string(data), err
}

func (dir fileBackend) put(_ context.Context, _, name, text string) error {
	return disk.Write(filepath.Join(string(dir), name), []byte(text))
}

func (dir fileBackend) remove(_ context.Context, _, name string) error {
	path := filepath.Join(string(dir), name)
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".new"))
}
