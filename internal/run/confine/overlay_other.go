//go:build !linux

package confine

import "os"

func memoryFile() (*os.File, error) { return nil, errNoWay }
