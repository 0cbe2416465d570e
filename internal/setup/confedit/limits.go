package confedit

import (
	"errors"
	"fmt"
)

// docs/file-limits.md states these.
const (
	// MaxYAML is the size of the largest YAML text.
	MaxYAML = 1 << 20
	maxTOML = 256 << 10
	// The parser takes a kilobyte for each indicator, and the square of the number of %TAG lines.
	maxYAMLIndicators = 130_000
	maxYAMLTags       = 100

	maxDepth      = 200
	maxJSONValues = 500_000
	maxTOMLKeys   = 10_000
	// These two count an alias as all that it stands for.
	maxYAMLValues = 100_000
	maxYAMLText   = 4 << 20
)

// ErrLimit is wrapped by the error for text that is over a limit, though it may be valid.
var ErrLimit = errors.New("over the limit")

func overLimit(line, limit int, unit string) error {
	return fmt.Errorf("line %d: this is %w of %d %s", line, ErrLimit, limit, unit)
}

func checkSize(text string, limit int) error {
	if len(text) > limit {
		return overLimit(1, limit>>10, "KiB")
	}
	return nil
}
