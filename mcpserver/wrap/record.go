package wrap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"keygrant/internal/policy/inventory"
	"keygrant/mcpserver/jsonrpc"
)

const (
	maxReplies   = 200
	maxToolPages = 100
	// replyTimeout is how long the server has to answer one of the proxy's own requests.
	replyTimeout = 2 * time.Minute
)

func sameJSON(a, b []byte) bool {
	var compactA, compactB bytes.Buffer
	_, _ = json.Compact(&compactA, a), json.Compact(&compactB, b)
	return bytes.Equal(compactA.Bytes(), compactB.Bytes())
}

// recordReply saves the answer to a start-up request in the server's record.
func (s *session) recordReply(request, answer *message) {
	if !request.atStartup() {
		return
	}
	reply := inventory.Reply{Result: answer.Fields.Get("result")}
	if request.Method == "initialize" {
		s.handleInitializeResult(reply.Result)
	}
	if reply.Result == nil {
		// Record only errors that are likely to repeat, and not one from a remote server that is down.
		code := answer.ErrorCode()
		if code != jsonrpc.MethodNotFound && (request.Method != discoverMethod || code == jsonrpc.InternalError) {
			return
		}
		reply.Error = answer.Fields.Get("error")
	}
	key := request.recordKey()
	old, known := s.record.Replies[key]
	changed := !sameJSON(old.Result, reply.Result) || !sameJSON(old.Error, reply.Error)
	changed = changed && (known || len(s.record.Replies) < maxReplies)
	if changed {
		s.record.Replies[key] = reply
	}
	if request.Method == "tools/list" && reply.Result != nil {
		tools := map[string]inventory.Tool{}
		if addTools(tools, answer) == "" && request.Params.Get("cursor") == nil {
			s.setTools(tools)
		} else if changed {
			s.stale = true // it is one page of several
		}
		s.recordOtherLists(request)
	}
	if changed {
		_ = s.record.Save() // if this fails, the next session only prompts sooner
	}
}

// handleInitializeResult notes the server's capabilities. With no result, the server may support only protocol 2026-07-28.
// In that case it records server/discover, for the client's next connection.
func (s *session) handleInitializeResult(result json.RawMessage) {
	if result != nil {
		s.advertised = capabilitiesIn(result)
	} else if s.refusedDiscover != nil {
		s.askInBackground(discoverMethod, s.refusedDiscover)
		s.refusedDiscover = nil
	}
}

// recordOtherLists records the lists that this client may never ask for, so that other clients need not start the server.
func (s *session) recordOtherLists(request *message) {
	if s.askedForLists || len(s.Secrets) == 0 {
		return
	}
	s.askedForLists = true
	for method := range lists {
		_, recorded := s.record.Replies[recordKey(method, request.Version(), "")]
		if !recorded && s.capabilities(request).Get(kindOf(method)) != nil {
			s.askInBackground(method, request)
		}
	}
}

// askInBackground sends the server a request under the protocol version of m, only to record the answer.
func (s *session) askInBackground(method string, m *message) {
	if srv := s.server(); srv != nil {
		params := listParams(m, "")
		go func() { _, _ = s.askServer(srv.lifetime, srv, method, params) }() // if it fails, a client will ask
	}
}

// addTools adds the tools of one tools/list page to tools.
func addTools(tools map[string]inventory.Tool, answer *message) (nextCursor string) {
	result := answer.Fields.Object("result")
	var definitions []json.RawMessage
	_ = json.Unmarshal(result.Get("tools"), &definitions) // a malformed list has no tools
	for _, definition := range definitions {
		name, tool := inventory.ParseTool(definition)
		if other, twice := tools[name]; twice {
			tool = inventory.Tool{Hash: "listed twice", Destructive: tool.Destructive || other.Destructive}
		}
		tools[name] = tool
	}
	return result.Text("nextCursor")
}

// setTools stores the server's tools, and audits any change from the record.
func (s *session) setTools(tools map[string]inventory.Tool) {
	s.tools, s.stale = tools, false
	if changes := s.record.Changes(tools); len(changes) > 0 {
		s.Broker.NoteInventory(s.Name, changes)
		s.record.Tools = tools
		_ = s.record.Save()
	}
}

// refreshTools lists the running server's tools, so that m is decided on the current definition.
func (p *proxy) refreshTools(m *message, srv *server) {
	tools, listed, err := p.listTools(m, srv)
	p.post(func(s *session) {
		if err == nil && s.server() == srv {
			s.tools, s.stale = tools, false
			if listed {
				s.setTools(tools)
			}
		}
		s.finishStep(m, err)
	})
}

// listTools fetches every page of tools/list. listed is false if the server does not have that method.
func (p *proxy) listTools(m *message, srv *server) (tools map[string]inventory.Tool, listed bool, err error) {
	tools, cursor := map[string]inventory.Tool{}, ""
	for range maxToolPages {
		answer, err := p.askServer(m.ctx, srv, "tools/list", listParams(m, cursor))
		if err != nil {
			return nil, false, fmt.Errorf("the server did not list its tools: %w", err)
		}
		if failure := answer.Fields.Object("error"); failure != nil && answer.ErrorCode() != jsonrpc.MethodNotFound {
			return nil, false, fmt.Errorf("the server did not list its tools, so the call cannot be checked: %.200s",
				failure.Text("message"))
		}
		cursor = addTools(tools, answer)
		if cursor == "" {
			return tools, answer.Fields.Get("result") != nil, nil
		}
	}
	return nil, false, errors.New("the server's list of tools does not end")
}

// askServer sends the server one of the proxy's own requests, and records the answer.
func (p *proxy) askServer(ctx context.Context, srv *server, method string, params json.RawMessage) (*message, error) {
	if params == nil {
		params = json.RawMessage("{}")
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	answer, err := p.ask(ctx, srv.Send, method, params)
	if err == nil {
		asked, _ := parse(jsonrpc.Encode(map[string]any{"method": method, "params": params}), jsonrpc.Lenient)
		p.post(func(s *session) { s.recordReply(asked, answer) })
	}
	return answer, err
}
