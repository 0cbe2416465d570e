//go:build linux

package integration

import (
	"testing"
)

func TestAVariableThatNoShellExpandsIsNamedBeforeThePrompt(t *testing.T) {
	w := server(t)
	const hint = "there is no shell to expand it"
	for _, command := range [][]string{{"echo", "$K"}, {"echo", "Bearer ${K}"}, {"env", "A=b", "echo", "$K"}} {
		c := w.terminal(append([]string{"exec", "--"}, command...)...)
		c.sees("keygrant: echo gets the text $K", hint, "Passphrase to allow").kill()
	}
	for _, command := range [][]string{{"sh", "-c", `echo "$K"`}, {"sh", "-c", `cat "$K"`}, {"echo", "$KEY", "K"}} {
		c := w.terminal(append([]string{"exec", "--"}, command...)...).sees("Passphrase to allow")
		lacks(t, c.screen.String(), hint)
		c.kill()
	}
}

func TestTheResultSaysThatABackgroundServerIsGone(t *testing.T) {
	w := server(t)
	a := w.agent()
	for _, command := range []string{"nohup sleep 600 & sleep 0.1", "nohup sleep 600 > log 2>&1 &", "timeout 600 sleep 600 &> log & sleep 0.1"} {
		has(t, a.granted(command), "exit status 0", "were stopped", "wait_for_job")
	}
	lacks(t, a.granted("sleep 0.1 & cat <(echo a) | cat; wait"), "were stopped")
}

func TestAFailureNamesTheMovedVariableThatItLacked(t *testing.T) {
	w := shellProject(t)
	w.write(".env.secrets", "MAIL_TOKEN=mail-Vc4jR7nXs2Kd9QbL\n")
	w.answering("import", "--yes", ".env.secrets").exits(0)
	w.write("mail.js", `if (!process.env.MAIL_TOKEN) throw new Error("set MAIL_TOKEN and SESSION_SECRET")`)
	w.allowed("exec", "--env", "development", "--", "node", "mail.js").exits(1, "did not get MAIL_TOKEN, which was imported from .env.secrets")
	w.allowed("exec", "--env-file", ".env", "--env-file", ".env.secrets", "--", "node", "mail.js").exits(0)
	lacks(t, w.allowed("exec", "--env", "development", "--", "sh", "-c", "echo bad SESSION_SECRET; exit 1").exits(1), "did not get")
}

func TestImportNamesTheWayForHooksAndEditors(t *testing.T) {
	need(t, "git")
	w := server(t)
	for dir, file := range map[string]string{"a": ".git/hooks/pre-commit", "b": ".husky/pre-push", "c": ".vscode/launch.json", "d": "other"} {
		project := w.in(dir)
		project.spawn(project.command("git", "init", "-q")).exits(0)
		project.write(file, "")
		project.write(".env", "SESSION_SECRET=common-Zq8vN3xKp7Lw2RtY\n")
		c := project.answering("import", "--yes")
		switch screen := c.screen.String(); dir {
		case "a", "b":
			has(t, screen, "git hook")
		case "c":
			has(t, screen, "runtimeExecutable")
		default:
			lacks(t, screen, "git hook", "runtimeExecutable")
		}
	}
}
