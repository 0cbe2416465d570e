package run

import (
	"fmt"
	"slices"
)

// requestVariable marks every process that a command starts, so that even a daemon can be found.
const requestVariable = "KEYGRANT_REQUEST"

// A Revocation ends a command, and every process that may have got its secrets, for `revoke --stop`. It is separate
// from the context, which also ends on a Ctrl-C that the command may survive. The zero Revocation never fires.
type Revocation struct {
	// RequestID identifies the request in which the command was approved.
	RequestID string
	// Done is closed when the command must end.
	Done <-chan struct{}
}

func (r Revocation) marker() string { return requestVariable + "=" + r.RequestID }

func (r Revocation) isRequested() bool {
	select {
	case <-r.Done:
		return true
	default:
		return false
	}
}

// environ returns the command's environment, with the marker by which a Revocation finds its processes.
func (c Command) environ() []string {
	if c.Revocation.RequestID == "" {
		return c.Env
	}
	return append(slices.Clip(c.Env), c.Revocation.marker())
}

// waitOrEnd waits for an attached command. If the revocation comes first, it calls end, which returns the survivors.
func (r Revocation) waitOrEnd(wait func() Exit, end func() []int) Exit {
	var exit Exit
	ended := background(func() { exit = wait() })
	select {
	case <-ended:
		return exit
	case <-r.Done:
	}
	survivors := end()
	<-ended
	return exit.revoked(survivors)
}

func (e Exit) revoked(survivors []int) Exit {
	const terminated = 128 + 15
	e.Stopped, e.Revoked = true, true
	if e.Status == 0 { // it exited cleanly, but a script must not think that it finished its work
		e.Status = terminated
	}
	for _, pid := range survivors {
		e.Notes = append(e.Notes, fmt.Sprintf("process %d, which the command started, could not be ended", pid))
	}
	return e
}
