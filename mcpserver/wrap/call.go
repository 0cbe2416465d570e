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
		Dir: s.Dir, Client: s.greeting.of(m).name, Secrets: s.Secrets,
	}
	if state := m.Params.Text("requestState"); state != "" || len(m.Params.Object("inputResponses")) > 0 {
		call.Resumes = &state
	}
	return call
}

// screen keeps a server from being started for a call that the policy denies.
func (p *proxy) screen(m *message, call broker.ToolCall) {
	err := p.Broker.CheckToolName(p.life, call)
	p.post(func(s *session) { s.proceed(m, err) })
}

// checkAgainstTools refuses spellings that a server could take for a tool or an
// argument other than the one that the policy sees.
func (s *session) checkAgainstTools(m *message, call broker.ToolCall) error {
	if _, listed := s.tools[call.Name]; !listed {
		for name := range s.tools {
			if fold(name) == fold(call.Name) {
				return fmt.Errorf("the tool is spelled %s", name)
			}
		}
	}
	return checkSpelling(m.Params.Object("arguments"), call.Definition.Arguments...)
}

func (s *session) decide(m *message) {
	call := s.toolCall(m)
	if err := s.checkAgainstTools(m, call); err != nil {
		s.Broker.Refuse(call, err)
		s.fail(m, err)
		return
	}
	m.busy, m.decided = true, make(chan struct{})
	go s.permit(m, call, s.greeting.of(m))
}

// permit is the only way that a tools/call reaches the server.
func (p *proxy) permit(m *message, call broker.ToolCall, client greeting) {
	ctx, cancel := context.WithCancel(p.life)
	defer cancel()
	decided := sync.OnceFunc(func() { close(m.decided) })
	defer decided()
	caller, quiet := p.caller(m, client)
	caller.Asking = func() {
		decided()
		p.post(func(s *session) { s.dequeue(m) }) // the messages behind it need not wait for a person
		go func() {
			defer cancel()
			select {
			case <-m.ctx.Done():
			case <-p.present.Done():
			case <-ctx.Done():
			}
		}()
	}
	err := p.Broker.Permit(ctx, call, caller, func() {
		quiet()
		p.post(func(s *session) { s.forward(m) })
	})
	if err != nil {
		quiet()
		p.post(func(s *session) { s.fail(m, err) })
	}
}
