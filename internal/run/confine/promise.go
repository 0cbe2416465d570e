package confine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// promiseFile holds the strongest level that a home's commands have had. Confined code can make
// a test fail, by killing it or using up what it needs, and must not gain a weaker level by that.
const promiseFile = "confinement"

// Assured is Strongest for a level to rely on. It fails if that is weaker than before.
func Assured(ctx context.Context, home string) (Level, error) {
	level, why := Strongest(ctx, home)
	if err := CheckPromise(home, level); err != nil {
		return "", fmt.Errorf("%w (%w): run `keygrant init`", err, why)
	}
	return level, Promise(home, level)
}

// CheckPromise returns an error if a level is weaker than the one that a home has had.
func CheckPromise(home string, level Level) error {
	promised, _ := os.ReadFile(filepath.Join(home, promiseFile))
	ranked := append(slices.Clone(levels), "")
	// A level that keygrant no longer has is not found, so only the best makes up for it.
	if max(slices.Index(ranked, Level(promised)), 0) < slices.Index(ranked, level) {
		return fmt.Errorf("confinement by %s worked here before and does not now, so nothing that needs it runs", promised)
	}
	return nil
}

// Promise records the level that a home's commands are to have from now on.
func Promise(home string, level Level) error {
	file := filepath.Join(home, promiseFile)
	if promised, _ := os.ReadFile(file); Level(promised) == level {
		return nil
	}
	return os.WriteFile(file, []byte(level), 0o600)
}
