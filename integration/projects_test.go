//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
)

const commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm x"

// shown returns what a command prints under exec, with its secrets unmasked.
func (w *world) shown(args ...string) string {
	w.t.Helper()
	c := w.answering(append([]string{"exec", "--no-redact"}, args...)...)
	c.exits(0)
	return strings.TrimSpace(w.read("out"))
}

func printing(names string) []string {
	return []string{"--", "sh", "-c", "printenv " + names + " | xargs > out"}
}

func TestAProjectIsFoundFromAPackageAndAWorktree(t *testing.T) {
	need(t, "git")
	w := server(t)
	w.write(".gitignore", ".env*\n")
	w.write(".env.local", "A_KEY=made-up-7x\n")
	web := w.in("packages/web")
	w.shell("git init -q && " + commit + " && git worktree add -q ../branch").exits(0)
	web.answering("import", "--yes").exits(0)
	for _, where := range []*world{w, web, w.in("../branch/packages/web")} {
		equal(t, where.shown(printing("A_KEY")...), "made-up-7x")
	}
}

func TestNothingToReleaseAsksNobody(t *testing.T) {
	w := server(t)
	w.write(".env.development", "A_KEY=dev-7x\nD_KEY=only-7x\n")
	w.write(".env.production", "A_KEY=production-7x\n")
	w.answering("import", "--yes").exits(0)
	w.with("A_KEY=from-ci", "D_KEY=").start("exec", "--", "printenv", "A_KEY").exits(0, "from-ci")
	w.with("CI=1").in("../clone").start("--home", w.root+"/none", "exec", "--", "echo", "ran").exits(0, "ran")

	inner := func(flags string) []string {
		return []string{"exec", "--no-redact", "--env", "development", "--", "sh", "-c", binary + " exec " + flags + ` -- sh -c 'echo "$A_KEY/$D_KEY."'`}
	}
	w.terminal(inner("")...).approves().sees("dev-7x/only-7x.").exits(0)
	w.terminal(inner("A_KEY")...).approves().sees("dev-7x/only-7x.").exits(0)
	c := w.terminal(inner("--no-redact --env production")...).approves()
	if w.level() != "" { // the inner one does not ask where confined code can read
		w.asked("PRODUCTION").allow()
	} else {
		c.sees("PRODUCTION").approves()
	}
	c.sees("production-7x/.").exits(0)
}

func TestATeammateGetsOneEnvironment(t *testing.T) {
	need(t, "git", "ssh-keygen")
	w := server(t)
	w.write(".gitignore", ".env.*\n")
	w.write(".env", "A_KEY=base-7x\nB_KEY=base-7x\n")
	w.write(".env.staging", "PORT=1\nA_KEY=staging-7x\n")
	w.write(".env.production", "A_KEY="+value+"\n")
	w.shell("git init -q").exits(0)
	w.answering("import", "--yes").exits(0)
	w.shell(commit + " && git clone -q . ../clone && git clone -q . ../third && ssh-keygen -q -t ed25519 -N 'key words' -f ../key").exits(0)
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	w.start("backup", "../b.age", "--project", "--to", "../key").exits(1, "give its .pub file")
	c := w.terminal("backup", "../b.age", "--project", "--env", "staging", "--to", "../key.pub", "--to", identity.Recipient().String())
	c.sees("Export 3 secrets of project?", strings.Fields(w.shell("ssh-keygen -lf ../key.pub").exits(0))[1], identity.Recipient().String(), ".env.staging").approves().exits(0)

	teammate := func(dir string) *world {
		home := w.root + "/" + dir + "-home"
		must(t, os.CopyFS(home, os.DirFS("testdata/cheap-home")))
		return w.with("KEYGRANT_HOME=" + home).in("../" + dir)
	}
	mate := teammate("clone")
	mate.start("exec", "--", "true").exits(125, ".env/A_KEY, .env/B_KEY", "backup --project")
	mate.start("doctor").exits(1, "A_KEY needs .env/A_KEY", "B_KEY needs .env/B_KEY")
	mate.start("restore", "../b.age").exits(1, "--identity")
	c = mate.terminal("restore", "../b.age", "--identity", "../key").approves().sees("Passphrase of ../key").enters("key words")
	c.sees("Attach to", mate.dir).approves().sees("restored 3 secrets", "added .env.production, .env.staging").exits(0)
	equal(t, mate.read(".env.staging"), w.read(".env.staging"))
	equal(t, mate.shown(append([]string{"--env", "staging"}, printing("A_KEY B_KEY")...)...), "staging-7x base-7x")
	lacks(t, mate.start("list", "--all").exits(0), "production")
	mate.start("exec", "--", "env", "NODE_ENV=production", "printenv", "A_KEY").exits(125, ".env.production/A_KEY")
	mate.start("import", "--undo", "--dry-run").exits(0)

	third := teammate("third")
	c = third.terminal("exec", "--no-redact", "--", "printenv", "A_KEY", "B_KEY").sees("store them now")
	c.sees("Value of .env/A_KEY").enters("typed-a").approves().sees("Value of .env/B_KEY").enters("typed-b")
	c.approves().sees("typed-a", "typed-b").exits(0)
	c = third.terminal("restore", "../b.age", "--identity", w.write("../age-key", identity.String())).sees("does not seem to be a clone").approves()
	c.sees("Attach to").approves().sees("restored 1", "kept the newer A_KEY").exits(0)
}

func TestATeammateGetsNoProductionSecretFromACommonFile(t *testing.T) {
	w := server(t)
	w.write(".env", "A_KEY=base-7x\nPROD_KEY="+value+"\n")
	w.answering("import", "--yes").exits(0)
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	backup := func(file, env string) *console {
		return w.terminal("backup", file, "--env", env, "--to", identity.Recipient().String())
	}
	backup("../b.age", "development").sees("Export 1 secret of", "Production, so left out", "PROD_KEY").approves().exits(0)

	w.terminal("set", "A_KEY", "--keep", "--production").approves().exits(0)
	backup("../c.age", "development").sees("every secret of development is marked as production").exits(1)
}

func TestAProjectImportedByVersion1KeepsWorking(t *testing.T) {
	w := bare(t)
	must(t, os.CopyFS(filepath.Dir(w.home), os.DirFS("testdata/imported-by-v1/config")))
	for _, name := range []string{"env", "env.production"} {
		text, err := os.ReadFile("testdata/imported-by-v1/" + name)
		must(t, err)
		w.write("."+name, string(text))
	}
	check := func() {
		t.Helper()
		equal(t, w.shown(append([]string{"--env", "development"}, printing("STRIPE_KEY")...)...), "made-up-dev-7x")
		equal(t, w.shown(append([]string{"--env-file", ".env.production"}, printing("STRIPE_KEY")...)...), "made-up-production-7x")
	}
	check()
	w.start("import", "--yes").exits(0, "up to date")
	w.answering("rename", "SHOP_STRIPE_KEY", ".env.production/STRIPE_KEY").exits(0)
	equal(t, w.read(".env.production"), "#STRIPE_KEY=keygrant://.env.production/STRIPE_KEY\n")
	check()
}

func TestTheProjectInTheSampleOfVersion2Opens(t *testing.T) {
	w := bare(t)
	must(t, os.CopyFS(w.home, os.DirFS("testdata/homes/v2")))
	w.write(".keygrant-project", "cf7c3qaoadjotxjw\n")
	w.write(".env", "#A_KEY=keygrant://.env/A_KEY\n")
	equal(t, w.shown(append([]string{"--env", "staging"}, printing("A_KEY C_KEY")...)...), "made-up-7x made-up-own")
}

func TestALockedServerDoesNotMakeAKeyThatItCannotStore(t *testing.T) {
	w := server(t)
	call := w.agent().run("touch ran; echo made-up", "store_as", "NEW_KEY")
	w.until("the request", func() bool { return strings.Contains(w.start("status").exits(0), "waiting ") })
	w.terminal("approve").approves().exits(1)
	call.fails("error", "keygrant unlock")
	w.absent("ran")
}
