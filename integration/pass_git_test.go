//go:build linux

package integration

import "testing"

// withPass returns an agent that has a pass for the project, which is a repository.
func (w *world) withPass() *agent {
	need(w.t, "git", "Xvfb", "openbox", "dbus-daemon", "gnome-keyring-daemon", "zenity", "xdotool", "xprop")
	w.startDesktop()
	w.write(".env", "API_KEY="+value+"\n")
	w.shell(`git config --global user.name a && git config --global user.email a@example.com &&
		git init -q -b main && "$KG" import --yes && git add . && git commit -qm a`).exits(0)
	a := w.agent()
	call := a.inProject("true")
	w.dialog().givePass()
	call.succeeds()
	return a
}

func TestGitFinishesUnderAPassOrTheResultSaysHowTo(t *testing.T) {
	if !asAUser(t) {
		return
	}
	w := newWorld(t)
	a := w.withPass()
	w.shell(`echo 1 > .mcp.json && git add . && git commit -qm b &&
		git switch -qc skills && mkdir -p .claude/skills .vscode && echo 1 | tee .claude/skills/a .vscode/extensions.json &&
		git add . && git commit -qm c && git switch -qc servers main && echo 2 > .mcp.json && git commit -qam d && git switch -q main &&
		git clone -q --bare . ../remote && git -C ../remote branch far && git remote add origin ../remote && git fetch -q`).exits(0)
	a.inProject("git switch skills && cat .claude/skills/a && git switch main && git merge skills").succeeds()
	a.inProject("touch new && git stash -u && git stash pop").succeeds()
	a.inProject("git switch far").succeeds("setting a branch's upstream", `"unconfined": true`)
	a.inProject("git switch main").succeeds()

	a.inProject("git switch servers 2>/dev/null").fails("exit status 0", ".mcp.json", "git restore")
	w.shell("git restore .mcp.json && grep 2 .mcp.json && git switch -q main").exits(0)
	a.inProject("git merge --no-edit servers").fails("exit status", "A merge stops halfway", `"unconfined": true`)
	w.shell("echo 3 > .mcp.json").exits(0)
	a.inProject("git stash").fails("exit status", "A stash is saved", `"unconfined": true`)
	w.shell("git stash show -p | grep -x +3").exits(0)

	// The same holds for an agent's own shell.
	w.shell(`git restore .mcp.json && git switch -q skills`).exits(0)
	w.shell(`"$KG" --confine-shell namespaces-only "$HOME/.config/keygrant" /bin/sh -c 'git switch servers 2>/dev/null'`).exits(1, "git restore")

	call := a.inProject("mkdir -p .gemini && echo {} > .gemini/settings.json")
	call.fails("exit status", "the pass has ended")
	equal(t, w.exists(".gemini/settings.json"), false)
	w.dialog(".gemini/settings.json", "It was moved aside").allow()
}
