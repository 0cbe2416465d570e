//go:build unix

package importer

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestASearchOfHistoryThatEndsEarlySaysSo(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is missing")
	}
	const commit = "git init -q; git add .env; git -c user.name=a -c user.email=a@example.com commit -qm a; "
	for _, c := range []struct {
		script, want string
		limit        time.Duration
	}{
		{"echo A=1 > .env", "", time.Minute},
		{"echo A=1 > .env; git init -q", "", time.Minute},
		{"echo A=1 > .env; " + commit, "", time.Minute},
		{"echo A=1 > .env; " + commit + "rm .git/config; mkfifo .git/config", "could not search", 200 * time.Millisecond},
		{"echo A=1 > .env; " + commit + "rm -rf .git/objects/??", "could not search", time.Minute},
		{"head -c 3000000 /dev/zero > .env; " + commit, "could not search", time.Minute},
	} {
		dir := t.TempDir()
		sh := exec.CommandContext(t.Context(), "sh", "-ec", c.script+"\necho A_TOKEN=made-up-9f8e7d6c5b4a > .env")
		sh.Dir, sh.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		if out, err := sh.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		files, err := Read(dir, []string{".env"}, func(*File, string) string { return "" })
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), c.limit)
		got := strings.Join(files[0].Leftovers(ctx), "\n")
		cancel()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.script, got, c.want)
		}
	}
}

// FuzzFormats checks that each secret that a file is read to hold lies within its text.
func FuzzFormats(f *testing.F) {
	f.Add("#A=keygrant://.npmrc/A\n//r.example/:_authToken='made-up'\n[prod]\naws_secret_access_key = x\nB_TOKEN=\"${A}\\n\"")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{".env", ".npmrc", "aws-credentials"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			files, _ := Read(dir, []string{name}, func(*File, string) string { return "" })
			for _, file := range files {
				file.textWithReferences()
				for _, s := range file.Secrets() {
					if s.Start > s.End || s.End > len(file.text) {
						t.Errorf("%s: %q has a secret from %d to %d", name, text, s.Start, s.End)
					}
				}
			}
		}
	})
}

func TestAProjectsEnvFilesHaveALimitInAll(t *testing.T) {
	for _, text := range []string{strings.Repeat("a=\n", 19_000), strings.Repeat("#", 800_000)} {
		dir := t.TempDir()
		for _, env := range strings.Fields("a b c d e f") {
			must(t, os.WriteFile(filepath.Join(dir, ".env."+env), []byte(text), 0o600))
		}
		if _, err := Read(dir, nil, func(*File, string) string { return "" }); err == nil || !strings.Contains(err.Error(), "in all") {
			t.Errorf("six files of %.5q: %v", text, err)
		}
	}
}
