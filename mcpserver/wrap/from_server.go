package wrap

import (
	"encoding/json"
	"errors"
	"io"

	"keygrant/mcpserver/jsonrpc"
)

// readServer masks each message from the server, and passes it on to the client.
func (p *proxy) readServer(srv *server, from io.Reader) {
	for lines := jsonrpc.NewReader(from, maxMessage); ; {
		line, err := lines.Next()
		if tooLong, ok := errors.AsType[*jsonrpc.TooLongError](err); ok {
			line = jsonrpc.Failure(tooLong.ID, jsonrpc.InternalError, "keygrant: the server's answer was dropped: %v", err)
		} else if err != nil {
			return
		}
		// A server that was given no secret can still read a key, or be issued one.
		masked := maskMessage(srv.mask, line)
		if srv.mask.Err() != nil {
			continue // it is being stopped
		}
		p.noteMarkers(line, masked)
		line = masked
		parts := []json.RawMessage{line}
		var batch []json.RawMessage
		if line[0] == '[' && json.Unmarshal(line, &batch) == nil {
			parts = batch
		}
		relay := true
		for _, part := range parts {
			m, _ := parse(part, jsonrpc.Lenient) // the client decides what to do with a malformed message
			p.post(func(s *session) { relay = s.server() == srv && (!s.observe(m) || batch != nil) })
		}
		if relay {
			p.client.Send(line)
		}
	}
}

// observe updates the session from a message of the server's, and reports whether the message was only for the proxy.
func (s *session) observe(m *message) (ours bool) {
	if m.Method == "notifications/tools/list_changed" {
		s.stale = true
	}
	if m.Method == acknowledgedMethod {
		return s.acknowledgedAgain(m)
	}
	if m.Method != "" || m.ID == nil {
		return false
	}
	if request := s.inFlight[m.Key()]; request != nil {
		delete(s.inFlight, m.Key())
		s.recordReply(request, m)
		if request.Method == callMethod && m.Fields.Object("result").Text("resultType") == "input_required" {
			s.Broker.ExpectInput(s.toolCall(request), m.Fields.Object("result").Text("requestState"))
		}
		if request.Method == listenMethod {
			return s.staysOpen(request, m)
		}
	}
	return s.deliver(m)
}
