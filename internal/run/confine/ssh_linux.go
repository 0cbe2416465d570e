package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ownSSHConfig covers root's files in ssh's config with copies of the user's own. In a
// user namespace they look like nobody's, and ssh refuses to include those.
func (m *mounts) ownSSHConfig(user, workshop string) {
	const most = 100
	for n, dir := range []string{"/etc/ssh", filepath.Join(user, ".ssh")} {
		files := under(dir, "ssh_config config")
		for i := 0; i < len(files) && i < most && os.Geteuid() != 0; i++ {
			info, err := os.Stat(files[i])
			if err != nil || info.Size() == 0 || info.Size() > 64<<10 {
				continue
			}
			text := readSmall(files[i])
			files = append(files, included(text, dir)...)
			if own := fmt.Sprint(workshop, "/ssh-", n, "-", i); text != "" && isOthers(files[i]) && m.err == nil {
				m.do("copying "+files[i], os.WriteFile(own, []byte(text), 0o400))
				m.bind(own, files[i])
			}
		}
	}
}

func included(config, dir string) (files []string) {
	for line := range strings.Lines(config) {
		words := strings.Fields(line)
		for i := 1; i < len(words) && strings.EqualFold(words[0], "include"); i++ {
			pattern := strings.TrimPrefix(strings.Trim(words[i], `"`), "~/.ssh/")
			matches, _ := filepath.Glob(from(dir, pattern))
			files = append(files, matches...)
		}
	}
	return files
}
