package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// gitDirs returns a checkout's own git directory, and the one that its worktrees share.
func gitDirs(root string) (own, common string) {
	dotGit := filepath.Join(root, ".git")
	own = followLinks(dotGit)
	if target, ok := strings.CutPrefix(readText(dotGit), "gitdir:"); ok {
		own = followLinks(absFrom(root, strings.TrimSpace(target)))
	}
	if parent := filepath.Dir(own); filepath.Base(parent) == "worktrees" && readPathFile(own, "gitdir") == dotGit {
		return own, filepath.Dir(parent)
	}
	return own, own
}

// sharedGitDir returns the git directory of a linked worktree or a submodule, which lies outside the checkout. That
// directory becomes writable, so the checkout's .git file is not trusted alone: the directory must point back.
func sharedGitDir(root string) []string {
	own, common := gitDirs(root)
	if within(own, root) || !isGitDir(common) {
		return nil
	}
	if common != own || slices.Contains(configuredWorktrees(own), root) {
		return []string{common}
	}
	return nil
}

func isGitDir(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) && isDir(filepath.Join(dir, "objects")) && isDir(filepath.Join(dir, "refs"))
}

// configuredWorktrees returns the core.worktree paths in a git directory's config. A submodule's checkout is there.
func configuredWorktrees(dir string) (paths []string) {
	for _, path := range configValues(readText(filepath.Join(dir, "config")), "core", "worktree") {
		paths = append(paths, followLinks(absFrom(dir, path)))
	}
	return paths
}

// readPathFile resolves the path that is stored in a git file such as gitdir or commondir. It returns "" if there is none.
func readPathFile(dir, name string) string {
	path := strings.TrimSpace(readText(filepath.Join(dir, name)))
	if path == "" {
		return ""
	}
	return followLinks(absFrom(dir, path))
}

// configValues returns the non-empty values of key in a git config, from all sections whose names start with section.
func configValues(config, section, key string) (values []string) {
	isInSection := false
	for line := range strings.Lines(strings.NewReplacer("\\\n", "", "\\\r\n", "").Replace(config)) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			isInSection = strings.HasPrefix(strings.ToLower(header), section)
			_, line, _ = strings.Cut(header, "]")
		}
		name, raw, _ := strings.Cut(line, "=")
		if value := unquoted(raw); isInSection && value != "" && strings.EqualFold(strings.TrimSpace(name), key) {
			values = append(values, value)
		}
	}
	return values
}

// unquoted returns a git config value without its quotes, escapes and trailing comment.
func unquoted(raw string) string {
	var value strings.Builder
	isQuoted, isEscaped := false, false
	for _, c := range []byte(raw) {
		switch {
		case isEscaped:
			value.WriteByte(c)
			isEscaped = false
		case c == '\\':
			isEscaped = true
		case c == '"':
			isQuoted = !isQuoted
		case !isQuoted && (c == '#' || c == ';'):
			return strings.TrimSpace(value.String())
		default:
			value.WriteByte(c)
		}
	}
	return strings.TrimSpace(value.String())
}

// GitIgnoreInputs returns the files that decide whether git would add a file of dir, whether or not they exist.
func GitIgnoreInputs(dir string) (paths []string) {
	userHome, _ := os.UserHomeDir()
	userDir := filepath.Join(configHome(userHome, os.Getenv), "git")
	configs := append(joinAll(userDir, "config"), filepath.Join(userHome, ".gitconfig"), "/etc/gitconfig")
	for below := ""; dir != below; dir, below = filepath.Dir(dir), dir {
		paths = append(paths, filepath.Join(dir, ".gitignore"))
		if exists(filepath.Join(dir, ".git")) {
			own, common := gitDirs(dir)
			paths = append(paths, filepath.Join(own, "index"), filepath.Join(common, "info", "exclude"))
			configs = append(configs, filepath.Join(common, "config"))
			break
		}
	}
	for _, config := range configs {
		paths = append(paths, config)
		for _, path := range configValues(readText(config), "core", "excludesfile") {
			paths = append(paths, absFrom(dir, strings.Replace(path, "~/", userHome+"/", 1)))
		}
	}
	return append(paths, filepath.Join(userDir, "ignore"))
}
