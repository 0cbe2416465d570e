//go:build unix

package importer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/sys/disk"
)

func TestImportRunsNothingThatWasPlantedForGit(t *testing.T) {
	dir := t.TempDir()
	if _, err := gitCommand(t.Context(), dir); err != nil {
		t.Skip("git is missing")
	}
	// gpg.program runs only for a commit with a signature.
	const script = `mkdir bin; printf '#!/bin/sh\necho $0 >> %s/ran\n' "$PWD" > bin/git; chmod +x bin/git; p=$PWD/bin/git
		git init -q; echo A_TOKEN=made-up-9f8e7d6c5b4a > .env; echo '* diff=x filter=x' > .gitattributes; git add .env
		who='a <a@example.com> 1 +0000'; signature='-----BEGIN PGP SIGNATURE-----\n \n x\n -----END PGP SIGNATURE-----'
		printf "tree $(git write-tree)\nauthor $who\ncommitter $who\ngpgsig $signature\n\na\n" > commit
		git update-ref HEAD $(git hash-object -w -t commit commit); git rm -q --cached .env
		for key in core.fsmonitor core.pager diff.x.textconv diff.external filter.x.clean gpg.program; do git config $key $p; done
		git config format.pretty '%GG'; git config --global trace2.normalTarget "$PWD/ran"`
	sh := exec.CommandContext(t.Context(), "sh", "-ec", script)
	sh.Dir, sh.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	if out, err := sh.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("HOME", dir)
	t.Setenv("PATH", dir+"/bin:"+os.Getenv("PATH"))
	files, err := Read(dir, []string{".env"}, func(*File, string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	files[0].checkGit(t.Context(), true)
	must(t, files[0].Settings[0].Mark(true))
	got := fmt.Sprint(files[0].Leftovers(t.Context()), files[0].errIgnored)
	if !strings.Contains(got, "git history holds") || !strings.Contains(got, "does not ignore") {
		t.Errorf("got %q", got)
	}
	if ran := filepath.Join(dir, "ran"); disk.Exists(ran) {
		text, _ := os.ReadFile(ran)
		t.Errorf("what was planted took effect: %s", text)
	}
}

func TestGitThatDoesNotStartIsAnError(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, ".git"), 0o700))
	if _, err := searchGitHistory(t.Context(), filepath.Join(dir, "deleted", ".env"), func(string) bool { return false }); err == nil {
		t.Error("a history that was never searched counts as clean")
	}
}
