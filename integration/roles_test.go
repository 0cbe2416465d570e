//go:build unix

package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// roleVariable has the test binary play a program that keygrant runs.
const roleVariable = "KEYGRANT_TEST_ROLE"

func playRole(role string) {
	roles := map[string]func(){"raw": rawServer, "sdk": sdkServer}
	maps.Copy(roles, systemRoles)
	roles[role]()
}

// role returns the command that plays a role.
func role(name string) []string {
	self, _ := os.Executable()
	return []string{"env", roleVariable + "=" + name, self}
}

// rawServer logs each line that it gets to the file heard. It lists the tools in
// tools.json, says whatever a request's "say" holds, and answers with the request.
func rawServer() {
	heard, _ := os.OpenFile("heard", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 100<<20)
	for lines.Scan() {
		_, _ = fmt.Fprintln(heard, lines.Text())
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name, Say string }
		}
		_ = json.Unmarshal(lines.Bytes(), &m)
		result := `{"heard":` + lines.Text() + `}`
		if m.Params.Say != "" {
			fmt.Println(strings.ReplaceAll(m.Params.Say, "$K", os.Getenv("K")))
		}
		switch tools, _ := os.ReadFile("tools.json"); {
		case m.Params.Name == "crash":
			os.Exit(3)
		case m.ID == nil || m.Method == "" || m.Params.Name == "hang":
			continue
		case m.Params.Name == "stall":
			time.Sleep(time.Hour)
		case m.Params.Name == "delete_more":
			result = `{"resultType":"input_required","requestState":"s"}`
		case string(tools) == "fail":
			fmt.Printf(`{"id":%s,"error":{"code":1}}`+"\n", m.ID)
			continue
		case m.Method == "tools/list":
			result = `{"tools":[` + strings.TrimSpace(string(tools)) + `]}`
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result)
	}
}

// sdkServer is a server of the official SDK, which speaks both eras.
func sdkServer() {
	_ = os.WriteFile("started", nil, 0o600)
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
	says := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	schema := object{"type": "object"}
	server.AddTool(&mcp.Tool{Name: "show", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return says(os.Getenv("K") + " " + string(r.Params.Arguments)), nil
	})
	server.AddTool(&mcp.Tool{Name: "delete_all", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if len(r.Params.InputResponses) > 0 {
			return says("deleted"), nil
		}
		return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?", RequestedSchema: object{"type": "object", "properties": object{}}}}}, nil
	})
	if name, err := os.ReadFile("extras"); err == nil {
		addExtras(server, string(name))
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// addExtras gives a server one of everything under a name. The tool adds a prompt when it is called.
func addExtras(server *mcp.Server, name string) {
	schema := object{"type": "object"}
	server.AddPrompt(&mcp.Prompt{Name: name}, nil)
	server.AddResource(&mcp.Resource{Name: name, URI: "note:one"}, nil)
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: name, URITemplate: "note:{id}"}, nil)
	server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		server.AddPrompt(&mcp.Prompt{Name: "grown"}, nil)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "grew"}}}, nil
	})
}
