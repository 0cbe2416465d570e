// Package elicit asks an MCP client to offer the approval page to the user.
// The link is sent in a protocol message, never in text that the model reads.
package elicit

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"keygrant/internal/approval"
)

// Key identifies keygrant's input request in a Result, and the answer to it in the repeated call.
const Key = "keygrant"

const message = "keygrant needs your approval. Open this page to read the request and answer it."

// A Link is one offer to open the approval page.
type Link struct {
	// Context ends when the page is no longer needed.
	Context context.Context
	params  mcp.ElicitationParams
	action  chan string
}

// Opener returns a function for broker.Caller.OpenURL. It passes each link to send, which must use Result or Ask.
func Opener(send func(*Link)) func(ctx context.Context, url string) error {
	return func(ctx context.Context, url string) error {
		params := mcp.ElicitationParams{Mode: mcp.ElicitationModeURL, Message: message, URL: url, ElicitationID: "keygrant-" + rand.Text()}
		link := &Link{Context: ctx, params: params, action: make(chan string, 1)}
		send(link)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case action := <-link.action:
			switch action {
			case "accept": // the link was opened, which approves nothing
				return nil
			case "decline":
				return fmt.Errorf("%w: the user declined to open the page", approval.ErrDenied)
			}
			return approval.Unavailable("the client did not open the page")
		}
	}
}

// Answer records the client's action. Only the first call has an effect.
func (l *Link) Answer(action string) {
	select {
	case l.action <- action:
	default:
	}
}

// Result returns a tool result that offers the link, for protocol 2026-07-28.
// The client then repeats its call with state and an answer.
func (l *Link) Result(state string) *mcp.CallToolResult {
	return server.NewInputRequestBuilder(state).Elicit(Key, l.params).ToolResult()
}

// Ask offers the link in a request to the client, for earlier protocols.
// It notifies the client when the page is no longer needed.
func (l *Link) Ask(request func(mcp.ElicitationParams) (action string), notify func(method string, params map[string]any)) {
	context.AfterFunc(l.Context, func() {
		notify("notifications/elicitation/complete", map[string]any{"elicitationId": l.params.ElicitationID})
	})
	action := request(l.params)
	if l.Context.Err() == nil {
		l.Answer(action)
	}
}
