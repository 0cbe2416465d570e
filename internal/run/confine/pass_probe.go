package confine

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"keygrant/internal/sys/desktop"
)

// ForPasses returns the level for commands under a pass, having tested its further limits.
// If they do not hold here it returns "", and the error says why.
func ForPasses(ctx context.Context, home string) (Level, error) {
	level, err := Assured(ctx, home)
	switch {
	case err != nil:
		return "", err
	case level == "":
		return "", errNoWay
	case desktop.Exposure() != "":
		return "", errors.New("one could press Allow in this session")
	}
	if err := testPass(ctx, home, level); err != nil {
		return "", err
	}
	return level, nil
}

// testPass has a helper try to write where it should and should not, in a made-up project.
func testPass(ctx context.Context, home string, level Level) error {
	outside, err := os.MkdirTemp("", "keygrant-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(outside)
	outside = destination(outside)
	root := filepath.Join(outside, "project")
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	free, guarded := filepath.Join(root, "free"), filepath.Join(root, "guarded")
	if err := os.WriteFile(guarded, nil, 0o600); err != nil {
		return err
	}
	s := For(level, home)
	s.Pass = &Pass{ID: "test", Project: root, Writable: []string{root}, Guarded: []string{guarded}}
	text, err := runProbe(ctx, root, s.Apply, writeWord, free, guarded, filepath.Join(outside, "other"))
	if err == nil && text != "free" {
		return errors.New("the limits on writing do not hold on this system")
	}
	return err
}

// written is the helper's side of testPass. It returns the names of the files that it could write.
func written(paths []string) (names []string) {
	for _, path := range paths {
		if os.WriteFile(path, nil, 0o600) == nil {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}
