package project

import (
	"os"
	"path/filepath"
	"strings"

	"keygrant/internal/sys/disk"
)

// HasGitHooks reports whether git may run the project's code by itself.
func (p Project) HasGitHooks() bool {
	hooks, _ := os.ReadDir(filepath.Join(p.Main, ".git", "hooks"))
	for _, hook := range hooks {
		if !strings.HasSuffix(hook.Name(), ".sample") {
			return true
		}
	}
	for _, name := range []string{".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml"} {
		if disk.Exists(filepath.Join(p.Root, name)) {
			return true
		}
	}
	return false
}

// HasLaunchConfig reports whether VS Code has a Run button for the project.
func (p Project) HasLaunchConfig() bool {
	return disk.IsFile(filepath.Join(p.Root, ".vscode", "launch.json"))
}
