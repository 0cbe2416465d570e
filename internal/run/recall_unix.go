//go:build unix

package run

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

// A family is a command's processes: those in its session, those that carry its
// mark, and their descendants. An attached command shares its group with the
// rest of the person's pipeline, so the group cannot be signalled.
type family struct {
	root int
	mark string
	// known has when each member started. One stays a member after its parent has gone.
	known map[int]int64
}

func (r Revocation) familyOf(root int) *family {
	return &family{root: root, mark: r.mark(), known: map[int]int64{}}
}

func (f *family) signal(sig unix.Signal) {
	for _, pid := range f.living() {
		_ = unix.Kill(pid, sig)
	}
}

// living returns the members, each before its children: a shell that saw its child
// end before it was signalled itself would go on to its next command.
func (f *family) living() (pids []int) {
	all := proc.Living()
	listed, children := map[int]bool{}, map[int][]proc.Process{}
	for _, p := range all {
		listed[p.PID] = true
	}
	var tops []proc.Process
	for _, p := range all {
		if listed[p.Parent] && p.Parent != p.PID {
			children[p.Parent] = append(children[p.Parent], p)
		} else {
			tops = append(tops, p)
		}
	}
	var walk func(siblings []proc.Process, descended bool)
	walk = func(siblings []proc.Process, descended bool) {
		for _, p := range siblings {
			member := descended || f.has(p)
			if member {
				f.known[p.PID] = p.Started
				pids = append(pids, p.PID)
			}
			walk(children[p.PID], member)
		}
	}
	walk(tops, false)
	return pids
}

func (f *family) has(p proc.Process) bool {
	if started, known := f.known[p.PID]; known {
		return started == p.Started
	}
	session, _ := unix.Getsid(p.PID)
	return p.PID == f.root || session == f.root || proc.Inherited(p.PID, f.mark)
}

// end asks the processes of the command at root to end, kills those that do not, and
// returns any that are left. A root that is a leader passes signals on, so it is not asked.
func (r Revocation) end(root int, isLeader bool) (survivors []int) {
	const pause = 20 * time.Millisecond
	f := r.familyOf(root)
	for _, pid := range f.living() {
		if pid != root || !isLeader {
			_ = unix.Kill(pid, unix.SIGTERM)
			_ = unix.Kill(pid, unix.SIGCONT) // a suspended process cannot act on it
		}
	}
	for asked := time.Now(); time.Since(asked) < grace && f.living() != nil; {
		time.Sleep(pause)
	}
	// Another user's process, as under sudo, cannot be killed.
	return subprocess.KillAll(f.living, pause)
}

// sessionPoll is less than a bundler or a test runner takes to start.
const sessionPoll = 100 * time.Millisecond

// watchSession kills each process of a session that mayRun refuses, until done is closed.
// It asks once for each program that a process becomes.
func watchSession(session int, mayRun func(args, env []string) bool, done <-chan struct{}) {
	checked := map[int][]string{}
	for mayRun != nil && !closesWithin(done, sessionPoll) {
		living := map[int][]string{}
		for _, pid := range proc.All() {
			if sid, _ := unix.Getsid(pid); sid != session || pid == session {
				continue
			}
			args, env := proc.StartedWith(pid)
			living[pid] = args
			isNew := len(args) > 0 && !slices.Equal(args, checked[pid])
			if isNew && !mayRun(args, env) {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		checked = living
	}
}
