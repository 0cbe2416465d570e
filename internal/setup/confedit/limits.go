package confedit

import (
	"errors"
	"fmt"
)

// docs/file-limits.md states these.
const (
	// MaxSize is that of YAML and TOML, whose parsers take hundreds of bytes for each one that they read.
	MaxSize = 256 << 10

	maxDepth      = 200
	maxJSONValues = 500_000
	maxTOMLKeys   = 10_000
	// These two count an alias as all that it stands for.
	maxYAMLValues = 100_000
	maxYAMLText   = 4 << 20
)

// ErrLimit is in the error for text that was refused, though it may be valid.
var ErrLimit = errors.New("over the limit")

func overLimit(line, limit int, unit string) error {
	return fmt.Errorf("line %d: this is %w of %d %s", line, ErrLimit, limit, unit)
}

func checkSize(text string) error {
	if len(text) > MaxSize {
		return overLimit(1, MaxSize>>10, "KiB")
	}
	return nil
}
