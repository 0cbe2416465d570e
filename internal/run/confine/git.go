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
	own = destination(dotGit)
	if target, ok := strings.CutPrefix(readSmall(dotGit), "gitdir:"); ok {
		own = destination(from(root, strings.TrimSpace(target)))
	}
	if parent := filepath.Dir(own); filepath.Base(parent) == "worktrees" && pointer(own, "gitdir") == dotGit {
		return own, filepath.Dir(parent)
	}
	return own, own
}

// sharedGitDir returns the git directory of a linked worktree or a submodule, which is outside the checkout.
// The checkout's word is not enough to make a directory writable: that must name the checkout too.
func sharedGitDir(root string) []string {
	own, common := gitDirs(root)
	if within(own, root) || !isGitDir(common) {
		return nil
	}
	if common != own || slices.Contains(checkouts(own), root) {
		return []string{common}
	}
	return nil
}

func isGitDir(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) && isDir(filepath.Join(dir, "objects")) && isDir(filepath.Join(dir, "refs"))
}

// checkouts returns where a submodule's git directory says that its files are.
func checkouts(dir string) (paths []string) {
	for _, path := range configValues(readSmall(filepath.Join(dir, "config")), "core", "worktree") {
		paths = append(paths, destination(from(dir, path)))
	}
	return paths
}

// pointer returns where the path in one of git's small files leads, or "".
func pointer(dir, name string) string {
	path := strings.TrimSpace(readSmall(filepath.Join(dir, name)))
	if path == "" {
		return ""
	}
	return destination(from(dir, path))
}

// configValues returns a key's values, but for empty ones, in all sections whose names start with section.
func configValues(config, section, key string) (values []string) {
	isInSection := false
	for line := range strings.Lines(strings.NewReplacer("\\\n", "", "\\\r\n", "").Replace(config)) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			isInSection = strings.HasPrefix(strings.ToLower(header), section)
			_, line, _ = strings.Cut(header, "]")
		}
		name, written, _ := strings.Cut(line, "=")
		if value := unquoted(written); isInSection && value != "" && strings.EqualFold(strings.TrimSpace(name), key) {
			values = append(values, value)
		}
	}
	return values
}

func unquoted(written string) string {
	var value strings.Builder
	isQuoted, isEscaped := false, false
	for _, c := range []byte(written) {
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
	user, _ := os.UserHomeDir()
	userDir := filepath.Join(configHome(user, os.Getenv), "git")
	configs := append(under(userDir, "config"), filepath.Join(user, ".gitconfig"), "/etc/gitconfig")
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
		for _, path := range configValues(readSmall(config), "core", "excludesfile") {
			paths = append(paths, from(dir, strings.Replace(path, "~/", user+"/", 1)))
		}
	}
	return append(paths, filepath.Join(userDir, "ignore"))
}
