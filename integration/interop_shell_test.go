//go:build linux && interop

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"keygrant/internal/agentshell"
)

func TestInteropAShellRunsAPersonsTools(t *testing.T) {
	const husky = "/opt/keygrant-tools/bin/husky"
	need(t, husky, "pre-commit", "vim", "curl")
	w := shellProject(t)
	db := w.database()
	w.set("DATABASE_URL", db.url, "--project", "--host", "127.0.0.1")
	c := w.with("GIT_EDITOR=vim -u NONE", "EMAIL=a@example.com", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a").openShell().sees("]> ")
	c.enters(`psql "$DATABASE_URL"`).sees("shop=>").enters("select 6 * 7 as answer;").sees("42").enters(`\q`).sees("]> ")
	c.enters(`echo "$DATABASE_URL" > url`).sees("]> ")
	lacks(t, w.read("url"), databasePassword)

	w.write(".pre-commit-config.yaml", `repos: [{repo: local, hooks: [{id: app, name: app, entry: node app.js, language: system, verbose: true}]}]`)
	c.enters("pre-commit install && git add -A && git commit").sees("got dev.", "Please enter the commit message")
	c.types("iFrom the editor\x1b").enters(":wq").sees("root-commit", "From the editor")
	w.write(".husky/pre-commit", "npm run wrapped\n")
	c.enters(husky+" && git commit --allow-empty -m second").sees("without a prompt", "got dev.", "] second", "]> ")

	address := w.freeAddress()
	_, port, _ := net.SplitHostPort(address)
	w.write("index.html", "<p>the shop</p>")
	c.enters("vite --host 127.0.0.1 --port "+port).sees("ready in", "h + enter")
	w.spawn(w.command("curl", "-s", address)).exits(0, "the shop")
	c.types("\x03").sees("]> ")

	must(t, pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 90}))
	c.signal(syscall.SIGWINCH)
	c.enters("sleep 0.2; stty size").sees("30 90")

	shell := agentshell.Command(binary, w.level(), w.home, "/bin/sh")
	c.enters(strings.Join(shell, " ") + ` -c 'echo "agent: <$DB_PASSWORD$DATABASE_URL$KEYGRANT_SHELL>"'`).sees("agent: <>")
	c.enters("exit").exits(0)
}

func TestInteropAShellNeverReachesThePhone(t *testing.T) {
	w := desk(t)
	p := w.pair(w.ntfy())
	w.write(configFile, "approval: {channelOrder: [phone]}")
	before := len(p.server.messages(p.push))
	w.away().terminal("exec", "K").sees("no answer").exits(77)
	w.away().start("exec", "K", "--", "env", "bash", "-i").exits(77, "no answer")
	equal(t, len(p.server.messages(p.push)), before)
}

// documented returns the first match of a pattern in the page that gives the debuggers' recipes.
func documented(t *testing.T, pattern string) string {
	page, err := os.ReadFile("../docs/exec.md")
	must(t, err)
	return regexp.MustCompile(pattern).FindStringSubmatch(string(page))[1]
}

func TestInteropTheLaunchRecipeWorksUnderNodesDebugger(t *testing.T) {
	w := shellProject(t)
	address := w.freeAddress()
	_, port, _ := net.SplitHostPort(address)
	var args []string
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(documented(t, `"runtimeArgs": (\[.*\])`), "9229", port)), &args))
	c := w.terminal(append(args, w.path("app.js"))...).approves().sees("Debugger listening")
	debugger := w.atTerminal(w.with("NO_COLOR=1").command("node", "inspect", address)).sees("app.js:1", "debug>")
	debugger.enters("exec process.env.SESSION_SECRET.slice(0, 4)").sees("'comm'").enters("cont")
	c.sees("got ")
	debugger.kill()
	c.exits(0)
}

func TestInteropTheLaunchRecipeWorksUnderDebugpy(t *testing.T) {
	w := shellProject(t)
	if w.spawn(w.command("/usr/bin/python3", "-c", "import debugpy")).wait() != 0 {
		missing(t, "debugpy")
	}
	w.write("app.py", "import os\nkey = os.environ['SESSION_SECRET']\nprint('got', key[:3])\n")
	address := w.freeAddress()
	_, port, _ := net.SplitHostPort(address)
	line := strings.NewReplacer("5678", port, "python ", "/usr/bin/python3 ").Replace(documented(t, `keygrant (exec -- python -m debugpy .*)`))
	c := w.terminal(strings.Fields(line)...).approves()
	var conn net.Conn
	w.until("debugpy to listen", func() bool {
		conn, _ = net.Dial("tcp", address) //nolint:noctx // it is on loopback
		return conn != nil
	})
	defer conn.Close()
	var replies buffer
	go func() { _, _ = io.Copy(&replies, conn) }()
	sequence := 0
	ask := func(command, arguments, expected string) {
		sequence++
		body := fmt.Sprintf(`{"seq": %d, "type": "request", "command": %q, "arguments": %s}`, sequence, command, arguments)
		fmt.Fprintf(conn, "Content-Length: %d\r\n\r\n%s", len(body), body)
		w.until(expected, func() bool { return strings.Contains(replies.String(), expected) })
	}
	ask("initialize", `{"adapterID": "debugpy", "linesStartAt1": true, "pathFormat": "path"}`, `"initialize"`)
	ask("attach", `{"connect": {"host": "localhost", "port": `+port+`}}`, `"initialized"`)
	ask("setBreakpoints", fmt.Sprintf(`{"source": {"path": %q}, "breakpoints": [{"line": 3}]}`, w.path("app.py")), `"verified": true`)
	ask("configurationDone", `{}`, `"reason": "breakpoint"`)
	ask("stackTrace", `{"threadId": 1}`, `"name": "<module>"`)
	ask("disconnect", `{}`, `"disconnect"`)
	c.sees("got com").exits(0)
}
