// Package relay lets confined code start `keygrant mcp`, `wrap` and `exec` outside its confinement,
// and have text masked there.
//
// The inside connects to a Unix socket, and sends a token and its descriptors. The outside starts a keygrant on
// those, with its own environment and home, and hands it the connection. That keygrant reads a Request and then
// signals, and ends by sending a Reply. No value ever crosses the connection.
package relay

import "errors"

// Variable holds the relay's token and address.
const Variable = "KEYGRANT_RELAY"

// These roles are not commands. They mask text for confined code, which cannot read the fingerprints.
const (
	// MaskRole masks its input. See Mask.
	MaskRole = "mask"
	// HookRole answers an agent's hook. The Request's Command is the agent's name.
	HookRole = "hook"
)

// ErrNone means that no relay can be reached.
var ErrNone = errors.New("the keygrant that confined this program is no longer running")

// A Request holds the arguments of a keygrant command. It comes from confined code, so nothing in it can be trusted.
type Request struct {
	Dir                 string
	Command, Env, Names []string

	// These are for wrap.
	Server, URL string
	Ask         bool
	Headers     []string

	// These are for exec.
	All, NoRedact, Unconfined bool
	Environment               string
	Raw, EnvFiles             []string
	Piped                     map[string]string
}

// A Reply says how a request ended.
type Reply struct {
	Status int
	// RunInside is set if an exec needs nothing released. The inside then runs the command itself, with Env.
	RunInside bool
	Env       []string
}

// Outside holds the settings of a relayed keygrant that a request cannot change.
type Outside struct {
	Home, AgentDir string
	Env            []string
	// Kept are the directories of the files that the confined code was given, which a nested exec needs too.
	Kept []string
}

// A Session is the relayed keygrant's side of one request.
type Session struct {
	Request Request
	// Requester is the process that asked, and Kept is from Outside.
	Requester int
	Kept      []string
	// Reply is sent by End.
	Reply Reply

	send func(any) error
}

// End tells the requester the exit status. It does nothing for a nil Session.
func (s *Session) End(status int) {
	if s != nil {
		s.Reply.Status = status
		_ = s.send(s.Reply) // it may have gone
	}
}
