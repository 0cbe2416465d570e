package remote

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"keygrant/internal/lazy"
	"keygrant/mcpserver/jsonrpc"
)

// mirror copies parts of a message into headers, as protocol 2026-07-28 requires.
func (c *client) mirror(m *message, header http.Header) {
	c.mu.Lock()
	version, tool := cmp.Or(versionOf(m), c.version), c.mirrored[m.Params.Text("name")]
	c.mu.Unlock()
	if version == "" || m.Method == "" {
		return
	}
	header.Set(versionHeader, version)
	header.Set(mcp.HeaderMethod, m.Method)
	params := m.Fields.Get("params")
	name, named := mcp.ExtractHeaderName(mcp.MCPMethod(m.Method), params)
	if id := m.Params.Text("taskId"); id != "" && strings.HasPrefix(m.Method, "tasks/") { // an extension that mcp-go lacks
		name, named = id, true
	}
	if encoded, _ := mcp.EncodeHeaderValue(name); named {
		header.Set(mcp.HeaderName, encoded)
	}
	if m.Method == callMethod {
		for name, value := range mcp.GenerateParamHeaders(tool, params) {
			header.Set(name, value)
		}
	}
}

// recordMirroredTools records which tools in a tools/list response have arguments to copy into headers.
// It returns the response without the tools whose x-mcp-header is invalid, because an HTTP client must leave those out.
func (c *client) recordMirroredTools(answer *message) []byte {
	result := answer.Fields.Object("result")
	var tools []json.RawMessage
	_ = json.Unmarshal(result.Get("tools"), &tools) // a malformed list has no tools
	var valid [][]byte
	for _, definition := range tools {
		fields := jsonrpc.ObjectOf(definition)
		tool, err := mirroredTool(fields.Get("inputSchema"))
		if err != nil {
			c.Warn(fmt.Sprintf("the tool %s is left out: %s", c.quote(fields.Text("name")), c.quote(err.Error())))
			continue
		}
		valid = append(valid, definition)
		c.mu.Lock()
		c.mirrored[fields.Text("name")] = tool
		if tool == nil {
			delete(c.mirrored, fields.Text("name"))
		}
		c.mu.Unlock()
	}
	if len(valid) == len(tools) {
		return answer.Raw
	}
	list := fmt.Appendf(nil, "[%s]", bytes.Join(valid, []byte(",")))
	return answer.Fields.Replace(answer.Raw, "result", result.Replace(answer.Fields.Get("result"), "tools", list))
}

var (
	annotation    = lazy.Regexp(`"x-mcp-header"\s*:\s*[^\s{]`)
	nullable      = lazy.Regexp(`(\[)\s*"null"\s*,|,\s*"null"\s*(\])`)
	booleanSchema = lazy.Regexp(`:\s*(true|false)\b`)
)

// mirroredTool returns a tool with this schema, or nil if it has no argument to mirror.
func mirroredTool(schema []byte) (*mcp.Tool, error) {
	annotations := len(annotation().FindAllIndex(schema, -1))
	if annotations == 0 {
		return nil, nil
	}
	// mcp-go refuses two valid things: an argument that may be null, and true or false as a schema.
	schema = nullable().ReplaceAll(schema, []byte("$1$2"))
	tool := &mcp.Tool{RawInputSchema: booleanSchema().ReplaceAll(schema, []byte(":{}"))}
	if err := mcp.ValidateParamHeaderAnnotations(tool); err != nil {
		return nil, err
	}
	if len(mcp.ExtractParamHeaderBindings(tool)) != annotations {
		return nil, errors.New("an x-mcp-header is not on a plain argument")
	}
	return tool, nil
}
