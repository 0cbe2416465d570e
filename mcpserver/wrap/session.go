package wrap

import (
	"time"

	"keygrant/internal/policy/inventory"
	"keygrant/internal/run"
	"keygrant/mcpserver/jsonrpc"
)

// A session is the mutable state of the connection. Only one event at a time can use it.
// Its methods never wait for the server, an engine or a person, so pings and cancellations are always read.
type session struct {
	*proxy
	clientInfo clientInfo
	end        *serverExit

	// launch is the current attempt to run the server, or nil.
	launch *launch
	// refusal is why the last launch failed.
	refusal   error
	refusedAt time.Time

	// setUp holds the client's messages that must be replayed to a server when it starts.
	setUp []*message
	// listed holds the lists that the client was sent before the server started, by method.
	listed map[string]sentList
	// advertised holds the capabilities in the answer to initialize.
	advertised jsonrpc.Object
	// refusedDiscover is a server/discover that was refused while the server waited for its approval.
	refusedDiscover *message
	// askedForLists is set once the server has been asked for the lists that the record lacks.
	askedForLists bool
	record        *inventory.Inventory
	// tools is what the running server last listed. If stale is set, they must be listed again.
	tools map[string]inventory.Tool
	stale bool
	// markers holds the markers that the client has been shown in place of a secret.
	markers map[string]bool

	// queue holds messages in order, until the first one can be handled.
	queue []*message
	// held and inFlight hold requests by ID, before and after they go to the server.
	held, inFlight map[string]*message
	heldBytes      int
	// paused holds the calls whose client is showing a link, by request state.
	paused map[string]*message
}

type serverExit struct {
	exit run.Exit
	err  error
}

func newSession(p *proxy) *session {
	return &session{
		proxy: p, stale: true, markers: map[string]bool{}, record: inventory.Open(p.Broker.Home, p.Name, p.Identity),
		listed: map[string]sentList{}, held: map[string]*message{}, inFlight: map[string]*message{}, paused: map[string]*message{},
	}
}

// wake makes the session check its queue again.
func (p *proxy) wake() { p.post(func(*session) {}) }

// shutDown runs after the client has gone. It lets the server finish the requests that it has.
func (s *session) shutDown() {
	switch {
	case s.end != nil:
	case s.server() == nil && len(s.Secrets) > 0:
		s.end = &serverExit{}
		s.stop()
	case s.server() != nil && len(s.queue) == 0:
		s.server().closeInput()
	}
}
