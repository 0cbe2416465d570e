//go:build unix

package integration

import (
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"keygrant/internal/sys/termios"

	"github.com/creack/pty"
)

func TestExecExitStatuses(t *testing.T) {
	w := server(t)
	w.write("plain", "echo no first line")
	w.allowed("exec", "K", "--", "./plain").exits(0, "no first line")
	w.write("orphan", "#!/no/such/interpreter")
	w.allowed("exec", "K", "--", "./orphan").exits(127)

	for script, status := range map[string]int{`trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done`: 7, `echo up; exec sleep 100`: 143} {
		p := w.allowed("exec", "K", "--", "sh", "-c", script)
		w.until("the command", func() bool { return p.stdout.String() == "up\n" })
		p.signal(syscall.SIGTERM)
		p.exits(status)
	}
}

func TestExecLeavesItsStreamsToTheCommand(t *testing.T) {
	need(t, "bash")
	w := server(t)
	input := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	w.write("in", string(input))
	w.terminalShell("-c", `$KG exec K -- cat < in > out`).approves().exits(0)
	equal(t, w.read("out") == string(input), true)
	w.terminalShell("-c", `$KG exec K -- cat in | { sleep 2; cat > slow; }`).approves().exits(0)
	equal(t, w.read("slow") == string(input), true)

	w.terminalShell("-c", `$KG exec K -- yes 2> err | head -1 > first; echo ${PIPESTATUS[0]} > status`).approves().exits(0)
	equal(t, w.read("first")+w.read("err")+w.read("status"), "y\n141\n")
}

func TestExecReturnsThoughABackgroundProcessHoldsTheOutput(t *testing.T) {
	w := server(t)
	w.allowed("exec", "K", "--", "sh", "-c", `sleep 100 & echo $! > pid; echo "$K"`).exits(0, "[K:REDACTED]")
	must(t, syscall.Kill(w.pidIn("pid"), syscall.SIGKILL))
}

func TestExecAtATerminal(t *testing.T) {
	w := server(t)
	c := w.terminal("exec", "K", "--", "sh", "-c",
		`test -t 0 -a -t 1 -a -t 2 && stty size; printf '\033[31m%s\033[0m Continue? ' "$K"; read answer; `+
			`while [ "$(stty size)" = "50 120" ]; do sleep 0.02; done; `+ // typed keys can overtake the signal of a resize
			`stty size; echo "got $answer"; stty raw`)
	c.approves().sees("50 120", "\x1b[31m[K:REDACTED]", "Continue? ")
	must(t, pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 99}))
	c.types("ye").sees("ye").enters("s").sees("30 99", "got yes").exits(0)
	after, err := termios.Get(int(c.tty.Fd()))
	must(t, err)
	equal(t, *after, c.settings)
}

func TestTheCommandSeesEachInterruptOnce(t *testing.T) {
	need(t, "bash")
	w := server(t)
	w.write("count", "#!/bin/bash\ntrap 'echo int >> seen' INT; echo $PPID > parent; until [ -e stop ]; do sleep 0.02 & wait; done")
	for _, redirect := range []string{"", "> /dev/null"} {
		w.shell("rm -f seen parent stop").exits(0)
		c := w.terminalShell("-c", "exec $KG exec K -- ./count "+redirect).approves()
		keygrant := w.pidIn("parent")
		for i, interrupt := range []func(){func() { c.types("\x03") }, func() { _ = syscall.Kill(keygrant, syscall.SIGINT) }} {
			interrupt()
			w.until("the interrupt", func() bool { return strings.Count(w.read("seen"), "int") > i })
			w.shell("sleep 0.3").exits(0) // long enough for a second to arrive
		}
		w.write("stop", "")
		c.wait()
		equal(t, w.read("seen"), "int\nint\n")
	}
}

func TestCtrlZSuspendsAndResumes(t *testing.T) {
	need(t, "bash")
	w := server(t)
	c := w.terminalShell("-i").sees("ready>").enters(`$KG exec K -- sh -c 'echo "up$((1+1))"; read x; echo "got $x $K"'`).approves()
	c.sees("up2").types("\x1a").sees("Stopped", "ready>").enters("fg").sees("read x").enters("it").sees("got it [K:REDACTED]", "ready>")
}
