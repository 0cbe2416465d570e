//go:build unix

package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"keygrant/internal/sys/disk"
)

func TestAProjectIsFoundFromAnywhereInItAndSurvivesAMove(t *testing.T) {
	top, _ := disk.RealDir(t.TempDir())
	at := func(path string) string { return filepath.Join(top, path) }
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	git := func(dir string, args ...string) {
		t.Helper()
		cmd := exec.Command("git", append([]string{"-C", at(dir), "-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		check(cmd.Run())
	}
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git is missing")
	}
	check(os.MkdirAll(at("shop/apps/web"), 0o700))
	check(os.MkdirAll(at("plain/src"), 0o700))
	git("shop", "init")
	git("shop", "commit", "--allow-empty", "-m", "a")
	git("shop", "worktree", "add", "../branch")
	shop, plain := Find(at("shop/apps/web")), Find(at("plain"))
	check(shop.EnsureID())
	check(plain.EnsureID())
	if p := Find(at("branch")); p.ID != shop.ID || p.Root != at("branch") || p.Main != at("shop") || p.Inode() != shop.Inode() || shop.ID == plain.ID {
		t.Errorf("the worktree is %+v, and its repository %+v", p, shop)
	}

	check(os.CopyFS(at("copy"), os.DirFS(at("shop"))))
	if p := Find(at("copy")); p.ID != shop.ID || p.MayHaveInode(shop.Inode()) {
		t.Errorf("the copy is %+v", p)
	}
	inodes := map[string]string{shop.ID: shop.Inode(), plain.ID: plain.Inode()}
	check(os.Rename(at("shop"), at("store")))
	check(os.Rename(at("plain"), at("moved")))
	git("moved", "init")
	for dir, was := range map[string]Project{"store/apps": shop, "moved/src": plain} {
		if p := Find(at(dir)); p.ID != was.ID || p.Inode() != inodes[was.ID] {
			t.Errorf("%s is %+v, and was %+v", dir, p, was)
		}
	}
}
