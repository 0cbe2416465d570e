package run

import (
	"fmt"
	"slices"
)

// requestVariable is inherited by all that a command starts, which finds even a daemon that has left its parent.
const requestVariable = "KEYGRANT_REQUEST"

// A Revocation ends a command along with every process that may have had its secrets from it.
// It is apart from the context, which also ends at a Ctrl-C that the command may outlive.
// The zero Recall never comes.
type Revocation struct {
	// Request is the ID of the request that the command was approved in.
	RequestID string
	// Now is closed when the command must end.
	Done <-chan struct{}
}

func (r Revocation) mark() string { return requestVariable + "=" + r.RequestID }

func (r Revocation) came() bool {
	select {
	case <-r.Done:
		return true
	default:
		return false
	}
}

// environ returns the command's environment, marked if it can be recalled.
func (c Command) environ() []string {
	if c.Revocation.RequestID == "" {
		return c.Env
	}
	return append(slices.Clip(c.Env), c.Revocation.mark())
}

// during waits for an attached command, and calls end if the recall comes first.
func (r Revocation) during(wait func() Exit, end func() []int) Exit {
	var exit Exit
	ended := background(func() { exit = wait() })
	select {
	case <-ended:
		return exit
	case <-r.Done:
	}
	survivors := end()
	<-ended
	return exit.recalled(survivors)
}

func (e Exit) recalled(survivors []int) Exit {
	const terminated = 128 + 15
	e.Stopped, e.Revoked = true, true
	if e.Status == 0 { // it ended cleanly, but a script must not take its work for done
		e.Status = terminated
	}
	for _, pid := range survivors {
		e.Notes = append(e.Notes, fmt.Sprintf("process %d, which the command started, could not be ended", pid))
	}
	return e
}
