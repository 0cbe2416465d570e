//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"keygrant/internal/approval"
)

func TestShowStaysInTheDialog(t *testing.T) {
	w := emptyDesk(t)
	text := "<b>" + value + "&amp;\\n\n\n                         é\tж  "
	w.set("ODD", text)
	// The terminal may be an agent's, so it gets nothing of what the dialog approved.
	c := w.terminal("show", "ODD")
	w.dialog("Show this secret's real value").allow()
	d := w.dialog("Select it to copy it")
	has(t, d.text, "\n\n"+text+"\n\n", "blank space")
	for _, pattern := range []string{"/proc/[0-9]*/cmdline", "/proc/[0-9]*/environ"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			content, _ := os.ReadFile(file)
			lacks(t, string(content), "<b>"+value)
		}
	}
	time.Sleep(approval.TypingTime)
	d.press("Done")
	c.exits(0)
	lacks(t, c.screen.String(), value)
	w.nowhereOnDisk(value)
	w.start("audit").exits(0, "shown on screen")

	p := w.start("show", "ODD")
	w.dialog("Show this secret's real value").deny()
	p.exits(77)
}

func TestShowAtATerminal(t *testing.T) {
	w := server(t)
	w.write(".env", "A_KEY="+value+"\nRAW_KEY=\"made-up-7x\x1b[31m\"\n")
	w.write(".env.production", "A_KEY=production-7x\n")
	w.answering("import", "--yes").exits(0)
	w.start("show", "A_KEY").exits(1, ".env.production/A_KEY, .env/A_KEY")
	w.start("show", "A_KEY", "--env", "prodution").exits(1, "prodution")
	// With no terminal, it does not wait for `keygrant approve`.
	lacks(t, w.start("show", "A_KEY", "--env", "development").exits(77, "nobody could be asked"), value)

	c := w.terminal("show", "A_KEY").sees("Which A_KEY?", "Number").enters("1").approves().sees(value, "Enter: Done")
	time.Sleep(approval.TypingTime)
	c.enters("").exits(0)
	c = w.terminal("show", "RAW_KEY").approves().sees("cannot be shown exactly")
	c.exits(1)
	lacks(t, c.screen.String(), "made-up-7x")
}

func TestSetGivesANewSecretToTheProject(t *testing.T) {
	w := server(t)
	w.write(".env", "A_KEY=first-7x\n")
	w.answering("import", "--yes").exits(0)
	c := w.terminal("set", "NEW_KEY").sees("Where does NEW_KEY belong?", "Number").enters("1")
	c.sees("Value of NEW_KEY").enters("new-7x").approves().sees("added its reference to .env").exits(0)
	c = w.terminal("set", "A_KEY", "--env", "development", "--host", "api.example")
	c.sees("Value of A_KEY").enters(value).sees("Replace the secret").approves().exits(0)
	c = w.terminal("exec", "--no-redact", "--", "printenv", "NEW_KEY", "A_KEY").approves()
	c.sees("new-7x", "a placeholder for A_KEY", "keygrant show .env/A_KEY").exits(0)
}

func TestImportListsOnlyWhatMatters(t *testing.T) {
	w := server(t)
	text := "A_KEY=" + value + "\nDB_PASSWORD=password\n"
	for i := range 46 {
		text += fmt.Sprintf("SETTING_%d=on\n", i)
	}
	w.write(".env", text)
	w.write("manage.py", "")
	w.write("package.json", `{"scripts": {"dev": "vite"}}`)
	lacks(t, w.start("import", "--dry-run").exits(0, "A_KEY", "DB_PASSWORD", "46 other settings"), "SETTING_")
	c := w.terminal("import").sees("Type a to list them", "numbers to switch").enters("a").sees("SETTING_45", "numbers to switch")
	c.enters("y").approves().sees("keygrant exec -- python manage.py runserver", "recovery key").enters("n").exits(0)
}
