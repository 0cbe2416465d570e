//go:build unix

package run

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/run/subprocess"
	"keygrant/internal/sys/proc"
)

// A processSet is a command's processes: those in its session, those with its marker in their environment, and their
// descendants. Signalling the process group would not do, as an attached command shares that with the rest of the
// person's pipeline.
type processSet struct {
	root   int
	marker string
	// known maps each member to its start time. A member stays one after its parent has exited.
	known map[int]int64
}

func (r Revocation) processesOf(root int) *processSet {
	return &processSet{root: root, marker: r.marker(), known: map[int]int64{}}
}

func (s *processSet) signal(sig unix.Signal) {
	for _, pid := range s.list() {
		_ = unix.Kill(pid, sig)
	}
}

// list returns the live members, parents first. If a child were signalled first, its shell would run the next command.
func (s *processSet) list() (pids []int) {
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
			member := descended || s.has(p)
			if member {
				s.known[p.PID] = p.Started
				pids = append(pids, p.PID)
			}
			walk(children[p.PID], member)
		}
	}
	walk(tops, false)
	return pids
}

func (s *processSet) has(p proc.Process) bool {
	if started, known := s.known[p.PID]; known {
		return started == p.Started
	}
	session, _ := unix.Getsid(p.PID)
	return p.PID == s.root || session == s.root || proc.Inherited(p.PID, s.marker)
}

// end sends SIGTERM to the command's processes, kills those left after gracePeriod, and returns any that survive. If
// root is the leader, it gets no SIGTERM, since it would forward that and the command would get two.
func (r Revocation) end(root int, isLeader bool) (survivors []int) {
	const pause = 20 * time.Millisecond
	s := r.processesOf(root)
	for _, pid := range s.list() {
		if pid != root || !isLeader {
			_ = unix.Kill(pid, unix.SIGTERM)
			_ = unix.Kill(pid, unix.SIGCONT) // a suspended process cannot act on it
		}
	}
	for asked := time.Now(); time.Since(asked) < gracePeriod && s.list() != nil; {
		time.Sleep(pause)
	}
	// Another user's process, as under sudo, cannot be killed.
	return subprocess.KillAll(s.list, pause)
}

// sessionPoll is shorter than the start-up time of a bundler or a test runner.
const sessionPoll = 100 * time.Millisecond

// watchSession kills each process of a session that mayRun refuses, until done is closed. It checks a process again
// whenever its arguments change, as they do on exec.
func watchSession(session int, mayRun func(args, env []string) bool, done <-chan struct{}) {
	checked := map[int][]string{}
	for mayRun != nil && !closesWithin(done, sessionPoll) {
		current := map[int][]string{}
		for _, pid := range proc.All() {
			if sid, _ := unix.Getsid(pid); sid != session || pid == session {
				continue
			}
			args, env := proc.StartedWith(pid)
			current[pid] = args
			isNew := len(args) > 0 && !slices.Equal(args, checked[pid])
			if isNew && !mayRun(args, env) {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		checked = current
	}
}
