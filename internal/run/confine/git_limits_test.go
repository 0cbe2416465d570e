//go:build unix

package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGitConfigsPastALimitAreAnError(t *testing.T) {
	for name, config := range map[string]string{
		"includes through a loop": "[include]\npath = a/config\npath = b/config\n",
		"hooks behind padding":    strings.Repeat("\n", maxFileSize) + "[core]\nhooksPath = hooks\n",
	} {
		root := t.TempDir()
		dir := filepath.Join(root, ".git")
		for _, err := range []error{
			os.Mkdir(dir, 0o700), os.Symlink(".", dir+"/a"), os.Symlink(".", dir+"/b"), os.WriteFile(dir+"/config", []byte(config), 0o600),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if _, err := gitFiles(root, root, nil); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzGitConfig checks that no text hides a setting that follows it.
func FuzzGitConfig(f *testing.F) {
	f.Add("[include \"a]\"] path = \"x\\\n\\\"\" ; y\n[core]\nhooksPath=\\")
	f.Fuzz(func(t *testing.T, text string) {
		if values := configValues(text+"\n\n[core]\nhooksPath = h\n", "core", "hookspath"); !slices.Contains(values, "h") {
			t.Errorf("after %q: %q", text, values)
		}
	})
}
