package agenthook

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/redact"
)

const (
	value  = "Zk3vQ8mWp1xT7bYc5RnL0aHs9"
	marker = "[K:REDACTED]"
)

func workingMask() (*redact.Set, error) {
	set := redact.NewSet(nil, redact.NewFingerprints([]redact.Secret{{Name: "K", Value: []byte(value)}}))
	set.WellKnownKeys = true
	return set, nil
}

func damagedMask() (*redact.Set, error) { return nil, errors.New("the file is damaged") }

// answer returns the reply to an event, in a directory where app.conf holds the value and notes.md only the marker.
// The events in these tests have the shapes that the real agents send.
func answer(t *testing.T, agent string, open func() (*redact.Set, error), fields string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"app.conf": "key=" + value, "notes.md": marker} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	quoted, _ := json.Marshal(dir)
	fields = strings.NewReplacer("VALUE", value, "MARKER", marker, `"DIR`, strings.TrimSuffix(string(quoted), `"`)).Replace(fields)
	var out strings.Builder
	if err := serve(agent, open, strings.NewReader(`{"cwd":`+string(quoted)+`,`+fields+`}`), &out); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), value) {
		t.Errorf("the reply holds the value: %s", &out)
	}
	return out.String()
}

func expect(t *testing.T, reply string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(reply, want) || want == "" && reply != "" {
			t.Errorf("got %s, want %q", reply, want)
		}
	}
}

const claudeRead = `"hook_event_name":"PostToolUse","tool_name":"Read",
	"tool_response":{"type":"text","file":{"content":"a\nkey=VALUE\n","numLines":12345678901234567890}}`

func TestAResultIsMaskedInItsAgentsDialect(t *testing.T) {
	const after, geminiAfter = `"hook_event_name":"PostToolUse","tool_response":`, `"hook_event_name":"AfterTool","tool_response":`
	for _, c := range []struct{ agent, event, want string }{
		{"claude", claudeRead, `"updatedToolOutput":{"file":{"content":"a\nkey=[K:REDACTED]\n","numLines":12345678901234567890},"type":"text"}`},
		{"claude", after + `{"structuredPatch":[{"lines":["-VALUE"]}],"userModified":false}`, `[{"lines":["-[K:REDACTED]"]}],"userModified":false`},
		{"claude", after + `{"stdout":"MARKER","stderr":""}`, ""},
		{"opencode", after + `{"output":"VALUE","metadata":{"preview":"VALUE"}}`, `{"metadata":{"preview":"[K:REDACTED]"},"output":"[K:REDACTED]"}`},
		{"codex", after + `"key=VALUE\n"`, `{"decision":"block","reason":"The tool ran, and its exit status is not known.`},
		{"codex", after + `{"content":[{"text":"VALUE"}]}`, marker},
		{"codex", after + `"fine"`, ""},
		{"gemini", geminiAfter + `{"llmContent":"Output: VALUE\nExit Code: 3","returnDisplay":"VALUE"}`, `Output: [K:REDACTED]\nExit Code: 3"`},
		{"gemini", geminiAfter + `{"llmContent":"failed","error":{"message":"VALUE"}}`, marker},
		{"gemini", geminiAfter + `{"llmContent":"written","returnDisplay":{"originalContent":"VALUE"}}`, ""},
		{"claude", `"hook_event_name":"postToolUse","tool_output":"another editor's"`, ""},
	} {
		expect(t, answer(t, c.agent, workingMask, c.event), c.want)
	}
}

func TestACommandsLongOutputKeepsItsEnds(t *testing.T) {
	reply := answer(t, "gemini", workingMask, `"hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_input":{"command":"make"},
		"tool_response":{"llmContent":"first `+strings.Repeat("line ", 100_000)+`VALUE last"}`)
	expect(t, reply, "first line", "bytes are left out", marker+" last")
	if len(reply) > 41_000 {
		t.Errorf("the reply has %d bytes", len(reply))
	}
}

func TestACallThatWouldWriteAMarkerOverAValueIsRefused(t *testing.T) {
	const denied, blocked = `"permissionDecision":"deny"`, `"decision":"block"`
	for _, c := range []struct{ agent, tool, input, want string }{
		{"claude", "Write", `{"file_path":"DIR/app.conf","content":"key=MARKER"}`, denied},
		{"claude", "MultiEdit", `{"file_path":"app.conf","edits":[{"old_string":"key","new_string":"MARKER"}]}`, denied},
		{"claude", "NotebookEdit", `{"notebook_path":"app.conf","new_source":"MARKER"}`, denied},
		{"claude", "mcp__files__write_file", `{"path":"app.conf","content":"MARKER"}`, denied},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Add File: app.conf\n+MARKER\n*** End Patch"}`, denied},
		{"opencode", "apply_patch", `{"patchText":"*** Update File: notes.md\r\n*** Move to: app.conf\r\n+MARKER"}`, denied},
		{"opencode", "edit", `{"filePath":"app.conf","oldString":"key","newString":"MARKER"}`, denied},
		{"gemini", "write_file", `{"file_path":"app.conf","content":"MARKER"}`, blocked},
		{"gemini", "replace", `{"file_path":"app.conf","old_string":"MARKER","new_string":"MARKER;"}`, blocked},
		{"gemini", "run_shell_command", `{"command":"echo 'MARKER' > ../app.conf","dir_path":"sub"}`, blocked},
		{"codex", "Bash", `{"command":"sed -i 's/key=.*/key=MARKER/' app.conf"}`, denied},

		{"codex", "Bash", `{"command":"grep -F 'MARKER' app.conf"}`, ""},
		{"claude", "Write", `{"file_path":"notes.md","content":"It shows MARKER"}`, ""},
		{"claude", "Write", `{"file_path":"new.md","content":"MARKER"}`, ""},
		{"claude", "Edit", `{"file_path":"app.conf","old_string":"key","new_string":"token"}`, ""},
		{"claude", "Grep", `{"path":"app.conf","pattern":"MARKER"}`, ""},
	} {
		event := `"hook_event_name":"` + Dialects[c.agent].BeforeTool + `","tool_name":"` + c.tool + `","tool_input":` + c.input
		expect(t, answer(t, c.agent, workingMask, event), c.want)
	}
}

func TestAPromptWithAKeyIsStopped(t *testing.T) {
	wellKnown := "ghp_" + strings.Repeat("m4deUp0K9", 4)
	for agent, dialect := range Dialects {
		submit := func(prompt string) string {
			return answer(t, agent, workingMask, `"hook_event_name":"`+dialect.Prompt+`","prompt":"`+prompt+`"`)
		}
		expect(t, submit("use VALUE"), `"decision":"block"`, marker, "keygrant set NAME", SendAnyway)
		if reply := submit("use " + wellKnown); !strings.Contains(reply, "GitHub token") || strings.Contains(reply, wellKnown) {
			t.Errorf("%s got %s", agent, reply)
		}
		expect(t, submit("use VALUE "+SendAnyway), "")
		expect(t, submit("what does MARKER mean?"), "")
	}
}

func TestAPromptThatAttachesAFileWithAKeyIsStopped(t *testing.T) {
	for prompt, want := range map[string]string{
		`see @app.conf.`: "without the @", `see @\"app.conf\"`: marker, `@app.conf#L1`: marker, `see app.conf and @notes.md`: "",
	} {
		expect(t, answer(t, "claude", workingMask, `"hook_event_name":"UserPromptSubmit","prompt":"`+prompt+`"`), want)
	}
}

func TestAnErrorWithholdsAndSaysWhy(t *testing.T) {
	const cause, cure = "the file is damaged", "keygrant doctor"
	expect(t, answer(t, "claude", damagedMask, claudeRead), `"type":"text"`, cause, cure)
	expect(t, answer(t, "codex", damagedMask, `"hook_event_name":"PostToolUse","tool_response":"VALUE"`), "block", cause, cure)
	expect(t, answer(t, "gemini", damagedMask, `"hook_event_name":"BeforeAgent","prompt":"hello"`), "block", cause, cure, SendAnyway)
	expect(t, answer(t, "claude", damagedMask, `"hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"content":"MARKER"}`), "deny", cause)
	expect(t, answer(t, "claude", workingMask, `VALUE`), "block", "cannot read")
}
