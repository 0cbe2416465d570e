//go:build linux

package integration

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inside returns the same machine with another working directory, which it makes.
func (w *world) inside(dir string) *world {
	other := *w
	other.dir = filepath.Join(w.root, dir)
	must(w.t, os.MkdirAll(other.dir, 0o700))
	return &other
}

// everyFile returns the mode and the text of each file on the machine but keygrant's home and the desktop's own.
func (w *world) everyFile() map[string]string {
	files := map[string]string{}
	for _, top := range []string{"home", "project", "work"} {
		_ = filepath.WalkDir(filepath.Join(w.root, top), func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case path == w.home, entry.Name() == ".cache", entry.Name() == "keyrings":
				return fs.SkipDir
			case !entry.IsDir():
				info, _ := entry.Info()
				files[path] = info.Mode().String() + "\n" + w.read(path)
			}
			return nil
		})
	}
	return files
}

func (w *world) isAs(before map[string]string) {
	w.t.Helper()
	now := w.everyFile()
	for path := range now {
		if before[path] == "" {
			w.t.Errorf("%s is left", path)
		}
	}
	for path, text := range before {
		if now[path] != text {
			w.t.Errorf("%s was %q, and is %q", path, text, now[path])
		}
	}
}

// withTwoProjects writes a repository, a plain directory, the user's own files and the agents' configs.
func (w *world) withTwoProjects() (shop, blog *world) {
	need(w.t, "git")
	shop, blog = w.inside("work/shop"), w.inside("work/blog")
	shop.shell("git init -q --template= .").exits(0)
	shop.write(".gitignore", ".env*\n")
	shop.write(".env", "# ours\nexport API_KEY='shop-made-up-1' # rotate\nPORT=3000\n")
	shop.write("web/.env.production", "API_KEY=\"shop-made-up-2\"\r\n")
	blog.write(".env", "API_KEY=blog-made-up-3")
	blog.write("CLAUDE.md", "# Blog\n")
	w.write(w.root+"/home/.npmrc", "//registry.example/:_authToken=npm-made-up-4\n")
	w.write(w.root+"/home/.aws/credentials", "[default]\naws_access_key_id = MADEUP\naws_secret_access_key = aws-made-up-5\n")
	w.withAgents()
	return shop, blog
}

func (w *world) importAndInit(projects ...*world) {
	for _, p := range projects {
		p.start("import", "--yes").exits(0, "moved")
		p.start("init", "--yes").exits(0)
	}
	w.start("import", "--yes", w.root+"/home/.npmrc", w.root+"/home/.aws/credentials").exits(0, "moved")
}

func TestUninstallLeavesEveryFileAsItWas(t *testing.T) {
	w := emptyDesk(t)
	shop, blog := w.withTwoProjects()
	before, items := w.everyFile(), w.keychainItems()
	w.start("uninstall").exits(0, "nothing to put back")
	w.importAndInit(shop, blog)
	w.set("LONELY", "lonely-made-up")
	w.nowhereOnDisk("made-up-")
	installed := w.everyFile()

	w.start("uninstall").exits(1, "--yes", shop.dir+"/web/.env.production", blog.dir+"/CLAUDE.md", "LONELY  it is shared")
	p := w.start("uninstall", "--yes")
	w.dialog("plain text", "API_KEY (blog)", "GITHUB_TOKEN").deny()
	p.exits(77)
	w.isAs(installed)

	lacks(t, w.allowed("uninstall", "--yes").exits(0, "put 5 values back", "has the value of LONELY\n", "make uninstall"), "made-up", token)
	w.isAs(before)
	store := w.read(w.home + "/store.json")
	w.start("uninstall", "--yes").exits(0, "nothing to put back", "has the value of LONELY\n")
	w.isAs(before)
	equal(t, w.read(w.home+"/store.json"), store)

	asked := w.terminal("uninstall").sees("backup").enters("n").sees("Delete every secret").enters("y")
	w.dialog("permanently", "LONELY").deny()
	asked.exits(77)
	equal(t, w.read(w.home+"/store.json"), store)
	asked = w.terminal("uninstall").sees("backup").enters("y")
	w.dialog().allow(passphrase, passphrase)
	asked.sees("Delete every secret").enters("y")
	w.dialog("permanently").allow()
	asked.exits(0)
	equal(t, w.keychainItems(), items)
	w.absent(w.home + "/store.json")
	backups, _ := filepath.Glob(w.root + "/home/keygrant-*.age")
	equal(t, len(backups), 1)
	w.start("uninstall", "--yes").exits(0, "nothing to put back")
	w.start("audit", "verify").exits(0, "intact")
}

func TestUninstallFindsWhatItCanAndNamesTheRest(t *testing.T) {
	w := emptyDesk(t)
	shop, blog := w.withTwoProjects()
	shop.write("dist/.env", "BUILT_KEY=built-made-up\n")
	shop.start("import", "--yes", "dist/.env").exits(0)
	w.importAndInit(shop, blog)
	shop.shell("git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty && git worktree add -q ../tree && cp .env ../tree").exits(0)
	// A project as format 1 left it, of which only the audit log knows.
	old := w.inside("work/old")
	w.set("OLD_KEY", "old-made-up")
	old.write(".env", "OLD_KEY=keygrant://OLD_KEY\n")
	old.allowed("exec", "--", "true").exits(0)
	// One whose earlier value is kept needs its marker still.
	rotated := w.inside("work/rotated")
	rotated.write(".env", "API_KEY=first-made-up\n")
	rotated.start("import", "--yes").exits(0)
	p := rotated.pipe("second-made-up", "set", "API_KEY")
	w.dialog().allow()
	p.exits(0)
	w.start("set", "PAY", "--from", "op://vault/item/field").exits(0)
	moved := w.root + "/work/moved"
	must(t, os.Rename(blog.dir, moved))

	p = w.allowed("uninstall", "--yes")
	p.exits(0, "no longer at "+blog.dir, "has the value of API_KEY (blog)\n", blog.dir+"/CLAUDE.md is gone")
	p.exits(0, "password manager, at op://vault/item/field", rotated.dir+"/.keygrant-project stays")
	equal(t, rotated.read(".env"), "API_KEY=second-made-up\n")
	has(t, w.read(w.root+"/work/tree/.env"), "='shop-made-up-1'")
	equal(t, shop.read("dist/.env"), "BUILT_KEY=built-made-up\n")
	equal(t, old.read(".env"), "OLD_KEY=old-made-up\n")
	shop.absent(".git/keygrant-project")

	// A reference that cannot be put back keeps the marker that its project needs.
	blog = w.inside("work/moved")
	blog.write(".env.test", "#GONE=keygrant://.env.test/GONE\n")
	blog.allowed("uninstall", "--yes").exits(1, "GONE on line 1", "stays a reference")
	equal(t, blog.read(".env"), "API_KEY=blog-made-up-3")
	equal(t, blog.exists(".keygrant-project"), true)
	left := w.everyFile()
	blog.start("uninstall", "--yes").exits(1, "stays a reference")
	equal(t, maps.Equal(w.everyFile(), left), true)
	equal(t, strings.Contains(w.start("__complete", "xunin").exits(0), "uninstall"), true)
}

// The home is of format 1, with a passphrase and no keychain.
func TestUninstallFromVersion1OutlastsABrokenConfig(t *testing.T) {
	w := bare(t)
	must(t, os.CopyFS(w.root+"/home/.config", os.DirFS("testdata/imported-by-v1/config")))
	references, err := os.ReadFile("testdata/imported-by-v1/env.production")
	must(t, err)
	w.write(".env.production", string(references))
	w.start("init", "claude", "--yes").exits(0)
	config := w.read(w.root + "/home/.claude.json")
	w.write(w.root+"/home/.claude.json", "{")

	c := w.terminal("uninstall", "--yes").approves()
	c.sees("put 1 value back", ".claude.json", "not finished").exits(1)
	equal(t, w.read(".env.production"), "STRIPE_KEY=made-up-production-7x\n")
	w.write(w.root+"/home/.claude.json", config)
	c = w.terminal("uninstall").sees("Go ahead?").enters("y").sees("backup").enters("n").sees("Delete every secret").enters("y")
	c.sees("STRIPE_KEY").approves().sees("deleted every secret").exits(0)
	for _, path := range []string{w.root + "/home/.claude.json", w.home + "/values", w.home + "/store.json"} {
		w.absent(path)
	}
}
