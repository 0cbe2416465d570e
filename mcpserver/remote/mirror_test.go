package remote

import (
	"net/http"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
)

func TestAMessageIsMirroredInItsHeaders(t *testing.T) {
	tool, err := mirroredTool([]byte(`{"additionalProperties": false, "properties": {"any": true, "b": {"type": "boolean", "x-mcp-header": "B"},
		"a": {"type": ["null", "string"], "x-mcp-header": "A"}, "n": {"type": ["integer", "null"], "x-mcp-header": "N"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	c := &client{version: "2026-07-28", mirrored: map[string]*mcp.Tool{"t": tool}}
	for line, want := range map[string]map[string]string{
		`{"method":"tools/call","params":{"name":"t","arguments":{"a":"x\ny","b":true,"n":null}}}`: {
			"Mcp-Name": "t", "Mcp-Param-A": "=?base64?eAp5?=", "Mcp-Param-B": "true",
		},
		`{"method":"tools/call","params":{"name":"other","arguments":{"a":"x"}}}`: {"Mcp-Name": "other"},
		`{"method":"prompts/get","params":{"name":"t","arguments":{"a":"x"}}}`:    {"Mcp-Name": "t"},
		`{"method":"resources/read","params":{"uri":"file:///a"}}`:                {"Mcp-Name": "file:///a"},
		`{"method":"tasks/get","params":{"taskId":"7"}}`:                          {"Mcp-Name": "7"},
		`{"method":"tools/list"}`:                                                 {},
	} {
		messages, _ := parseMessages([]byte(line))
		got := http.Header{}
		c.mirror(messages[0], got)
		want[versionHeader], want["Mcp-Method"] = c.version, messages[0].Method
		for name, value := range want {
			if got.Get(name) != value || len(got) != len(want) {
				t.Errorf("%s: want %s: %s, got %v", line, name, value, got)
			}
		}
	}
}
