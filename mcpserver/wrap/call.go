package wrap

import (
	"context"
	"fmt"
	"sync"

	"keygrant/broker"
)

func (s *session) toolCall(m *message) broker.ToolCall {
	name := m.Params.Text("name")
	call := broker.ToolCall{
		Server: s.Name, Name: name, Definition: s.tools[name], Arguments: m.Params.Get("arguments"),
		Dir: s.Dir, Client: s.clientInfo.forRequest(m).name, Secrets: s.Secrets,
	}
	if state := m.Params.Text("requestState"); state != "" || len(m.Params.Object("inputResponses")) > 0 {
		call.Resumes = &state
	}
	return call
}

// precheck applies the policy's deny rules, so that a denied call does not start the server.
func (p *proxy) precheck(m *message, call broker.ToolCall) {
	err := p.Broker.CheckToolName(p.lifetime, call)
	p.post(func(s *session) { s.finishStep(m, err) })
}

// checkAgainstTools refuses a tool or argument name that differs only in case from a declared one.
// The server could read it as a different name than the policy does.
func (s *session) checkAgainstTools(m *message, call broker.ToolCall) error {
	if _, listed := s.tools[call.Name]; !listed {
		for name := range s.tools {
			if foldCase(name) == foldCase(call.Name) {
				return fmt.Errorf("the tool is spelled %s", name)
			}
		}
	}
	return checkKeyCase(m.Params.Object("arguments"), call.Definition.Arguments...)
}

// decide checks a call's names, and starts to ask the broker about it.
func (s *session) decide(m *message) {
	call := s.toolCall(m)
	if err := s.checkAgainstTools(m, call); err != nil {
		s.Broker.Refuse(call, err)
		s.fail(m, err)
		return
	}
	m.busy, m.decided = true, make(chan struct{})
	go s.permit(m, call, s.clientInfo.forRequest(m))
}

// permit asks the broker about a call, and forwards or fails it. No tools/call reaches the server in any other way.
func (p *proxy) permit(m *message, call broker.ToolCall, client clientInfo) {
	ctx, cancel := context.WithCancel(p.lifetime)
	defer cancel()
	decided := sync.OnceFunc(func() { close(m.decided) })
	defer decided()
	caller, stopProgress := p.caller(m, client)
	caller.Asking = func() {
		decided()
		p.post(func(s *session) { s.dequeue(m) }) // the messages behind it need not wait for a person
		go func() {
			defer cancel()
			select {
			case <-m.ctx.Done():
			case <-p.connected.Done():
			case <-ctx.Done():
			}
		}()
	}
	err := p.Broker.Permit(ctx, call, caller, func() {
		stopProgress()
		p.post(func(s *session) { s.forward(m) })
	})
	if err != nil {
		stopProgress()
		p.post(func(s *session) { s.fail(m, err) })
	}
}
