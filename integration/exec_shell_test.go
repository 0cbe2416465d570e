//go:build linux

package integration

import (
	"testing"
)

// shellProject has imported files for development, tests and production. Its commands print which values they got.
func shellProject(t *testing.T) *world {
	need(t, "git", "node", "npm")
	w := confinedServer(t)
	w.env = append(w.env, "SHELL=/bin/bash")
	w.write(w.root+"/home/.bashrc", `PS1='[$KEYGRANT_SHELL]> '`)
	w = w.in("shop")
	w.write(".gitignore", ".env*\n")
	w.write(".env", "SESSION_SECRET=common-Zq8vN3xKp7Lw2RtY\n")
	w.write(".env.development", "DB_PASSWORD=dev-Hs5bW9cJm4Tq6XzA\n")
	w.write(".env.test", "DB_PASSWORD=tst-Pn2gK7dVy3Uf8EwC\n")
	w.write(".env.production", "DB_PASSWORD=prd-Bx6tM1rQe9Ly4GkD\n")
	w.write("package.json", `{"scripts": {"dev": "node app.js", "wrapped": "$KG exec -- node app.js", "test": "node app.js",
		"slow": "node -e 'setTimeout(() => require(\"./app.js\"), 3000)'"}}`)
	w.write("app.js", `console.log("got " + process.env.DB_PASSWORD?.slice(0, 3) + ".")`)
	w.spawn(w.command("git", "init", "-q")).exits(0)
	w.answering("import", "--yes").exits(0)
	return w
}

func (w *world) openShell(args ...string) *console {
	w.t.Helper()
	return w.terminal(append([]string{"exec"}, args...)...).sees("Whatever is typed").approves().sees("type exit to end it")
}

func TestAShellAsksOnceForTheDaysWork(t *testing.T) {
	w := shellProject(t)
	c := w.openShell().sees("[shop:development]> ")
	for range 10 {
		c.enters("node app.js").sees("got dev.")
	}
	for _, key := range "# common-" { // it begins a value, and is still echoed key by key
		c.types(string(key)).sees(string(key))
	}
	c.enters("").enters("echo $DB_PASSWORD").sees("[DB_PASSWORD:REDACTED]")
	c.enters("npm run wrapped").sees("without a prompt", "got dev.")
	c.enters("$KG exec -- npm run wrapped").sees("without a prompt", "without a prompt", "got dev.")
	c.enters("$KG list").sees("does not work in a keygrant shell")
	c.enters("$KG exec").sees("a keygrant shell already")
	c.enters("env -u KEYGRANT_SHELL -u KEYGRANT_GIVEN $KG exec").sees("only a person can open a shell")
	w.start("status").exits(0, "a shell: /bin/bash", "DB_PASSWORD")

	w.write(".git/hooks/pre-commit", "#!/bin/sh\nnode app.js\n")
	c.enters("chmod +x .git/hooks/*; git -c user.name=a -c user.email=a@example.com commit --allow-empty -m first")
	c.sees("got dev.", "root-commit")
	c.enters("exit 3").sees("the shell with secrets has ended").exits(3)
}

func TestAShellGivesNoProgramAnotherEnvironmentsValue(t *testing.T) {
	need(t, "vite")
	w := shellProject(t)
	c := w.openShell()
	c.enters("NODE_ENV=production npm run slow; echo status=$?").sees("stopped node: it is for production", "status=137")
	w.write("vite.config.mjs", "await new Promise(done => setTimeout(done, 3000)); export default {}")
	c.enters("vite build; echo status=$?").sees("stopped vite: it is for production", "DB_PASSWORD of development", "status=137")
	c.enters("NODE_ENV=test node -e 'setTimeout(() => {}, 3000)'").sees("it is for test")
	lacks(t, c.screen.String(), "got dev.")

	// A word that only looks like an environment stops nothing, and exec can overrule.
	c.enters("NODE_ENV=development node -e 'setTimeout(() => require(`./app.js`), 300)' production").sees("got dev.")
	c.enters("NODE_ENV=production $KG exec --env development -- node -e 'setTimeout(() => require(`./app.js`), 300)'").sees("got dev.")

	c.enters("NODE_ENV=production $KG exec -- node app.js")
	w.approveNested("PRODUCTION")
	c.sees("got prd.", "]> ")
	// The served files decide for a test, so the shell's value must be gone.
	c.enters("$KG exec -- npm test")
	w.approveNested()
	c.sees("got undefined.")
}

func TestAShellIsForProductionOnlyByName(t *testing.T) {
	w := shellProject(t)
	w.set("LIVE", "live-Wd3kF8sAz5Nc7JuH", "--production")
	const byName = "give --env production"
	w.with("APP_ENV=production").terminal("exec").sees(byName).exits(125)
	w.terminal("exec", "--env-file", ".env.production").sees(byName).exits(125)
	w.terminal("exec", "LIVE").sees("only with --env production").exits(125)
	w.terminal("exec", "X=.env.production/DB_PASSWORD").sees("--env production").exits(125)
	c := w.openShell("--all", "--env", "development").sees("not set without --env production: LIVE")
	c.enters(`echo "<$LIVE|$L>"; exit`).sees("<|[L:REDACTED]>").exits(0)
	w.openShell("--env", "production").enters("node app.js; exit").sees("got prd.").exits(0)
}

func TestAShellNeedsItsPersonAtTheTerminal(t *testing.T) {
	w := shellProject(t)
	w.start("exec").exits(125, "needs a terminal")
	w.terminal("exec", "--").sees("put the command after --").exits(125)
	w.terminal("exec", "--env", "development", "--", "env", "bash", "-i").sees("Whatever is typed").kill()
	w.terminal("exec", "npm").sees("put the command after --").exits(125)
}

func TestRevokingWhileAShellIsOpen(t *testing.T) {
	w := shellProject(t)
	c := w.openShell().sees("]> ")
	w.start("revoke", "--all").exits(0)
	c.sees("was revoked or replaced").enters("sleep 600 & echo $! > pid")
	job := w.pidIn("pid")
	w.start("revoke", "--all", "--stop").exits(0)
	c.sees("revoke --stop").wait()
	w.untilGone(job)
}

func TestRealShellsKeepTheirHabits(t *testing.T) {
	need(t, "zsh", "fish")
	project := shellProject(t)
	project.write(project.root+"/home/.zshrc", `PS1="[$KEYGRANT_SHELL]> "; HISTFILE=~/.zsh_history; SAVEHIST=10`)
	project.write(project.root+"/home/.config/fish/config.fish", `function fish_prompt; echo "[$KEYGRANT_SHELL]> "; end`)
	for shell, history := range map[string]string{"bash": ".bash_history", "zsh": ".zsh_history", "fish": ".local/share/fish/fish_history"} {
		const prompt = "[shop:development]> "
		c := project.with("SHELL="+shell, "TERM=xterm").openShell().sees(prompt)
		c.enters(`sh -c 'echo "$DB_PASSWORD"; exec sleep 600'`).sees("[DB_PASSWORD:REDACTED]").types("\x1a").sees(prompt)
		c.enters("jobs").sees("sleep 600", prompt)
		c.enters("kill -9 %1; stty size").sees("50 120", prompt)
		c.enters(`sh -c 'echo "$DB_PASSWORD"; exec sleep 600'`).sees("[DB_PASSWORD:REDACTED]").types("\x03").sees(prompt)
		c.enters("exit 0").sees("has ended").exits(0)
		has(t, project.read(project.root+"/home/"+history), "stty size")
	}
}

func TestAShellSaysWhatItLacksAndExecSuppliesIt(t *testing.T) {
	w := shellProject(t)
	w.write(".gitignore", ".env*\n.dev.vars\n")
	w.write(".dev.vars", "WORKER_TOKEN=wrk-Jt8cX3mPz6Hb1NvF\n")
	w.write(".env.local", "DB_PASSWORD=loc-Ry5wD2kLq8Sg4MxT\n")
	w.answering("import", "--yes").exits(0)

	// Loaders differ on .env.local and .env.development, so it asks which, the first time only.
	c := w.terminal("exec").sees("differ on DB_PASSWORD", "(Enter stops)").enters("1").approves()
	c.sees("not set, because a shell gets no served files: WORKER_TOKEN", "]> ")
	c.enters("cat .env").sees("keygrant://")
	c.enters("npm run wrapped").sees("without a prompt", "got ")
	c.enters("NODE_ENV=production npm run slow").sees("stopped node").enters("exit 0").exits(0)

	c = w.openShell("--no-redact").sees("]> ").enters("echo $SESSION_SECRET").sees("common-Zq8v")
	w.attended("changed-Kf6yB1sWn4Cq9ZeU", "set", ".env/SESSION_SECRET").console.approves().exits(0)
	c.sees("revoked or replaced").enters(`$KG exec -- sh -c 'echo "new ${SESSION_SECRET%-*}."'`)
	w.approveNested()
	c.sees("new changed.")
}

func TestAnExecInAShellKeepsTheShellsProxyOnlyIfItIsUsed(t *testing.T) {
	w := shellProject(t)
	w.env = append(w.env, "NODE_OPTIONS=--no-warnings")
	w.attended("", "set", ".env.development/DB_PASSWORD", "--keep", "--host", "api.example").console.approves().exits(0)
	const nested = `$KG exec --env production -- sh -c 'echo "<${HTTPS_PROXY:+proxy}|$NODE_OPTIONS>"'`

	c := w.openShell().enters(nested)
	w.approveNested()
	c.sees("<|--no-warnings>", "]> ")

	c.enters("COPY=$DB_PASSWORD " + nested)
	w.approveNested("can redirect")
	c.sees("<proxy|--require")
}

func TestAShellKeepsItsEnvironmentWhenFilesAreChosen(t *testing.T) {
	w := shellProject(t)
	w.write(".env.local", "SIGNING_SECRET='Zk8#qP2v$Lm9xT4wRb7'\n")
	w.answering("import", "--yes").exits(0)
	c := w.terminal("exec", "--env", "production").sees("--env-file", "(Enter stops)").enters("1").approves()
	c.enters("node app.js; exit").sees("got prd.").exits(0)
}
