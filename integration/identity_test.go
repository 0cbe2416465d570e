//go:build unix

package integration

import (
	"os"
	"strings"
	"testing"

	"filippo.io/age"
)

const splitQuestion = "a project of its own"

// imported returns a repository called project, whose two secrets have moved out of its ignored .env.
func imported(t *testing.T) *world {
	need(t, "git")
	w := server(t)
	w.write(".gitignore", ".env*\n")
	w.write(".env", "A_KEY=shop-a\nB_KEY=shop-b\n")
	w.shell("git init -q && git remote add origin https://git.example/team/shop.git && " + commit).exits(0)
	w.screenOf("import", "--yes")
	return w
}

// screenOf allows every prompt of a command that must succeed, and returns what the terminal showed.
func (w *world) screenOf(args ...string) string {
	w.t.Helper()
	c := w.answering(args...)
	c.exits(0)
	return c.screen.String()
}

func (w *world) keys() string {
	w.t.Helper()
	return w.shown(printing("A_KEY B_KEY")...)
}

// importsKey gives A_KEY another value through .env, and returns what the terminal showed.
func (w *world) importsKey(value string) string {
	w.t.Helper()
	w.write(".env", w.read(".env")+"A_KEY="+value+"\n")
	return w.screenOf("import", "--yes", "--secret", "A_KEY")
}

func TestACopyBecomesAProjectOfItsOwn(t *testing.T) {
	w := imported(t)
	w.screenOf("set", "B_KEY", "--keep", "--production")
	w.shell("cp -r . ../client2").exits(0)
	client := w.in("../client2")
	client.write(".env", client.read(".env")+"A_KEY=client-a\n")
	client.terminal("import", "--yes").sees(splitQuestion).sees("Passphrase to allow").enters("").exits(77)
	equal(t, w.keys(), "shop-a shop-b")

	has(t, client.screenOf("import", "--yes"), splitQuestion, "B_KEY (project) [PRODUCTION]")
	equal(t, client.keys(), "client-a shop-b")
	equal(t, w.keys(), "shop-a shop-b")
	has(t, client.start("list").exits(0), "client2", "PRODUCTION")
	lacks(t, client.screenOf("exec", "--", "true"), "only a copy")
	lacks(t, client.importsKey("client-2"), splitQuestion)
}

func TestNoChangeInACopyReachesTheOriginal(t *testing.T) {
	w := imported(t)
	w.screenOf("backup", "../b.age", "--project", "--to", ageRecipient(w))
	w.importsKey("shop-new")
	before := w.start("list", "--json").exits(0)
	for name, args := range map[string][]string{
		"set":     {"set", "A_KEY", "--keep", "--production"},
		"rm":      {"rm", "A_KEY"},
		"rename":  {"rename", "A_KEY", "C_KEY"},
		"restore": {"restore", "../b.age", "--identity", "../age-key"},
	} {
		w.shell("cp -r . ../" + name).exits(0)
		has(t, w.in("../"+name).screenOf(args...), splitQuestion)
		if name == "set" {
			before = w.start("list", "--json").exits(0) // the mark spreads to every secret with that value
		}
		equal(t, w.start("list", "--json").exits(0), before)
	}
	equal(t, w.keys(), "shop-new shop-b")
	lacks(t, w.read(".env"), "C_KEY")

	w.shell("cp -r . ../previous").exits(0)
	has(t, w.in("../previous").screenOf("set", "A_KEY", "--previous"), splitQuestion)
	equal(t, w.in("../previous").keys(), "shop-a shop-b")
	w.in("../previous").screenOf("rm", "A_KEY", "--purge")
	equal(t, w.keys(), "shop-new shop-b")
	w.screenOf("set", "A_KEY", "--previous")
	equal(t, w.keys(), "shop-a shop-b")

	w.shell("cp -r . ../named").exits(0)
	lacks(t, w.in("../named").screenOf("set", "project:.env/B_KEY", "--keep", "--desc", "from afar"), splitQuestion)
	w.start("list").exits(0, "from afar")
}

func TestAMovedProjectKeepsItsSecrets(t *testing.T) {
	const clone = "git clone -q ../moved ../%s && git -C ../%s remote set-url origin git@git.example:team/shop && cp ../moved/.env ../%s"
	for name, c := range map[string]struct{ dir, script string }{
		"a clone":                 {"other", clone},
		"a clone at the old path": {"project", clone},
		"a copy":                  {"other", "cp -r ../moved ../%s"},
		"a copy back":             {"project", "cp -r ../moved ../%s"},
	} {
		t.Run(name, func(t *testing.T) {
			w := imported(t)
			must(t, os.Rename(w.dir, w.path("../moved")))
			moved := w.in("../moved")
			moved.shell(strings.ReplaceAll(c.script, "%s", c.dir)).exits(0)
			other := w.in("../" + c.dir)
			has(t, other.importsKey("other-a"), splitQuestion)
			equal(t, other.keys(), "other-a shop-b")
			equal(t, moved.keys(), "shop-a shop-b")
			lacks(t, moved.importsKey("moved-a"), splitQuestion, "Attach")
			equal(t, other.keys(), "other-a shop-b")
		})
	}
}

func TestACloneWithItsOwnValuesIsANewProject(t *testing.T) {
	w := imported(t)
	w.shell("git clone -q . ../clone && git -C ../clone remote set-url origin https://git.example/team/shop && mv $PWD ../moved").exits(0)
	clone := w.in("../clone")
	lacks(t, clone.importsKey("clone-a"), splitQuestion, "Attach")
	equal(t, clone.keys(), "clone-a")
	equal(t, w.in("../moved").keys(), "shop-a shop-b")
}

func TestAProjectThatLostItsMarkerIsAttachedAgain(t *testing.T) {
	const question = "Attach the secrets of project to this directory?"
	w := imported(t)
	w.shell("rm -rf .git && git init -q").exits(0)
	w.start("list").exits(0, "offers to attach")
	w.terminal("import", "--yes").sees(question).sees("Passphrase to allow").enters("").exits(0)
	w.absent(".git/keygrant-project")
	has(t, w.screenOf("import", "--yes"), question)
	equal(t, w.keys(), "shop-a shop-b")

	// Outside git, and from below where the marker was.
	w.shell("rm -rf .git").exits(0)
	has(t, w.in("src").screenOf("exec", "--", "true"), question)
	w.shell("test -s .keygrant-project && git init -q && git clean -fdq -e .gitignore").exits(0)
	has(t, w.screenOf("exec", "--", "true"), question)
	equal(t, w.keys(), "shop-a shop-b")
	equal(t, strings.Count(w.start("list", "--all").exits(0), "A_KEY"), 1)
}

func TestAFreshCloneTakesUpARestoredProject(t *testing.T) {
	w := imported(t)
	w.screenOf("backup", "../b.age", "--to", ageRecipient(w))
	w.shell("git clone -q . ../clone && git -C ../clone remote set-url origin git@git.example:team/shop && rm -rf $PWD").exits(0)
	must(t, os.CopyFS(w.root+"/new-home", os.DirFS("testdata/cheap-home")))
	clone := w.with("KEYGRANT_HOME=" + w.root + "/new-home").in("../clone")
	clone.screenOf("restore", "../b.age", "--identity", "../age-key")
	has(t, clone.screenOf("import", "--yes"), "Attach the secrets of project", "wrote the references in .env")
	equal(t, clone.keys(), "shop-a shop-b")
	equal(t, strings.Count(clone.start("list", "--all").exits(0), "A_KEY"), 1)
}

func TestADeletedEnvFileStopsACommandAndIsWrittenAgain(t *testing.T) {
	w := imported(t)
	references := w.read(".env")
	w.write(".env.staging", "A_KEY=staging-a\n")
	w.screenOf("import", "--yes")
	w.shell("git clean -xfdq").exits(0)
	w.start("exec", "--", "touch", "ran").exits(125, ".env is gone", "keygrant import")
	w.start("import", "--dry-run").wait()
	w.absent("ran")
	w.absent(".env")
	w.terminal("import", ".env").sees("Write the references again?").enters("y").sees("wrote the references in .env").exits(0)
	equal(t, w.read(".env"), references)
	equal(t, w.keys(), "shop-a shop-b")
	w.start("exec", "--env-file", ".env.staging", "--", "true").exits(125, ".env.staging")

	// A file that was only renamed has lost nothing.
	w.shell("mv .env .env.local").exits(0)
	equal(t, w.keys(), "shop-a shop-b")
	lacks(t, w.start("import", "--yes").exits(0, ".env.staging is gone"), ".env is gone")
}

func TestUndoWorksWithNeitherMarkerNorFile(t *testing.T) {
	w := imported(t)
	w.shell("git clean -xfdq && rm -rf .git && git init -q").exits(0)
	w.start("uninstall", "--yes").exits(0, "has lost its project's id")
	has(t, w.screenOf("import", "--undo"), "Attach the secrets")
	equal(t, w.read(".env"), "A_KEY=shop-a\nB_KEY=shop-b\n")
}

func TestAMarkerThatAKillLeftIsMended(t *testing.T) {
	need(t, "git")
	w := server(t)
	w.shell("git init -q && : > .git/keygrant-project").exits(0)
	w.write(".env", "B_KEY=shop-b\n")
	w.importsKey("shop-a")

	// A split writes the marker before the store.
	w.shell("cp -r . ../copy").exits(0)
	other := w.in("../copy")
	other.write(".git/keygrant-project", "aaaaaaaaaaaaaaaa "+w.read(".git/keygrant-project"))
	has(t, other.screenOf("exec", "--", "true"), "only a copy")
	has(t, other.importsKey("copy-a"), splitQuestion)
	other.write(".git/keygrant-project", strings.TrimSpace(other.read(".git/keygrant-project"))+" "+w.read(".git/keygrant-project"))
	equal(t, other.keys(), "copy-a shop-b")
	lacks(t, other.importsKey("copy-b"), splitQuestion)
	equal(t, w.keys(), "shop-a shop-b")
}

func TestWorktreesSubmodulesAndLinksAreNoCopies(t *testing.T) {
	w := imported(t)
	w.shell(`git worktree add -q ../branch && ln -s "$PWD" ../link && git clone -q . ../source &&
		git -c protocol.file.allow=always submodule -q add "$PWD/../source" lib && git -C lib worktree add -q ../../lib-branch`).exits(0)
	w.in("lib").importsKey("lib-a")
	for _, dir := range []string{"../branch", "../link", "../lib-branch", "lib"} {
		lacks(t, w.in(dir).screenOf("set", "A_KEY", "--keep", "--desc", "from "+dir), splitQuestion)
	}
	has(t, w.start("list", "--all").exits(0), "from ../link", "from lib")
	equal(t, strings.Count(w.start("list", "--all").exits(0), "A_KEY"), 2)

	// Copies of those still point into the original's repository.
	w.shell("cp -r lib lib-copy && cp -r ../branch ../branch-copy && cp .env ../branch-copy").exits(0)
	for _, dir := range []string{"lib-copy", "../branch-copy"} {
		has(t, w.in(dir).screenOf("exec", "--", "true"), "only a copy")
		has(t, w.in(dir).importsKey("copy-a"), splitQuestion)
		has(t, w.in(dir).keys(), "copy-a")
	}
	equal(t, w.in("lib").keys(), "lib-a")
	equal(t, w.in("../branch").keys(), "shop-a shop-b")
}

func TestAProjectImportedByVersion2KeepsItsSecrets(t *testing.T) {
	need(t, "git")
	w := bare(t)
	must(t, os.CopyFS(w.home, os.DirFS("testdata/imported-by-v2/home")))
	w.shell("git init -q").exits(0)
	for from, to := range map[string]string{"env": ".env", "env.production": ".env.production", "marker": ".git/keygrant-project"} {
		text, err := os.ReadFile("testdata/imported-by-v2/" + from)
		must(t, err)
		w.write(to, string(text))
	}
	keysIn := func(w *world, env string) string {
		return w.shown(append([]string{"--env", env}, printing("A_KEY B_KEY")...)...)
	}
	equal(t, keysIn(w, "development"), "made-up-a made-up-b")
	lacks(t, w.screenOf("set", "B_KEY", "--keep", "--desc", "it has moved here"), splitQuestion)

	w.shell("cp -r . ../copy").exits(0)
	other := w.in("../copy")
	has(t, other.importsKey("copy-a"), splitQuestion, "[PRODUCTION]")
	equal(t, keysIn(other, "development"), "copy-a made-up-b")
	equal(t, keysIn(other, "production"), "made-up-production made-up-b")
	equal(t, keysIn(w, "development"), "made-up-a made-up-b")
}

func TestASplitKeepsBindingsAndWhatTheOriginalGivesToProduction(t *testing.T) {
	w := imported(t)
	w.screenOf("set", "B_KEY", "--keep", "--host", "localhost:9", "--read-only")
	w.shell("cp -r . ../copy && echo NODE_ENV=production >> .env").exits(0)
	other := w.in("../copy")
	other.screenOf("rm", "A_KEY")
	other.start("list").exits(0, "copy", "PRODUCTION; bound to localhost:9", "read-only")
}

// ageRecipient writes ../age-key, and returns its public key.
func ageRecipient(w *world) string {
	identity, err := age.GenerateX25519Identity()
	must(w.t, err)
	w.write("../age-key", identity.String())
	return identity.Recipient().String()
}
