//go:build unix

package run

import (
	"time"

	"golang.org/x/sys/unix"

	"keygrant/internal/sys/proc"
)

// A requester is the confined keygrant on whose streams this one runs a command. Its shell
// and its terminal know only that process, so job control is copied from it. Zero is none.
type requester int

const requesterPoll = 50 * time.Millisecond

func (r requester) isStopped() bool {
	stopped, _ := proc.JobState(int(r))
	return stopped
}

func (r requester) untilResumed() {
	for r.isStopped() {
		time.Sleep(requesterPoll)
	}
}

// suspend stops the requester's job, and returns when that is resumed.
func (r requester) suspend() {
	if group, err := unix.Getpgid(int(r)); err == nil && group > 1 {
		_ = unix.Kill(-group, unix.SIGTSTP)
	}
	time.Sleep(stopsWithin)
	r.untilResumed()
}

// copyStops keeps a command's processes stopped for as long as the requester is, until done is closed.
func (r requester) copyStops(command *family, done <-chan struct{}) {
	for r != 0 && !closesWithin(done, requesterPoll) {
		if r.isStopped() {
			command.signal(unix.SIGSTOP)
			r.untilResumed()
			command.signal(unix.SIGCONT)
		}
	}
}
