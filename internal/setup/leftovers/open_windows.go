package leftovers

import (
	"context"
	"errors"

	"golang.org/x/sys/windows"
)

const openFlags = 0

// isOpen opens the file without sharing it, which Windows refuses while it is open elsewhere.
func isOpen(_ context.Context, path string) (bool, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, windows.CloseHandle(handle)
}
