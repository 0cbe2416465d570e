package wrap

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"keygrant/internal/redact"
)

// FuzzVet checks that whatever passes is read the same way by a lenient parser:
// Go's own, which ignores case and takes the last of two keys.
func FuzzVet(f *testing.F) {
	f.Add(`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"x":1}}}`)
	f.Add(`{"id":1,"method":"ping","Method":"tools/call"}`)
	f.Add("[{\"method\":\"x\",\r\"params\":{\"name\":\"b\"}}]")
	f.Fuzz(func(t *testing.T, line string) {
		if line = strings.TrimSpace(line); line == "" || strings.Contains(line, "\n") {
			return
		}
		m, err := validate([]byte(line))
		if err != nil {
			return
		}
		for _, part := range append(m.batch, m) {
			var theirs struct {
				Method string
				Params struct {
					Name      string
					Arguments json.RawMessage
				}
			}
			_ = json.Unmarshal(part.Raw, &theirs)
			same := part == m && m.Method == callMethod && theirs.Params.Name == m.Params.Text("name") && string(theirs.Params.Arguments) == string(m.Params.Get("arguments"))
			if strings.Contains(string(part.Raw), "\r") || theirs.Method == callMethod && !same {
				t.Errorf("%q passed as %q, but a server could read %+v", line, m.Method, theirs)
			}
		}
	})
}

func FuzzMaskMessage(f *testing.F) {
	const value = `made"up<value>`
	mask := redact.NewSet([]redact.Secret{{Name: "K", Value: []byte(value)}})
	f.Add(`{"id":1,"result":{"a":["x made\"up\u003cvalue> y", 1.50]}}`)
	f.Add(`plain made"up<value>`)
	f.Fuzz(func(t *testing.T, line string) {
		if line = strings.TrimSpace(line); line == "" {
			return
		}
		masked := maskMessage(mask, []byte(line))
		var decoded map[string]any
		if json.Valid([]byte(line)) && !json.Valid(masked) {
			t.Fatalf("%q became %q, which is not JSON", line, masked)
		}
		_ = json.Unmarshal(masked, &decoded)
		delete(decoded, "id") // it is the client's own
		delete(decoded, "jsonrpc")
		if strings.Contains(fmt.Sprint(decoded), value) || !json.Valid(masked) && strings.Contains(string(masked), value) {
			t.Errorf("%q became %q", line, masked)
		}
	})
}
