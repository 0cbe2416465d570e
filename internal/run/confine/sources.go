package confine

import (
	"os"
	"path/filepath"
	"strings"
)

// SourcesFile is in the home. It lists the programs and configs of the commands that print secrets, with a NUL between paths.
// Confined code cannot change those. The list is apart from the store so that an agent's shell starts quickly.
const SourcesFile = "sources"

// SourceFiles returns the paths that SourcesFile lists.
func SourceFiles(home string) []string {
	return strings.Split(readSmall(filepath.Join(home, SourcesFile)), "\x00")
}

// ForSource returns the Spec for a command that prints a secret. It is kept from the home, from commands' file secrets
// and from other processes. It keeps the session bus, as its login may be in the keyring.
func ForSource(level Level, home string) Spec {
	return Spec{Level: level, Home: home, User: os.Geteuid(), Group: os.Getegid(), Files: FileDirs(), KeepsDesktop: true}
}
