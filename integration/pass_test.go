//go:build linux

package integration

import (
	"strings"
	"testing"
)

const passButton = "Allow for an hour…"

// givePass answers the dialog, and then the pass's own, which must show texts.
func (d *window) givePass(texts ...string) {
	d.w.t.Helper()
	d.press(passButton)
	d.w.dialog(append(texts, "without asking?")...).allow()
}

// inProject runs a command with whatever secrets the project's files refer to.
func (a *agent) inProject(command string, more ...any) *pending {
	return a.run(command, append([]any{"secrets", []string{}}, more...)...)
}

func TestAWorktreeOfClaudeCodeGetsAPassOfItsOwn(t *testing.T) {
	need(t, "git")
	w := emptyDesk(t)
	w.write(".env", "API_KEY="+value+"\n")
	w.shell(`git init -q && "$KG" import --yes && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git worktree add -q .claude/worktrees/a`).exits(0)
	call := w.agent().inProject("touch new && git add new && printenv API_KEY", "cwd", w.path(".claude/worktrees/a"))
	w.dialog().givePass(".claude/worktrees/a")
	call.succeeds("[API_KEY:REDACTED]")
}

func TestThePassButtonAllowsNothingByItself(t *testing.T) {
	w := emptyDesk(t)
	w.write(".env", "API_KEY="+value+"\n")
	w.start("import", "--yes").exits(0)
	a := w.agent()
	call := a.inProject("node -v")
	w.dialog().press(passButton)
	w.dialog("without asking?").press("Back")
	w.dialog("node -v").allow()
	call.succeeds()

	call = a.inProject("node -e 0")
	w.dialog().press(passButton)
	w.dialog("without asking?").deny()
	call.fails("denied")

	call = a.inProject("node -e 1")
	w.dialog().press("Deny with a note…")
	d := w.dialog("What should the agent know?")
	w.until("the note to have the focus", func() bool { return w.active() == d.id() })
	w.shell(`xdotool type "use <b>staging</b> & wait"; xdotool key Return`).exits(0)
	call.fails(`denied, and the user says: "use <b>staging</b> & wait"`)
	equal(t, w.story(), "set request allowed@dialog exit request denied@dialog request denied@dialog")
}

func TestApproveGivesAPassAndANote(t *testing.T) {
	need(t, "node")
	w := server(t)
	w.write(".env", "API_KEY="+value+"\n")
	w.terminal("import", "--yes").approves().exits(0)
	a := w.agent()
	call := a.inProject("node -v")
	w.untilWaiting(1)
	w.terminal("approve").sees(passButton, "Passphrase to allow").enters("p").sees("without asking?", "API_KEY", "give this pass").enters(passphrase).exits(0)
	call.succeeds()
	a.inProject("printenv API_KEY").succeeds("[API_KEY:REDACTED]")

	call = a.inProject("npm publish")
	w.untilWaiting(1)
	w.terminal("approve").sees("DESTRUCTIVE", "Passphrase to allow").enters("n").sees("agent know?").enters("not before the review, s’il te plaît").exits(77)
	call.fails(`denied, and the user says: "not before the review, s’il te plaît"`)
}

func TestAnEverydayPromptIsShortAndShowsWhatChanged(t *testing.T) {
	w := emptyDesk(t)
	w.write(".env", "DATABASE_URL=postgres://app:"+databasePassword+"@localhost/shop\nSTRIPE_KEY="+value+"\n")
	w.write("check.sh", "set -e\nnode -v\n")
	w.start("import", "--yes").exits(0)
	a := w.agent()
	call := a.inProject("sh check.sh")
	w.dialog("check.sh (new)", "┊ node -v").allow()
	call.succeeds()

	call = a.inProject("sh check.sh | tail -30", "reason", "Run the checks again")
	d := w.dialog()
	command, rest, _ := strings.Cut(d.text, "\n")
	equal(t, command, "│ sh check.sh | tail -30")
	names := strings.NewReplacer(w.dir, "", "project", "", "development", "", "DATABASE_URL,", "", "STRIPE_KEY", "")
	if words := len(strings.Fields(names.Replace(rest))); words >= 30 {
		t.Errorf("the prompt has %d words beside the command and the names:\n%s", words, rest)
	}
	d.reads("node -v", "process", "test-agent").deny()
	call.fails("denied")

	w.write("check.sh", "set -e\nnode -e 0\n")
	a.inProject("sh check.sh")
	w.dialog("changed since", "┊ -node -v\n┊ +node -e 0")
}
