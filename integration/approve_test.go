//go:build unix

package integration

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestApproveFromAnotherTerminal(t *testing.T) {
	w := server(t)
	w.start("approve").exits(1, "no request is waiting")
	a := w.agent()
	first := a.run(`echo "$K"`)
	w.untilWaiting(1)
	second := a.run("touch ran")
	ids := w.untilWaiting(2)
	has(t, a.progress.String(), "keygrant approve")
	w.start("approve").exits(1, ids[0], ids[1], "keygrant approve ID")

	w.terminal("approve").sees("2  "+ids[1], "Number").enters("2").sees("│ ", "touch ran", "Passphrase to allow").enters("").exits(77)
	second.fails("denied")
	w.terminal("approve").sees(`echo "$K"`, "15 minutes").approves().exits(0)
	first.succeeds("[K:REDACTED]")
	has(t, w.start("audit").exits(0), "allowed      at block_and_wait  keygrant approve")

	// The server has that command's values for its grant, but not the key.
	a.run(`echo "$K"`).succeeds("[K:REDACTED]")
	lacks(t, w.start("status").exits(0), "unlocked")
	third := a.run("touch ran")
	c := w.terminal("approve", w.untilWaiting(1)[0][:4]).sees("Passphrase to allow")
	third.cancel()
	c.sees("no longer waiting").exits(1)
	w.absent("ran")

	exec := w.start("exec", "K", "--", "printenv", "K")
	w.untilWaiting(1)
	w.terminal("approve").approves().exits(0)
	exec.exits(0, "keygrant approve", "[K:REDACTED]")
}

func TestOnlyKeygrantMayAnswerOrBeUnlocked(t *testing.T) {
	w := server(t)
	call := w.agent().run("touch ran")
	id := w.untilWaiting(1)[0]
	sockets, _ := filepath.Glob(w.home + "/run/*.sock")
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", sockets[0])
	must(t, err)
	defer conn.Close()
	var reply struct{ Error string }
	must(t, json.NewEncoder(conn).Encode(object{"answer": object{"id": id, "allow": "eWVz"}}))
	must(t, json.NewDecoder(conn).Decode(&reply))
	has(t, reply.Error, "not this keygrant")
	call.cancel()
	w.untilWaiting(0)
	w.absent("ran")

	// This test's own process poses as a locked server.
	impostor, err := new(net.ListenConfig).Listen(t.Context(), "unix", w.home+"/run/impostor.sock")
	must(t, err)
	defer impostor.Close()
	var heard buffer
	go func() {
		for conn, err := impostor.Accept(); err == nil; conn, err = impostor.Accept() {
			for in := json.NewDecoder(io.TeeReader(conn, &heard)); in.Decode(new(any)) == nil; {
				_ = json.NewEncoder(conn).Encode(object{"process": object{"pid": os.Getpid(), "role": "mcp", "server": true}})
			}
		}
	}()
	c := w.terminal("unlock", strconv.Itoa(os.Getpid()))
	c.sees("not this keygrant").exits(1)
	lacks(t, strings.ToLower(heard.String()+c.screen.String()), "age-secret", "passphrase")
}

func TestTypingAtATerminalAnswersNothing(t *testing.T) {
	w := server(t)
	c := w.terminal("exec", "K", "--", "touch", "ran").sees("Passphrase to allow")
	for _, keys := range []string{"\r", "ls\r", "y\r", "git status\r", "\x1b"} {
		c.types(keys).sees("Passphrase to allow")
	}
	c.unanswered()
	c.enters(passphrase).exits(0)
}

// unanswered checks that p still waits.
func (p *process) unanswered() {
	p.w.t.Helper()
	if !p.running() {
		p.w.t.Fatalf("the request was answered, and ended with %d: %s", p.wait(), &p.stderr)
	}
}
