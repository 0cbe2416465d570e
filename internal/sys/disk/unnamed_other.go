//go:build !linux

package disk

import (
	"errors"
	"os"
)

func createUnnamed(*os.Root, string, []byte) error { return errors.ErrUnsupported }
