package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// A call is one tools/call request, with the name and capabilities that its client reports.
type call struct {
	request mcp.CallToolRequest
	client  string
	// modern is set for protocol 2026-07-28 and later.
	modern     bool
	opensLinks bool
	began      time.Time
	steps      int
}

// handler decodes a tool's arguments strictly, because mcp-go would drop or zero bad ones.
func handler[Arguments any](tool func(context.Context, *call, Arguments) (*mcp.CallToolResult, error)) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var args Arguments
		if err := decode(request.Params.Arguments, &args); err != nil {
			return nil, err
		}
		return tool(ctx, newCall(ctx, request), args)
	}
}

func decode(arguments, into any) error {
	data, _ := json.Marshal(arguments) // they were decoded from JSON
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		kinds := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Slice: "an array of strings", reflect.Float64: "a number", reflect.Bool: "true or false",
		}
		return fmt.Errorf("the argument %s has a JSON %s where %s belongs", wrong.Field, wrong.Value, kinds[wrong.Type.Kind()])
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("this tool has no argument %.100s", name)
	}
	return errors.New("the arguments must be a JSON object")
}

func newCall(ctx context.Context, request mcp.CallToolRequest) *call {
	c := &call{request: request, began: time.Now()}
	var capabilities *mcp.ClientCapabilities
	if info := server.RequestProtocolInfoFromContext(ctx); info != nil && info.Modern {
		c.modern, capabilities = true, info.ClientCapabilities
		if info.ClientInfo != nil {
			c.client = info.ClientInfo.Name
		}
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		c.client, capabilities = session.GetClientInfo().Name, new(session.GetClientCapabilities())
	}
	c.opensLinks = capabilities != nil && capabilities.Elicitation != nil && capabilities.Elicitation.URL != nil
	return c
}

// waitTime returns how long the call may wait. The default suits the client: most give up after 60 s.
func (c *call) waitTime(asked *float64) (time.Duration, error) {
	fallback := 50 * time.Second
	switch {
	case c.client == "claude-code": // it moves a call to the background at 120 s
		fallback = 110 * time.Second
	case c.client == "codex-mcp-client" && c.modern, c.client == "gemini-cli-mcp-client": // they wait 300 s and 600 s
		fallback = 240 * time.Second
	}
	return seconds("wait_seconds", asked, fallback, 0, maxWait)
}

// seconds converts an optional argument to a duration, and checks its range.
func seconds(name string, asked *float64, fallback, least, most time.Duration) (time.Duration, error) {
	if asked == nil {
		return fallback, nil
	}
	if *asked < least.Seconds() || *asked > most.Seconds() {
		return 0, fmt.Errorf("%s must be from %v to %v", name, least.Seconds(), most.Seconds())
	}
	return time.Duration(*asked * float64(time.Second)), nil
}

// progress sends a progress notification, if the client asked for them.
func (c *call) progress(ctx context.Context, text string) {
	if meta := c.request.Params.Meta; meta != nil && meta.ProgressToken != nil {
		c.steps++
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress",
			map[string]any{"progressToken": meta.ProgressToken, "progress": c.steps, "message": text})
	}
}
