//go:build unix

package integration

import (
	"os"
	"strings"
	"testing"
)

func TestAnEditToTheScriptThatRunsAsksAgain(t *testing.T) {
	for _, c := range []struct{ name, command, script, shown string }{
		{"subshell", "(cd web && npm run build) && npm run deploy", "prod.sh", "package.json: deploy"},
		{"pushd", "bash both.sh", "prod.sh", "package.json: deploy"},
		{"make", "make -s deploy ENV=prod", "prod.sh", "prod.sh (new)"},
		{"link", "sh link/../dev.sh", "web/dev.sh", "web/dev.sh (new)"},
		{"options", "node --env-file-if-exists .env app.js && npm --cache .npm run deploy", "prod.sh", "app.js (new)"},
		{"pipe", "cat prod.sh | (cd . && sh)", "prod.sh", "this run only"},
	} {
		t.Run(c.name, func(t *testing.T) {
			need(t, "npm", "make")
			w := server(t).with("PATH="+os.Getenv("PATH"), "npm_config_update_notifier=false")
			for name, text := range map[string]string{
				"package.json": `{"scripts": {"deploy": "sh prod.sh"}}`, "web/package.json": `{"scripts": {"build": "true"}}`, "web/deep/x": "", ".env": "A=1", "app.js": "0",
				"Makefile": "ENV = dev\ndeploy:\n\tsh $(ENV).sh\n", "both.sh": "pushd web; npm run build; popd; npm run deploy", "dev.sh": "echo wrong", c.script: "echo first",
			} {
				w.write(name, text)
			}
			must(t, os.Symlink("web/deep", w.path("link")))
			a := w.agent()
			call := a.run(c.command)
			d := w.asked(c.shown)
			lacks(t, d.shows(), " dev.sh (")
			lacks(t, d.shows(), ".env (")
			d.allow()
			call.succeeds("first")

			w.write(c.script, "touch edited")
			call = a.run(c.command)
			w.asked().deny()
			call.fails("denied")
			w.absent("edited")
		})
	}
}

func TestAnUncollectedJobAnswersOnlyWhileItsScriptIsTheSame(t *testing.T) {
	w := server(t)
	a := w.agent().unlocked()
	w.write("job.sh", "echo >> runs; until [ -e go ]; do sleep 0.05; done; rm go; echo broken; exit 3")
	failUnseen := func(exits int) {
		w.write("go", "")
		w.until("the job to fail", func() bool { return strings.Count(w.story(), "exit") == exits })
	}
	a.run("sh job.sh", "wait_seconds", 0).job()
	w.asked().allow()
	failUnseen(1)
	a.run("sh job.sh").fails("exit status 3", "broken")
	equal(t, w.read("runs"), "\n")

	a.run("sh job.sh", "wait_seconds", 0).job()
	failUnseen(2)
	w.write("job.sh", "echo fixed")
	call := a.run("sh job.sh")
	w.asked("changed since").allow()
	call.succeeds("fixed")
}

func TestStopJobEndsTheReadingOfALongScript(t *testing.T) {
	w := server(t)
	w.write("package.json", `{"scripts": {"x": "true"}, "files": [`+strings.Repeat(`"file",`, 100_000)+`"last"]}`)
	w.write("long.sh", strings.Repeat("npm run x\n", 5000))
	a := w.agent()
	a.call("stop_job", a.run("sh long.sh", "wait_seconds", 0).job()).succeeds("cancelled")
}

func TestCommandsRunInBashWithNoStartUpFile(t *testing.T) {
	w := server(t)
	w.write("x", "GREETING=hello")
	w.write("startup", "touch loaded")
	a := w.with("BASH_ENV=" + w.path("startup")).agent()
	const command = `set -o pipefail; source x; false | true || echo "$GREETING"`
	has(t, a.granted(command), "hello")
	a.run(command).succeeds("hello")
	w.absent("loaded")
	_, err := a.session.ListTools(t.Context(), nil)
	must(t, err)
	has(t, a.wire.String(), "Run a command in bash")
}

func TestAProxyThatIsStoredAsASecretIsWarnedOf(t *testing.T) {
	w := server(t)
	w.set("ALL_PROXY", "http://127.0.0.1:9")
	w.write(".env", "K=keygrant://K\nALL_PROXY=keygrant://ALL_PROXY\n")
	p := w.start("exec", "--", "true")
	w.asked("! ALL_PROXY, set from the secret ALL_PROXY, can redirect").deny()
	p.exits(77)
}
