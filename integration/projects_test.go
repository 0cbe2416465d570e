//go:build linux

package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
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

func TestABuildGetsItsOwnEnvironmentOrStops(t *testing.T) {
	w := withLoaders(t)
	w.write(".env", "VITE_MAPS_KEY=dev-7x\n")
	w.write(".env.production", "VITE_MAPS_KEY=production-7x\n")
	w.write("package.json", `{"scripts": {"build": "vite build --logLevel error"}}`)
	w.write("index.html", `<script type="module">console.log(import.meta.env.VITE_MAPS_KEY)</script>`)
	w.answering("import", "--yes").sees("moved 2 secrets out of .env, .env.production").exits(0)
	w.terminal("exec", "--", "npm", "run", "build").sees("PRODUCTION", "Allow it to use VITE_MAPS_KEY (project, production)?").approves().exits(0)
	lacks(t, w.shell("cat dist/assets/*").exits(0, "production-7x"), "dev-7x")
	lacks(t, w.shell("npm run build && cat dist/assets/*").exits(0), "keygrant:", "-7x")

	w.start("exec", "--", "node", "deploy.js").exits(125, "differ on VITE_MAPS_KEY", "--env development", "--env production")
	c := w.terminal("exec", "--no-redact", "--", "node", "-p", "process.env.VITE_MAPS_KEY").sees("2  --env production", "Enter stops").enters("2")
	c.approves().sees("production-7x").exits(0)
	equal(t, w.shown(append([]string{"--env-file", ".env.production", "--env-file", ".env"}, printing("VITE_MAPS_KEY")...)...), "dev-7x")
	w.terminalShell("-c", "$KG exec --no-redact --env-file <(cat .env.production) -- printenv VITE_MAPS_KEY").approves().sees("production-7x").exits(0)
}

func TestABundleNeverGetsAPlaceholderInSilence(t *testing.T) {
	const early, late = "hf_madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3", "hf_madeUp9zY7xW5vU3tS1rQ9pO7nM5lK3jI1"
	w := withLoaders(t)
	w.write(".env", "EARLY_TOKEN="+early+"\nLATE_TOKEN="+late+"\n")
	w.write("index.html", `<script type="module" src="/main.js"></script>`)
	w.write("main.js", "console.log(TOKEN)")
	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(process.env.EARLY_TOKEN)}")
	w.write("vite.config.mjs", "import {define} from './defs.mjs'; export default {define, logLevel: 'error'}")
	w.answering("import", "--yes").sees("placeholder for LATE_TOKEN;").exits(0)
	w.answering("exec", "--", "vite", "build").exits(0)
	w.shell("cat dist/assets/*").exits(0, early)

	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(process.env.LATE_TOKEN)}")
	w.answering("exec", "--", "vite", "build").sees("do not use this build: dist/assets/", "placeholder for LATE_TOKEN", "--raw LATE_TOKEN").exits(125)

	w.write("defs.mjs", "export const define = {TOKEN: JSON.stringify(btoa('user:' + process.env.LATE_TOKEN))}")
	w.answering("exec", "--", "vite", "build", "--outDir", "../out").sees("this build: ../out/assets/").exits(125)
	w.write("build.cjs", "require('vite').build()")
	w.answering("exec", "--", "node", "build.cjs").sees("this build: dist/assets/").exits(125)
	w.answering("exec", "--", "sh", "-c", "vite --version; env > env.log").exits(0)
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
	w.terminal(inner("--no-redact --env production")...).approves().sees("PRODUCTION").approves().sees("production-7x/.").exits(0)
}

func TestALoaderThatWouldSpoilAValueStopsTheCommand(t *testing.T) {
	w := withLoaders(t)
	w.write(".env", "A_KEY=\nOLD=keygrant://K\n")
	w.write(".env.local", "A_KEY=made-up-7x\n")
	w.answering("import", ".env.local", "--yes").exits(0)
	w.start("exec", "--", "sh", "-c", ". ./.env; . ./.env.local").exits(125, "line 1 would replace the secret A_KEY")
	w.start("exec", "--", "sh", "-c", ". ./.env").exits(125, "text of the reference on line 2")
	w.write("compose.yml", "services: {app: {image: none, env_file: .env.local}}")
	w.start("exec", "--", "docker-compose", "config").exits(125, "would not get A_KEY", "keygrant import")
	w.start("doctor").exits(0, "could get the text of a reference")
	w.start("import", "--yes").exits(0, "up to date")
	w.answering("exec", "--", "docker-compose", "config").sees("A_KEY: [A_KEY:REDACTED]").exits(0)
}

func TestImportKeepsAFilesLinksAndOwnerInMind(t *testing.T) {
	need(t, "git")
	w := server(t)
	w.write("config/settings", "A_KEY="+value+"\n")
	w.write(".env.local", "B_KEY=made-up-7x\n")
	w.shell("git init -q && git add config && " + strings.TrimPrefix(commit, "git add -A && ") + " && ln -s config/settings .env && ln .env.local ../kept && { chown 1234:1234 .env.local || true; }").exits(0)
	owner := w.shell("stat -c %u:%g:%a .env.local").exits(0)
	w.answering("import", "--yes").sees("git history holds values from .env", ".env.local had another hard link").exits(0)
	equal(t, w.shell("test -L .env && stat -c %u:%g:%a .env.local").exits(0), owner)
	equal(t, w.shown(printing("A_KEY B_KEY")...), value+" made-up-7x")
}

func TestNpmAndAWSGetTheirTokensAfterImport(t *testing.T) {
	need(t, "npm")
	w := server(t)
	if w.shell("/usr/bin/python3 -c 'import botocore'").wait() != 0 {
		missing(t, "python3-botocore")
	}
	registry := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		_, _ = out.Write([]byte(`{"username": "` + strings.ToUpper(r.Header.Get("Authorization")) + `"}`))
	}))
	defer registry.Close()
	npmrc := "registry=" + registry.URL + "/\n" + strings.TrimPrefix(registry.URL, "http:") + "/:_authToken=made-up-7x\n"
	aws, credentials := w.root+"/home/.aws/credentials", "[default]\naws_access_key_id = AKIDEV\naws_secret_access_key = dev-7x\n[prod]\naws_access_key_id = AKIPROD\naws_secret_access_key = "+value+"\n"
	w.write(".npmrc", npmrc)
	w.write("package.json", "{}")
	w.write(aws, credentials)
	w.start("doctor").exits(1, ".npmrc:2: NPMRC_", "credentials:3", "keygrant import .npmrc "+aws)
	w.answering("import", ".npmrc", aws, "--yes").exits(0)
	w.nowhereOnDisk(value)
	w.answering("exec", "--", "npm", "whoami").sees("BEARER MADE-UP-7X").exits(0)
	read := []string{"exec", "--", "/usr/bin/python3", "-c", "import botocore.session as s; print(s.Session().get_credentials().secret_key.upper())"}
	w.with("AWS_PROFILE=prod", "AWS_EC2_METADATA_DISABLED=true").terminal(read...).sees("PRODUCTION").approves().sees(strings.ToUpper(value)).exits(0)
	w.answering("import", "--undo", ".npmrc", aws).exits(0)
	equal(t, w.read(".npmrc")+w.read(aws), npmrc+credentials)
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
	c.sees("Export 3 secrets of project?", strings.Fields(w.shell("ssh-keygen -lf ../key.pub").exits(0))[1], identity.Recipient().String(), ".env, .env.staging").approves().exits(0)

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
	c.sees("Attach to", mate.dir).approves().sees("restored 3 secrets", "added .env.staging").exits(0)
	equal(t, mate.read(".env.staging"), w.read(".env.staging"))
	equal(t, mate.shown(append([]string{"--env", "staging"}, printing("A_KEY B_KEY")...)...), "staging-7x base-7x")
	lacks(t, mate.start("list", "--all").exits(0), "production")

	third := teammate("third")
	c = third.terminal("exec", "--no-redact", "--", "printenv", "A_KEY", "B_KEY").sees("store them now")
	c.sees("Value of .env/A_KEY").enters("typed-a").approves().sees("Value of .env/B_KEY").enters("typed-b")
	c.approves().sees("typed-a", "typed-b").exits(0)
	c = third.terminal("restore", "../b.age", "--identity", w.write("../age-key", identity.String())).sees("does not seem to be a clone").approves()
	c.sees("Attach to").approves().sees("restored 1", "kept the newer A_KEY").exits(0)
}

func TestAnAgentWorksInAProject(t *testing.T) {
	w := desk(t)
	w.write("../other/.env", "OTHER_KEY=other-7x\n")
	w.in("../other").start("import", "--yes").exits(0)
	w.write(".env", "A_KEY=dev-7x\n")
	w.write(".env.production", "A_KEY=production-7x\n")
	w.start("import", "--yes").exits(0)
	a := w.agent()
	lacks(t, a.call("list_secrets", arguments{}).succeeds("K\n", "A_KEY (project)\n", "A_KEY (project, production) (PRODUCTION)"), "OTHER_KEY")
	const command = `printenv A_KEY > out`
	a.run(command, "secrets", []string{}).fails("error", `"env": "development", or "env": "production"`)
	call := a.run(command, "secrets", []string{}, "env", "production")
	w.dialog("!! PRODUCTION").allow()
	call.succeeds()
	equal(t, w.read("out"), "production-7x\n")
	a.asksAgain(command, "secrets", []string{}, "env_files", []string{".env"})
	a.run(command, "secrets", []string{}, "env_files", []string{"/dev/stdin"}).fails("error", "not a regular file")

	const made = "sk_live_madeUp0123456789abcdefXYZ"
	w.write("make-key", "#!/bin/sh\nkey=$(cat ../seed); echo \"made $key\" >&2; echo \"$key\"; exit $1")
	w.write("../seed", made)
	a.run("./make-key 0", "store_as", "K").fails("error", "already stored")
	call = a.run("./make-key 3", "store_as", "NEW_KEY")
	w.dialog("NEW_KEY (project)").allow()
	call.fails("exit status 3", "nothing was stored")
	w.write("../hex", "9f3a7c1e5b2d8f4a6c0e9b7d3f1a5c8e")
	call = a.run("set -x; v=$(cat ../hex); false", "store_as", "NEW_KEY")
	w.dialog().allow()
	lacks(t, call.fails("exit status 1", "REDACTED]"), "9f3a7c1e")
	has(t, a.granted("./make-key 0", "secrets", []string{}, "env", "development", "store_as", "NEW_KEY"), "stored as NEW_KEY (project, development)", "made [")
	raw := w.allowed("exec", "NEW_KEY", "--raw", "NEW_KEY", "--no-redact", "--", "printenv", "NEW_KEY")
	equal(t, raw.exits(0), made+"\n")
	lacks(t, a.wire.String()+w.read(w.home+"/audit.jsonl"), made)

	a.granted(`echo "token-$A_KEY"`, "secrets", []string{"A_KEY"}, "env", "production", "store_as", ".env/P_TOKEN")
	a.granted(`echo "token-$A_KEY"`, "secrets", []string{"A_KEY"}, "env", "development", "store_as", ".env/D_TOKEN")
	a.call("list_secrets", arguments{}).succeeds("P_TOKEN (project) (PRODUCTION)\n", "D_TOKEN (project)\n")
}

func TestExecFromCronSaysThatAPersonMustApprove(t *testing.T) {
	w := desk(t)
	w.shell(`env -i HOME=$HOME PATH=/usr/bin:/bin $KG exec K -- true`).exits(125, "a person must still approve", "keygrant phone pair")
}

func TestAProjectImportedByVersion1KeepsWorking(t *testing.T) {
	w := bare(t)
	must(t, os.CopyFS(w.root+"/home/.config", os.DirFS("testdata/imported-by-v1/config")))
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
