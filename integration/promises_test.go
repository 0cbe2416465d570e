//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// These need no desktop. What only a dialog can show of the promises is in dialog_test.go.

// Promise 1: no value is released without a person's approval of that exact request.

func TestNothingIsReleasedUnlessItIsAudited(t *testing.T) {
	w := server(t)
	a := w.agent()
	a.granted("echo >> ran")
	p := w.attended("", "exec", "K", "--", "touch", "late")
	d := p.asks()
	must(t, os.Remove(w.home+"/audit.jsonl"))
	must(t, os.Mkdir(w.home+"/audit.jsonl", 0o700))
	d.allow()
	p.exits(125, "audit log")
	a.run("echo >> ran").fails("error", "audit log")
	w.absent("late")
	equal(t, w.read("ran"), "\n")
}

// Promise 2: what is shown is what runs.

func TestAProgramSwappedDuringThePromptDoesNotRun(t *testing.T) {
	w := server(t)
	w.write("bin/tool", "#!/bin/sh\necho fine")
	p := w.with("PATH="+w.path("bin")).start("exec", "K", "--", "tool")
	d := w.asked("tool is bin/tool")
	w.write("bin/tool", "#!/bin/sh\n: > swapped")
	d.allow()
	p.exits(125, "changed while the prompt was open")
	w.absent("swapped")
}

// Promise 3: a grant is narrow. Its 15 minutes are tested in the broker, on a simulated clock.

func TestAGrantIsNarrow(t *testing.T) {
	w := server(t)
	w.set("OTHER", "another-made-up-value")
	w.write("sub/.keep", "")
	a := w.with("PATH=" + w.path("bin") + ":/usr/bin:/bin").agent()
	a.granted("date")
	a.run("date").succeeds("exit status 0")

	a.asksAgain("date ")
	a.asksAgain("date", "cwd", w.path("sub"))
	a.asksAgain("date", "secrets", []string{"K", "OTHER"})
	a.asksAgain("date", "secrets", []string{"V=K"})
	w.agent().asksAgain("date")
	w.allowed("exec", "K", "--", "date").exits(0)
	p := w.start("exec", "K", "--", "date")
	w.asked("this run only").deny()
	p.exits(77)

	a.run("date", "reason", "a new reason").succeeds()
	w.write("bin/date", "#!/bin/sh\n")
	a.asksAgain("date")

	call := a.run("$(echo id)")
	w.asked("this run only").allow()
	call.succeeds()
	a.asksAgain("$(echo id)")
}

func TestTenRepeatsTakeOnePrompt(t *testing.T) {
	w := server(t)
	names := []string{"A", "B", "C", "D", "K"}
	for _, name := range names[:4] {
		w.set(name, "made-up-"+name+"-value")
	}
	before, a := w.story(), w.agent()
	a.granted("echo $A $D >&2; echo >> runs", "secrets", names)
	for range 9 {
		a.run("echo $A $D >&2; echo >> runs", "secrets", names).succeeds("[A:REDACTED] [D:REDACTED]")
	}
	equal(t, len(w.read("runs")), 10)
	story := strings.TrimPrefix(w.story(), before)
	equal(t, strings.Count(story, "request"), 11) // one is that of approve
	has(t, story, "exit"+strings.Repeat(" request grant exit", 9))
}

// Promise 4: Deny is final, and a cancelled request never runs.

func TestDenyIsFinal(t *testing.T) {
	w := server(t)
	a := w.agent()
	a.asksAgain("touch ran")
	a.asksAgain("touch ran")
	a.run("touch ran").fails("denied", "twice", "Do not retry")
	w.absent("ran")
}

var waysToAbandon = map[string]func(*agent, *pending){
	"cancel":  func(_ *agent, call *pending) { call.cancel() },
	"EOF":     func(a *agent, _ *pending) { _ = a.stdin.Close() },
	"SIGHUP":  func(a *agent, _ *pending) { a.signal(syscall.SIGHUP) },
	"SIGKILL": func(a *agent, _ *pending) { a.signal(syscall.SIGKILL) },
}

func TestAnAbandonedRequestNeverRuns(t *testing.T) {
	w := server(t)
	for name, abandon := range waysToAbandon {
		a := w.agent()
		call := a.run("touch ran")
		d := w.asked()
		abandon(a, call)
		w.untilWaiting(0)
		d.allow()

		a = w.agent()
		call = a.run("set -m; sh -c 'echo $$ > " + name + "; sleep 100' & wait")
		w.asked().allow()
		grandchild := w.pidIn(name)
		abandon(a, call)
		w.untilGone(grandchild)
	}
	p := w.start("exec", "K", "--", "touch", "ran")
	w.asked()
	p.signal(syscall.SIGINT)
	p.exits(130)
	w.untilWaiting(0)
	w.absent("ran")
	has(t, w.story(), "cancelled@block_and_wait")
}

// Promise 5: revocation is immediate.

func TestRevocationReachesEveryServer(t *testing.T) {
	w := server(t)
	w.set("OTHER", "another-made-up-value")
	other := []any{"secrets", []string{"OTHER"}}
	a, b := w.agent(), w.agent()
	a.granted("true")
	b.granted("true")
	b.granted("true", other...)
	w.start("status").exits(0, "keygrant mcp", "15 min left", "OTHER")

	w.start("revoke", "K").exits(0, "2 grants")
	a.asksAgain("true")
	b.asksAgain("true")
	b.run("true", other...).succeeds()

	b.signal(syscall.SIGSTOP)
	w.start("revoke", "--all").exits(0)
	b.signal(syscall.SIGCONT)
	b.asksAgain("true", other...)

	var status struct {
		Processes []struct{ Grants []any }
	}
	must(t, json.Unmarshal([]byte(w.start("status", "--json").exits(0)), &status))
	equal(t, fmt.Sprint(status), "{[{[]} {[]}]}")
	w.start("revoke", "OTHR").exits(1, "did you mean OTHER")
}

func TestReplacingOrRemovingRevokes(t *testing.T) {
	w := server(t)
	a := w.agent()
	a.granted("true")
	p := w.attended("a-new-made-up-value", "set", "K")
	p.asks("Replace the secret K").allow()
	p.exits(0, "replaced")
	a.granted("true")
	w.allowed("rm", "K").exits(0)
	a.run("true").fails("error", "no secret named K")
	w.set("K", value)
	a.asksAgain("true")
}

// Promise 6: a value goes to the approved command and nowhere else.

func TestAValueGoesOnlyToTheCommand(t *testing.T) {
	w := server(t)
	a := w.with("ANTHROPIC_API_KEY=the-agents-own").agent()
	out := a.granted(`echo "$K"; echo "$K" | base64 >&2; echo ${#K}; env; ` + parentsArguments + `; echo core=$(ulimit -c); printf %s "$K"`)
	has(t, out, "[K:REDACTED]\n", fmt.Sprintf("\n%d\n", len(value)), "core=0\n")
	lacks(t, a.wire.String()+a.stderr.String(), value, "the-agents-own", "c2tfbWFkZV91cF80Zjlj")

	p := w.start("exec", "K", "--no-redact", "--", "printenv", "K")
	w.asked("Masking is off").allow()
	equal(t, p.exits(0), value+"\n")

	lacks(t, w.start("list", "--json").exits(0, `"K"`), value)
	w.start("get", "K").exits(1)
	p = w.start("set", "NEW", value)
	p.exits(1, "never a value as an argument")
	lacks(t, p.stderr.String(), value)
	w.nowhereOnDisk(value)
}

// Promise 7: an agent cannot answer for the person.

func TestYesAtATerminalDoesNotApprove(t *testing.T) {
	w := server(t)
	c := w.terminal("exec", "K", "--", "touch", "ran")
	for range 3 {
		c.sees("Passphrase to allow").enters("y").sees("Wrong passphrase")
	}
	c.exits(77)
	w.terminal("exec", "K", "--", "touch", "ran").sees("Passphrase to allow").enters("").exits(77)
	w.absent("ran")
}

func TestDestructiveCommandsTakeAnApproval(t *testing.T) {
	w := server(t)
	for _, args := range [][]string{{"set", "K"}, {"rm", "K"}, {"passphrase", "set"}} {
		p := w.attended("a-new-made-up-value", args...)
		p.asks().deny()
		p.exits(77)
	}
	equal(t, w.valueOf("K"), value)
}

func TestAnEditedStoreCannotPassOneSecretOffAsAnother(t *testing.T) {
	w := server(t)
	w.write(w.home+"/store.json", strings.Replace(w.read(w.home+"/store.json"), `"K"`, `"HARMLESS"`, 1))
	w.start("exec", "HARMLESS", "--", "touch", "ran").exits(125, "store.json was edited", "keygrant trust")
	p := w.attended(value, "set", "NEW")
	p.asks("store.json was edited").deny()
	p.exits(77)

	// Even once the edit is accepted, the value knows its own name.
	w.allowed("trust").exits(0)
	w.allowed("exec", "HARMLESS", "--", "touch", "ran").exits(125, "another name")
	w.absent("ran")
}

// Promise 8: nothing stored is lost. Crashes are in stress_kill_test.go.

func TestALostOrDamagedStoreIsAnError(t *testing.T) {
	w := server(t)
	good := w.read(w.home + "/store.json")
	w.write(w.home+"/store.json", good[:len(good)/2])
	w.pipe(value, "set", "NEW").exits(1, "damaged")
	must(t, os.Remove(w.home+"/store.json"))
	w.pipe(value, "set", "NEW").exits(1, "missing")
	w.start("list").exits(1, "missing")
	w.write(w.home+"/store.json", good)
	equal(t, w.valueOf("K"), value)
}
