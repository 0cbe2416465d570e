//go:build unix

package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A repository gathers the files that a pass guards for git. They are read here and not
// by git, which would run unconfined. Where only git could say whether a setting applies, it counts.
type repository struct {
	user    string
	guarded []string
	// read holds each config with the checkout that it was read for, as configs can include each other.
	read map[[2]string]bool
	// size counts the bytes of the configs. Past a limit, err is set and the search ends.
	size int64
	err  error
}

// Links can make a few files name others without end.
const maxGitPaths = 20_000

// admits counts a file that is about to be read, and reports whether the search is still within its limits.
func (r *repository) admits(file string) bool {
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		r.size += info.Size()
	}
	if r.err == nil && (r.size > maxSmall || len(r.guarded) > maxGitPaths) {
		r.err = fmt.Errorf("with %.200q, git's configs are over the limit of %d MiB or %d paths", file, maxSmall>>20, maxGitPaths)
	}
	return r.err == nil
}

// text returns that of a config, or "" past a limit.
func (r *repository) text(file string) string {
	if !r.admits(file) {
		return ""
	}
	return readSmall(file)
}

// gitFiles returns the files that say what git runs in a checkout, whether or not they exist.
func gitFiles(root, user string, configs []string) ([]string, error) {
	r := repository{user: user, read: map[[2]string]bool{}}
	own, common := gitDirs(root)
	r.guardLink(filepath.Join(root, ".git"))
	r.guardGitDir(common, root)
	if other := pointer(own, "commondir"); other != "" && other != common {
		r.guardGitDir(other, root)
	}
	// A submodule that was added from a clone has its git directory in its own checkout.
	for _, path := range configValues(r.text(filepath.Join(root, ".gitmodules")), "submodule", "path") {
		if checkout := filepath.Join(root, path); isDir(filepath.Join(checkout, ".git")) {
			r.guardGitDir(filepath.Join(checkout, ".git"), checkout)
		}
	}
	for _, config := range configs {
		r.guardConfig(config, root)
	}
	// With a HEAD of its own, the checkout could pass for a bare repository, whose config is any file of that name.
	files := under(root, `HEAD .pre-commit-config.yaml
		lefthook.yml lefthook.yaml .lefthook.yml lefthook-local.yml .lefthook .lefthook-local`)
	return append(r.guarded, files...), r.err
}

// guardLink guards a .git that is a file or is absent. A directory is kept in place by way of what is in it.
func (r *repository) guardLink(dotGit string) {
	if isDir(dotGit) {
		dotGit = filepath.Join(dotGit, "config")
	}
	r.guarded = append(r.guarded, dotGit)
}

func (r *repository) guardGitDir(dir, checkout string) {
	if !r.admits(dir) {
		return
	}
	// A commondir would have git take its config and hooks from another directory.
	r.guarded = append(r.guarded, under(dir, "commondir keygrant-project")...)
	r.guardHooks(filepath.Join(dir, "hooks"))
	for _, config := range under(dir, "config config.worktree") {
		r.guardConfig(config, checkout)
	}
	for _, worktree := range matches(dir, "worktrees/*") {
		r.guarded = append(r.guarded, under(worktree, "commondir gitdir")...)
		r.guardConfig(filepath.Join(worktree, "config.worktree"), checkout)
		if dotGit := pointer(worktree, "gitdir"); filepath.Base(dotGit) == ".git" {
			r.guardLink(dotGit)
		}
		r.guardSubmodules(filepath.Join(worktree, "modules"))
	}
	r.guardSubmodules(filepath.Join(dir, "modules"))
}

// guardSubmodules looks at any depth, as a submodule's name can hold slashes. It goes on
// below a config, since a command could put one halfway to end the search.
func (r *repository) guardSubmodules(dir string) {
	if !r.admits(dir) {
		return
	}
	config := filepath.Join(dir, "config")
	hasConfig := exists(config) && !isDir(config)
	if hasConfig {
		checkout := dir
		for _, checkout = range checkouts(dir) {
			r.guardLink(filepath.Join(checkout, ".git"))
		}
		r.guardGitDir(dir, checkout)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		isGits := hasConfig && slices.Contains([]string{"objects", "refs", "logs", "modules", "worktrees"}, entry.Name())
		if entry.IsDir() && !isGits {
			r.guardSubmodules(filepath.Join(dir, entry.Name()))
		}
	}
}

// guardConfig guards a config, those that it includes and the hooks that it names.
func (r *repository) guardConfig(file, checkout string) {
	if r.read[[2]string{file, checkout}] {
		return
	}
	r.read[[2]string{file, checkout}] = true
	r.guarded = append(r.guarded, file)
	text := r.text(file)
	for _, path := range configValues(text, "include", "path") {
		r.guardConfig(from(filepath.Dir(file), r.withHome(path)), checkout)
	}
	for _, path := range configValues(text, "core", "hookspath") {
		// Each of husky's hooks, in .husky/_, runs the script of its name one directory up.
		r.guardHooks(from(checkout, r.withHome(strings.TrimSuffix(path, "/_"))))
	}
}

// guardHooks also guards the scripts that hooks are links to.
func (r *repository) guardHooks(dir string) {
	if r.admits(dir) {
		links := slices.DeleteFunc(matches(dir, "*"), func(hook string) bool { return !isLink(hook) })
		r.guarded = append(append(r.guarded, dir+"/"), links...)
	}
}

func (r *repository) withHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(r.user, rest)
	}
	return path
}
