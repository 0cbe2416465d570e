//go:build unix

package run

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/proc"
)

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
