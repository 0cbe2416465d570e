//go:build unix

package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A gitGuard collects the git files that a pass guards. It parses the configs itself, because git would run
// unconfined. If only git could tell whether a setting applies, the setting is assumed to apply.
type gitGuard struct {
	userHome string
	guarded  []string
	// read records each config and checkout already visited, as configs can include each other.
	read map[[2]string]bool
	// size counts the bytes of the configs. Past a limit, err is set and the search ends.
	size int64
	err  error
}

// maxGitPaths ends the search, which links and includes could make endless.
const maxGitPaths = 20_000

// withinLimits counts a file that is about to be read, and reports whether the search is still within its limits.
func (g *gitGuard) withinLimits(file string) bool {
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		g.size += info.Size()
	}
	if g.err == nil && (g.size > maxFileSize || len(g.guarded) > maxGitPaths) {
		g.err = fmt.Errorf("with %.200q, git's configs are over the limit of %d MiB or %d paths", file, maxFileSize>>20, maxGitPaths)
	}
	return g.err == nil
}

// text returns a config's content, or "" once a limit is passed.
func (g *gitGuard) text(file string) string {
	if !g.withinLimits(file) {
		return ""
	}
	return readText(file)
}

// gitFiles returns the files that control which programs git runs in a checkout, whether or not they exist.
func gitFiles(root, userHome string, configs []string) ([]string, error) {
	g := gitGuard{userHome: userHome, read: map[[2]string]bool{}}
	own, common := gitDirs(root)
	g.guardDotGit(filepath.Join(root, ".git"))
	g.guardGitDir(common, root)
	if other := readPathFile(own, "commondir"); other != "" && other != common {
		g.guardGitDir(other, root)
	}
	// A submodule that was added from a clone has its git directory in its own checkout.
	for _, path := range configValues(g.text(filepath.Join(root, ".gitmodules")), "submodule", "path") {
		if checkout := filepath.Join(root, path); isDir(filepath.Join(checkout, ".git")) {
			g.guardGitDir(filepath.Join(checkout, ".git"), checkout)
		}
	}
	for _, config := range configs {
		g.guardConfig(config, root)
	}
	// With a HEAD file, git could mistake the checkout for a bare repository, and obey any file there named config.
	files := joinAll(root, `HEAD .pre-commit-config.yaml
		lefthook.yml lefthook.yaml .lefthook.yml lefthook-local.yml .lefthook .lefthook-local`)
	return append(g.guarded, files...), g.err
}

// guardDotGit guards a .git that is a file or is missing. For a directory it guards the config inside, which also
// stops the directory from being moved.
func (g *gitGuard) guardDotGit(dotGit string) {
	if isDir(dotGit) {
		dotGit = filepath.Join(dotGit, "config")
	}
	g.guarded = append(g.guarded, dotGit)
}

func (g *gitGuard) guardGitDir(dir, checkout string) {
	if !g.withinLimits(dir) {
		return
	}
	// A commondir file would make git read its config and hooks from another directory.
	g.guarded = append(g.guarded, joinAll(dir, "commondir keygrant-project")...)
	g.guardHooks(filepath.Join(dir, "hooks"))
	for _, config := range joinAll(dir, "config config.worktree") {
		g.guardConfig(config, checkout)
	}
	for _, worktree := range globIn(dir, "worktrees/*") {
		g.guarded = append(g.guarded, joinAll(worktree, "commondir gitdir")...)
		g.guardConfig(filepath.Join(worktree, "config.worktree"), checkout)
		if dotGit := readPathFile(worktree, "gitdir"); filepath.Base(dotGit) == ".git" {
			g.guardDotGit(dotGit)
		}
		g.guardSubmodules(filepath.Join(worktree, "modules"))
	}
	g.guardSubmodules(filepath.Join(dir, "modules"))
}

// guardSubmodules guards the git directories under dir, at any depth, as a submodule's name can contain slashes. It
// keeps searching below a config, since a command could plant one to end the search early.
func (g *gitGuard) guardSubmodules(dir string) {
	if !g.withinLimits(dir) {
		return
	}
	config := filepath.Join(dir, "config")
	hasConfig := exists(config) && !isDir(config)
	if hasConfig {
		checkout := dir
		for _, checkout = range configuredWorktrees(dir) {
			g.guardDotGit(filepath.Join(checkout, ".git"))
		}
		g.guardGitDir(dir, checkout)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		isGitInternal := hasConfig && slices.Contains([]string{"objects", "refs", "logs", "modules", "worktrees"}, entry.Name())
		if entry.IsDir() && !isGitInternal {
			g.guardSubmodules(filepath.Join(dir, entry.Name()))
		}
	}
}

// guardConfig guards a config, those that it includes and the hooks that it names.
func (g *gitGuard) guardConfig(file, checkout string) {
	if g.read[[2]string{file, checkout}] {
		return
	}
	g.read[[2]string{file, checkout}] = true
	g.guarded = append(g.guarded, file)
	text := g.text(file)
	for _, path := range configValues(text, "include", "path") {
		g.guardConfig(absFrom(filepath.Dir(file), g.expandHome(path)), checkout)
	}
	for _, path := range configValues(text, "core", "hookspath") {
		// Each of husky's hooks, in .husky/_, runs the script of its name one directory up.
		g.guardHooks(absFrom(checkout, g.expandHome(strings.TrimSuffix(path, "/_"))))
	}
}

// guardHooks guards a hooks directory, and the targets of the links in it.
func (g *gitGuard) guardHooks(dir string) {
	if g.withinLimits(dir) {
		links := slices.DeleteFunc(globIn(dir, "*"), func(hook string) bool { return !isLink(hook) })
		g.guarded = append(append(g.guarded, dir+"/"), links...)
	}
}

func (g *gitGuard) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(g.userHome, rest)
	}
	return path
}
