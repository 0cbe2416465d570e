package confine

import (
	"os"
	"path/filepath"
	"strings"
)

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
