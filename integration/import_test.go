//go:build linux

package integration

import (
	"strings"
	"testing"
)

// projectEnv returns the variables that a project's command gets from keygrant.
func (w *world) projectEnv(names ...string) string {
	w.t.Helper()
	return w.allowed(append([]string{"exec", "--no-redact", "--", "printenv"}, names...)...).exits(0)
}

func TestImportLeavesTheProjectWorking(t *testing.T) {
	need(t, "node", "npm")
	w := emptyDesk(t)
	w.write(".env", "# Payments\nSTRIPE_KEY="+value+" # test mode\nDEBUG=1\nPORT=3000\nDB_PASSWORD='x$$y$HOME#z'\nSIGNING_KEY=\"one\ntwo\nthree\"\nURL=http://localhost:${PORT}\n")
	w.write("package.json", `{"scripts": {"start": "node --env-file=.env app.js"}}`)
	w.write("app.js", `const e = process.env; require("fs").writeFileSync("got", JSON.stringify([e.STRIPE_KEY, e.DEBUG, e.PORT, e.DB_PASSWORD, e.SIGNING_KEY, e.URL])); console.log("11 tests on", e.PORT, e.STRIPE_KEY)`)
	w.shell("npm start && mv got before").exits(0)

	original := w.read(".env")
	lacks(t, w.start("import", ".env", "--dry-run").exits(0, "SECRET  STRIPE_KEY", "stays   PORT"), value)
	w.start("import", ".env").exits(1, "--yes")
	equal(t, w.read(".env"), original)
	w.start("import", "--yes", "--secret", "DB_PASSWORD").exits(0, "moved 3 secrets", "keygrant backup")
	equal(t, w.read(".env"), "# Payments\n#STRIPE_KEY=keygrant://.env/STRIPE_KEY # test mode\nDEBUG=1\nPORT=3000\n#DB_PASSWORD='keygrant://.env/DB_PASSWORD?verbatim'\n#SIGNING_KEY=\"keygrant://.env/SIGNING_KEY\"\nURL=http://localhost:${PORT}\n")
	w.start("import", ".env", "--yes").exits(0, "no secrets to move")

	w.allowed("exec", "--", "npm", "start").exits(0, "11 tests on 3000 [STRIPE_KEY:REDACTED]")
	equal(t, w.read("got"), w.read("before"))
	w.in("elsewhere").agent().granted("npm start", "secrets", []string{}, "cwd", w.dir)
	equal(t, w.read("got"), w.read("before"))
	w.shell("rm got before").exits(0)
	w.nowhereOnDisk(value)
}

func TestImportReadsAFileAsPeopleSaveIt(t *testing.T) {
	w := emptyDesk(t)
	w.write(".env", "\ufeffexport A_KEY = first-made-up # note\r\n\r\nB_TOKEN=\"two\r\nlines\"\r\n")
	w.start("import", ".env", "--yes").exits(0)
	equal(t, w.projectEnv("A_KEY", "B_TOKEN"), "first-made-up\ntwo\nlines\n")
	has(t, w.read(".env"), "\ufeff#export A_KEY = keygrant://.env/A_KEY # note\r\n")

	const unsure = "E_KEY=made#up\nF_KEY=\"made\\$up\"\nHOST=h\nG_URL=pg://u:made-up@$HOST\nDB_PASSWORD=${E_KEY}\n"
	w.write("unsure.env", unsure)
	w.start("import", "unsure.env", "--yes").exits(0, "G_URL stays", "moved 2 secrets")
	has(t, w.read("unsure.env"), "E_KEY?verbatim")

	broken := "C_KEY=fine-made-up\nD_KEY=\"" + value + "\nmore\n"
	w.write("broken.env", broken)
	p := w.start("import", "broken.env", "--yes")
	lacks(t, p.exits(0, "line 2 has no closing quote")+p.stderr.String(), value)
	equal(t, w.read("broken.env"), broken)
	lacks(t, w.start("list").exits(0), "C_KEY")
}

func TestImportAtATerminal(t *testing.T) {
	need(t, "git")
	w := emptyDesk(t)
	w.write(".env", "PAGE_KEY=homepage\nLICENCE=made-up-licence\n# was "+value+"\nAPI_KEY="+value+"\n")
	w.shell("git init -q . && git add .env && git -c user.name=a -c user.email=a@example.com commit -qm x && git rm -q --cached .env").exits(0)
	c := w.terminal("import", ".env").sees("SECRET  PAGE_KEY", "stays   LICENCE", "numbers to switch").enters("1 2")
	c.sees("stays   PAGE_KEY", "SECRET  LICENCE", "numbers to switch").enters("y")
	c.sees("line 3 of .env still holds", "git history holds", "Make a recovery key").enters("")
	w.dialog("Make a recovery key?").deny()
	c.sees("no recovery key was made", "backup --recovery-key").exits(0)
	has(t, w.read(".env"), "PAGE_KEY=homepage\n#LICENCE=keygrant://.env/LICENCE\n")
	lacks(t, c.screen.String(), value)
}

func TestAFailedImportChangesNothing(t *testing.T) {
	w := server(t)
	original := "A_KEY=" + value + "\n"
	w.write(".env", original)
	p := w.attended("", "import", ".env", "--yes")
	p.asks("Store 1 secret").deny()
	p.exits(77, "every file is unchanged")
	w.write("big.env", original+"B_KEY="+strings.Repeat("x", 70000))
	w.start("import", "big.env", "--yes").exits(1, "B_KEY", "64 KiB")
	equal(t, w.read(".env"), original)
	lacks(t, w.start("list").exits(0), "A_KEY")
}

func TestAnAgentIsAskedAboutACopyAndALostMarker(t *testing.T) {
	need(t, "git")
	w := desk(t)
	w.write(".env", "A_KEY=shop-a\n")
	w.shell("git init -q && $KG import --yes && cp -r . ../asks && cp -r . ../stores && rm -rf .git && git init -q").exits(0)
	a := w.agent()
	a.call("list_secrets", nil).succeeds("attach")
	call := a.call("run_with_secrets", arguments{"command": `test "$A_KEY" = shop-a && echo same`})
	w.dialog("Attach the secrets of project").allow()
	w.dialog("Project: project", "Real values: A_KEY").allow()
	call.succeeds("same")

	request := arguments{"name": "NEW_KEY", "description": "new", "cwd": w.path("../asks")}
	call = a.call("request_secret", request)
	w.dialog(splitQuestion, "is not the project").allow()
	w.dialog("NEW_KEY (asks)").allow("typed-value")
	call.succeeds("stored")

	call = a.call("run_with_secrets", arguments{"command": "echo made", "store_as": "NEW_KEY", "cwd": w.path("../stores")})
	w.dialog(splitQuestion).deny()
	call.fails("denied")
	lacks(t, w.start("list").exits(0), "NEW_KEY")
	lacks(t, w.start("list", "--all").exits(0), "stores")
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
	a.run(`NODE_ENV="$(cat stage)" node app.js`, "secrets", []string{}).fails("error", `"env": "development", or "env": "production"`)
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

func TestImportKeepsAFilesLinksAndOwnerInMind(t *testing.T) {
	need(t, "git")
	w := server(t)
	w.write("config/settings", "A_KEY="+value+"\n")
	w.write(".env.local", "B_KEY=made-up-7x\n")
	w.shell("git init -q && git add config && " + strings.TrimPrefix(commit, "git add -A && ") + " && ln -s config/settings .env && ln .env.local ../kept && { chown 1234:1234 .env.local || true; }").exits(0)
	owner := w.shell("stat -c %u:%g:%a .env.local").exits(0)
	w.answering("import", "--dry-run").sees("A_KEY", "it is committed").exits(0)
	w.answering("import", "--yes", "--secret", "A_KEY").sees("git history holds values from .env", ".env.local had another hard link").exits(0)
	equal(t, w.shell("test -L .env && stat -c %u:%g:%a .env.local").exits(0), owner)
	equal(t, w.shown(printing("A_KEY B_KEY")...), value+" made-up-7x")
}
