package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// copySSHConfig mounts user-owned copies over the ssh config files that root owns. In a user namespace root's files
// appear to belong to nobody, and ssh refuses to include such files.
func (m *mounter) copySSHConfig(userHome, staging string) {
	const most = 100
	for n, dir := range []string{"/etc/ssh", filepath.Join(userHome, ".ssh")} {
		files := joinAll(dir, "ssh_config config")
		for i := 0; i < len(files) && i < most && os.Geteuid() != 0; i++ {
			info, err := os.Stat(files[i])
			if err != nil || info.Size() == 0 || info.Size() > 64<<10 {
				continue
			}
			text := readText(files[i])
			files = append(files, sshIncludes(text, dir)...)
			if own := fmt.Sprint(staging, "/ssh-", n, "-", i); text != "" && ownedByOther(files[i]) && m.err == nil {
				m.check("copying "+files[i], os.WriteFile(own, []byte(text), 0o400))
				m.bind(own, files[i])
			}
		}
	}
}

func sshIncludes(config, dir string) (files []string) {
	for line := range strings.Lines(config) {
		words := strings.Fields(line)
		for i := 1; i < len(words) && strings.EqualFold(words[0], "include"); i++ {
			pattern := strings.TrimPrefix(strings.Trim(words[i], `"`), "~/.ssh/")
			matches, _ := filepath.Glob(absFrom(dir, pattern))
			files = append(files, matches...)
		}
	}
	return files
}
