package project

import (
	"os"
	"path/filepath"
	"strings"

	"keygrant/internal/sys/disk"
)

// Checkouts returns the roots of the project's main checkout and of the worktrees that still exist.
func (p Project) Checkouts() []string {
	roots := []string{p.Main}
	if p.gitDir == "" {
		return roots
	}
	worktrees, _ := os.ReadDir(filepath.Join(p.gitDir, "worktrees")) // most repositories have none
	for _, worktree := range worktrees {
		link, _ := readPathFile(filepath.Join(p.gitDir, "worktrees", worktree.Name(), "gitdir"), "")
		if root, err := disk.RealDir(filepath.Dir(link)); err == nil && Find(root).gitDir == p.gitDir {
			roots = append(roots, root)
		}
	}
	return roots
}

// Markers returns the files that give the project its ID.
func (p Project) Markers() (paths []string) {
	if disk.Exists(filepath.Join(p.Main, marker)) {
		paths = append(paths, filepath.Join(p.Main, marker))
	}
	if p.gitDir != "" && disk.Exists(filepath.Join(p.gitDir, markerInGit)) {
		paths = append(paths, filepath.Join(p.gitDir, markerInGit))
	}
	return paths
}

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
