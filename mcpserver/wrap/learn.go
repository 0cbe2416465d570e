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
	// replyPatience is how long the server has to answer a request of the proxy's own.
	replyPatience = 2 * time.Minute
)

func sameJSON(a, b []byte) bool {
	var compactA, compactB bytes.Buffer
	_, _ = json.Compact(&compactA, a), json.Compact(&compactB, b)
	return bytes.Equal(compactA.Bytes(), compactB.Bytes())
}

// learn records the answer to a start-up request.
func (s *session) learn(request, answer *message) {
	if !request.atStartup() {
		return
	}
	reply := inventory.Reply{Result: answer.Fields.Get("result")}
	if request.Method == "initialize" {
		s.greeted(reply.Result)
	}
	if reply.Result == nil {
		// An error that is likely to be the same next time is worth keeping, unlike that of a remote server that is down.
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
		s.survey(request)
	}
	if changed {
		_ = s.record.Save() // without it, the next session only asks sooner
	}
}

// greeted takes the result of initialize. A server that gives none may speak only the
// later era, which the client's next connection then finds in the record.
func (s *session) greeted(result json.RawMessage) {
	if result != nil {
		s.advertised = capabilitiesIn(result)
	} else if s.undiscovered != nil {
		s.askAside(discoverMethod, s.undiscovered)
		s.undiscovered = nil
	}
}

// survey records the lists that this client may never ask for, so that another
// client need not wait for the server to start.
func (s *session) survey(request *message) {
	if s.surveyed || len(s.Secrets) == 0 {
		return
	}
	s.surveyed = true
	for method := range lists {
		_, recorded := s.record.Replies[recordKey(method, request.Version(), "")]
		if !recorded && s.capabilities(request).Get(kindOf(method)) != nil {
			s.askAside(method, request)
		}
	}
}

// askAside asks the server something in the era of m, only for the record.
func (s *session) askAside(method string, m *message) {
	if srv := s.server(); srv != nil {
		params := ownParams(m, "")
		go func() { _, _ = s.askServer(srv.life, srv, method, params) }() // if it fails, a client will ask
	}
}

func addTools(tools map[string]inventory.Tool, answer *message) (nextCursor string) {
	result := answer.Fields.Object("result")
	var definitions []json.RawMessage
	_ = json.Unmarshal(result.Get("tools"), &definitions) // a malformed list has no tools
	for _, definition := range definitions {
		name, tool := inventory.Define(definition)
		if other, twice := tools[name]; twice {
			tool = inventory.Tool{Hash: "listed twice", Destructive: tool.Destructive || other.Destructive}
		}
		tools[name] = tool
	}
	return result.Text("nextCursor")
}

// setTools audits what has changed since the server last listed its tools.
func (s *session) setTools(tools map[string]inventory.Tool) {
	s.tools, s.stale = tools, false
	if changes := s.record.Changes(tools); len(changes) > 0 {
		s.Broker.NoteInventory(s.Name, changes)
		s.record.Tools = tools
		_ = s.record.Save()
	}
}

// learnTools makes sure that a call is decided on what the running server says of its tool.
func (p *proxy) learnTools(m *message, srv *server) {
	tools, listed, err := p.listTools(m, srv)
	p.post(func(s *session) {
		if err == nil && s.server() == srv {
			s.tools, s.stale = tools, false
			if listed {
				s.setTools(tools)
			}
		}
		s.proceed(m, err)
	})
}

// listTools returns listed as false for a server that has no list of tools.
func (p *proxy) listTools(m *message, srv *server) (tools map[string]inventory.Tool, listed bool, err error) {
	tools, cursor := map[string]inventory.Tool{}, ""
	for range maxToolPages {
		answer, err := p.askServer(m.ctx, srv, "tools/list", ownParams(m, cursor))
		if err != nil {
			return nil, false, fmt.Errorf("the server did not list its tools: %w", err)
		}
		if failure := answer.Fields.Object("error"); failure != nil && answer.ErrorCode() != jsonrpc.MethodNotFound {
			return nil, false, fmt.Errorf("the server did not list its tools, so the call cannot be judged: %.200s",
				failure.Text("message"))
		}
		cursor = addTools(tools, answer)
		if cursor == "" {
			return tools, answer.Fields.Get("result") != nil, nil
		}
	}
	return nil, false, errors.New("the server's list of tools does not end")
}

// askServer makes a request of the proxy's own, and has the session learn from the answer.
func (p *proxy) askServer(ctx context.Context, srv *server, method string, params json.RawMessage) (*message, error) {
	if params == nil {
		params = json.RawMessage("{}")
	}
	ctx, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
	answer, err := p.ask(ctx, srv.Send, method, params)
	if err == nil {
		asked, _ := parse(jsonrpc.Encode(map[string]any{"method": method, "params": params}), jsonrpc.Lenient)
		p.post(func(s *session) { s.learn(asked, answer) })
	}
	return answer, err
}
