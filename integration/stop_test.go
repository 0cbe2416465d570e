//go:build linux

package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// family starts a child, an orphan in a session of its own, and one that ignores SIGTERM and has no environment.
const family = `trap 'echo asked > $0.term; exit 0' TERM
sleep 600 & echo $! > $0.child
(setsid sleep 600 > /dev/null 2>&1 & echo $! > $0.daemon)
env -i sh -c 'trap "" TERM; echo $$ > $0.stubborn; exec sleep 600' $0 &
wait`

func TestRevokeStopEndsCommandsAndAllThatTheyStarted(t *testing.T) {
	w := server(t)
	w.set("OTHER", "made-up-other-value")
	w.write("server", family)
	w.write("exec", family)
	w.write("asleep", `echo $$ > asleep.pid; exec sleep 600`)
	a := w.agent()
	job := a.run("sh server", "wait_seconds", 0, "unconfined", true).job() // a confined command has its own process IDs
	w.asked().allow()
	person := w.start("exec", "K", "--", "sh", "exec")
	w.asked().allow()
	asleep := w.start("exec", "OTHER", "--", "sh", "asleep")
	w.asked().allow()
	var pids []int
	for _, name := range []string{"server.child", "server.daemon", "server.stubborn", "exec.child", "exec.daemon", "exec.stubborn"} {
		pids = append(pids, w.pidIn(name))
	}
	other := w.pidIn("asleep.pid")
	w.start("status").exits(0, "Running with secrets", "sh server", "sh exec", "Real values: K", "Real values: OTHER")

	w.start("revoke", "K").exits(0, "2 commands still run with what was revoked", "sh server", "sh exec", "keygrant revoke --stop K\n")
	w.start("status").exits(0, "Real values, revoked: K")
	w.start("revoke", "--stop", "K").exits(0, "stopped 2 commands")
	for _, pid := range pids {
		if stat := w.read(fmt.Sprintf("/proc/%d/stat", pid)); stat != "" && !strings.Contains(stat, ") Z ") {
			t.Errorf("revoke returned before the end of %s", stat)
		}
	}
	equal(t, w.read("server.term")+w.read("exec.term"), "asked\nasked\n")
	const told = "the user stopped the command with `keygrant revoke --stop`"
	person.exits(143, told)
	a.call("wait_for_job", job).fails("stopped", told)
	log := w.start("audit").exits(0, "--stop ended 2 commands")
	equal(t, strings.Count(log, "stopped by revoke"), 2)

	// The command of another secret runs on, until its suspended exec wakes to a stop.
	must(t, syscall.Kill(other, 0))
	asleep.signal(syscall.SIGSTOP)
	w.start("revoke", "--stop", "OTHER").exits(1, "suspended", "when that process resumes")
	asleep.signal(syscall.SIGCONT)
	asleep.exits(143, told)
	w.untilGone(other)
}
