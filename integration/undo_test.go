//go:build unix

package integration

import (
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
)

// stores pipes a value to set.
func (w *world) stores(value string, args ...string) {
	w.t.Helper()
	c := w.with("VALUE=" + value).terminalShell(append([]string{"-c", `printf %s "$VALUE" | $KG set "$@"`, "-"}, args...)...)
	c.answersUntil(func() bool { return false })
	c.exits(0)
}

func TestUndoWarnsOfAFileThatGitWouldTake(t *testing.T) {
	need(t, "git")
	w := server(t)
	for _, name := range []string{".env", ".env.local", "wéb/.env.test"} {
		w.write(name, "A_KEY=made-up-7x\n")
	}
	w.write(".gitignore", ".env\n.env.local\n")
	w.shell("git init -q").exits(0)
	w.answering("import", "--yes").exits(0)
	w.shell("git add -f .env && git -c user.name=a -c user.email=a@example.com commit -qm a").exits(0)
	c := w.terminal("import", "--undo")
	c.sees("publish the values in "+w.path(".env")+",", "publish the values in "+w.path("wéb/.env.test"))
	c.approves().exits(0)
	lacks(t, c.screen.String(), "tracks "+w.path(".env.local"), "ignore "+w.path(".env.local"))
}

func TestUndoWritesSecretsThatHaveNoLine(t *testing.T) {
	w := server(t)
	w.write(".git/HEAD", "")
	w.write(".env", "A_KEY=made-up-7x\r\nOFF_KEY=made-up-8x\r\nURL=x${USED}\r\nEMPTY= # fill in\r\nPORT=1")
	w.write("gone/.env", "G_KEY=made-up-9x\n")
	w.write("gone/.aws/credentials", "[default]\naws_secret_access_key = made-up\n")
	w.answering("import", "--yes").exits(0)
	w.write(".env", strings.Replace(w.read(".env"), "#OFF", "##OFF", 1))
	must(t, os.RemoveAll(w.path("gone")))
	for _, name := range []string{"ADDED", "USED", "EMPTY", "PORT"} {
		w.stores("made-up-"+name, name, "--project")
	}
	w.stores("made up", "STAGED", "--env", "staging")

	w.answering("import", "--undo", ".env.staging").sees("put 1 value back").exits(0)
	w.absent("gone")
	w.answering("import", "--undo").exits(0)
	want := map[string]string{
		".env": "A_KEY=made-up-7x\r\n##OFF_KEY=keygrant://.env/OFF_KEY\r\nUSED=made-up-USED\r\nURL=x${USED}\r\n" +
			"EMPTY=made-up-EMPTY # fill in\r\nPORT=1\r\nADDED=made-up-ADDED",
		".env.staging": "STAGED='made up'\n", "gone/.env": "G_KEY=made-up-9x\n",
		"gone/.aws/credentials": "[default]\naws_secret_access_key = made-up\n",
	}
	if got := w.projectFiles(); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	w.answering("import", "--undo").sees("nothing to undo").exits(0)
	w.answering("import", "--undo", ".env.typo").sees(".env.typo does not exist").exits(1)
}

func TestUndoNamesWhatItCannotWrite(t *testing.T) {
	w := server(t)
	w.write(".git/HEAD", "")
	w.write(".env", "A_KEY=op://dev/mail/credential\n")
	w.write("out/.env", "B_KEY=made-up-7x\n")
	w.answering("import", "--yes").exits(0)
	w.stores("made-up", "CERT", "--project", "--file")
	w.shell("rm -r out; ln -s ../tmp out").exits(0)
	w.answering("import", "--undo").sees("CERT is not written to .env: it is stored as a file").exits(1)
	equal(t, w.read(".env"), "A_KEY=op://dev/mail/credential\n")
	w.absent("../tmp/.env")
}

func TestRenameFinishesOnlyItsOwnWork(t *testing.T) {
	w := server(t)
	w.write(".git/HEAD", "")
	w.write(".env", "A_KEY=made-up-7x\n")
	w.answering("import", "--yes").exits(0)
	w.stores("made-up-shared", "shared:TOKEN")
	for _, c := range []struct{ from, to, before, after string }{
		{"TOKEN", ".env/TOKEN", "shared:TOKEN", ".env/TOKEN"},
		{"TOKEN", "shared:OTHER", ".env/TOKEN", "shared:OTHER"},
	} {
		// An old branch brings the old name back.
		for range 2 {
			w.write(".env", "#V=keygrant://"+c.before+"\n")
			w.answering("rename", c.from, c.to).exits(0)
			equal(t, w.read(".env"), "#V=keygrant://"+c.after+"\n")
		}
	}
	w.write(".env", "#V=keygrant://.env/NEVER\n")
	w.answering("rename", "NEVER", "A_KEY").sees("no secret named NEVER").exits(1)
	equal(t, w.read(".env"), "#V=keygrant://.env/NEVER\n")
}

// projectFiles returns every file outside .git.
func (w *world) projectFiles() map[string]string {
	files := map[string]string{}
	must(w.t, fs.WalkDir(os.DirFS(w.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(path, ".git/") {
			files[path] = w.read(path)
		}
		return err
	}))
	return files
}
