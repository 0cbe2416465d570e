package wrap

import (
	"time"

	"keygrant/internal/policy/inventory"
	"keygrant/internal/run"
	"keygrant/mcpserver/jsonrpc"
)

// A session is the state of the conversation. Only one event at a time has it,
// and none of its methods waits for the server, an engine or a person, so that
// pings and cancellations are always read.
type session struct {
	*proxy
	greeting greeting
	end      *ending

	// launch is the server, from when it is asked for until it ends. It is nil if there is none.
	launch *launch
	// refusal is why the last launch came to nothing.
	refusal   error
	refusedAt time.Time

	// setUp holds what the client has said that a server must hear as it starts.
	setUp []*message
	// listed holds the lists that the client got from the record, and what it was told.
	listed map[string]listing
	// advertised is the capabilities in the answer to initialize.
	advertised jsonrpc.Object
	// undiscovered is a server/discover that was turned down while the server waited for its approval.
	undiscovered *message
	// surveyed is set once the server has been asked for the lists that the record lacks.
	surveyed bool
	record   *inventory.Inventory
	// tools is what the running server last listed. While stale is set, it must be asked again.
	tools map[string]inventory.Tool
	stale bool
	// markers are those that the client has been shown in place of a secret.
	markers map[string]bool

	// queue holds messages in order, until the first has what it needs.
	queue []*message
	// held and inFlight hold requests by ID, before and after they go to the server.
	held, inFlight map[string]*message
	heldBytes      int
	// paused holds the calls whose client is showing a link, by request state.
	paused map[string]*message
}

type ending struct {
	exit run.Exit
	err  error
}

func newSession(p *proxy) *session {
	return &session{
		proxy: p, stale: true, markers: map[string]bool{}, record: inventory.Open(p.Broker.Home, p.Name, p.Identity),
		listed: map[string]listing{}, held: map[string]*message{}, inFlight: map[string]*message{}, paused: map[string]*message{},
	}
}

// wake has the session look again at what is waiting.
func (p *proxy) wake() { p.post(func(*session) {}) }

// windDown lets the server finish what it was sent, now that the client has gone.
func (s *session) windDown() {
	switch {
	case s.end != nil:
	case s.server() == nil && len(s.Secrets) > 0:
		s.end = &ending{}
		s.stop()
	case s.server() != nil && len(s.queue) == 0:
		s.server().closeInput()
	}
}
