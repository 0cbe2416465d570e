package wrap

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/mcpserver/elicit"
	"keygrant/mcpserver/jsonrpc"
)

// resumeTimeout is how long a call stays paused after its link is no longer needed.
const resumeTimeout = 2 * time.Minute

// A pause is the state of a call that was answered with a link. The call has no ID until the client repeats it.
type pause struct {
	state string
	link  *elicit.Link
	// onResume forwards or answers the call, if it was decided during the pause.
	onResume func()
}

// offerLink sends the approval page's link to the client, on behalf of m.
func (p *proxy) offerLink(m *message, link *elicit.Link) {
	if m.Version() != "" {
		p.post(func(s *session) { s.pause(m, link) })
		return
	}
	link.Ask(func(params mcp.ElicitationParams) string {
		answer, err := p.ask(link.Context, p.client.Send, "elicitation/create", params)
		if err != nil {
			return ""
		}
		return answer.Fields.Object("result").Text("action")
	}, p.client.Notify)
}

func (s *session) pause(m *message, link *elicit.Link) {
	if m.pause != nil || s.held[m.Key()] != m {
		link.Answer("")
		return
	}
	paused := &pause{state: "keygrant-" + rand.Text(), link: link}
	s.client.Send(jsonrpc.Result(m.ID, link.Result(paused.state)))
	delete(s.held, m.Key())
	m.pause = paused
	s.paused[paused.state] = m
	abandon := func(s *session) {
		if m.pause == paused {
			s.release(m)
		}
	}
	context.AfterFunc(link.Context, func() { time.AfterFunc(resumeTimeout, func() { s.post(abandon) }) })
}

// resume gives a paused call the ID of its repeat, and reports whether there was such a call.
// It ignores the repeat's tool and arguments, so what runs is what was shown.
func (s *session) resume(repeat *message) bool {
	m := s.paused[repeat.Params.Text("requestState")]
	if m == nil || repeat.Method != callMethod {
		return false
	}
	paused := m.pause
	delete(s.paused, paused.state)
	m.ID, m.pause = repeat.ID, nil
	s.held[m.Key()] = m
	paused.link.Answer(repeat.Params.Object("inputResponses").Object(elicit.Key).Text("action"))
	if paused.onResume != nil {
		paused.onResume()
	}
	return true
}
