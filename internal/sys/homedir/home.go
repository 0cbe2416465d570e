// Package homedir finds the directory where keygrant keeps its files.
//
// On Windows that is in the user's profile. It was in %AppData%, where a packaged
// program such as Claude Desktop gives its children a private copy of each new file.
package homedir

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Find returns the home, given the --home flag. It calls note if it has moved the home.
func Find(ctx context.Context, flag string, note func(string)) (string, error) {
	given := cmp.Or(flag, os.Getenv("KEYGRANT_HOME"))
	if given != "" {
		var err error
		if given, err = filepath.Abs(given); err != nil {
			return "", err
		}
	}
	profile, err := os.UserHomeDir()
	if runtime.GOOS == "windows" && err == nil {
		return newMigration(profile, os.Getenv("APPDATA"), os.Getenv("LOCALAPPDATA")).find(ctx, given, note)
	}
	if given != "" {
		return given, nil
	}
	var config string
	if runtime.GOOS != "windows" {
		config, err = os.UserConfigDir()
	}
	if err != nil {
		return "", fmt.Errorf("cannot tell where to keep keygrant's files (%w): set KEYGRANT_HOME", err)
	}
	return filepath.Join(config, "keygrant"), nil
}
