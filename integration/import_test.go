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

func (w *world) in(dir string) *world {
	other := *w
	other.dir = w.path(dir)
	w.write(other.dir+"/.keep", "")
	return &other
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
	w.start("import", "unsure.env", "--yes").exits(0, "E_KEY stays in plain text on line 1", "F_KEY stays", "G_URL stays", "no secrets to move")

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
	w := desk(t)
	w.setPassphrase()
	original := "A_KEY=" + value + "\n"
	w.write(".env", original)
	p := w.start("import", ".env", "--yes")
	w.dialog("Store 1 secret").deny()
	p.exits(77, "every file is unchanged")
	w.write("big.env", original+"B_KEY="+strings.Repeat("x", 70000))
	w.start("import", "big.env", "--yes").exits(1, "B_KEY", "64 KiB")
	equal(t, w.read(".env"), original)
	lacks(t, w.start("list").exits(0), "A_KEY")
}
