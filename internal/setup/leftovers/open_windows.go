package leftovers

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

const openFlags = 0

// openExclusive opens the file without sharing it, which Windows refuses while it is open elsewhere.
func openExclusive(_ context.Context, path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, errOpen
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
