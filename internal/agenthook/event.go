package agenthook

import (
	"encoding/json"
	"fmt"
	"io"

	"keygrant/internal/redact"
)

type object = map[string]any

// Events are an agent's names for the events that keygrant answers.
type Events struct{ BeforeTool, AfterTool, Prompt string }

// All lists them.
func (e Events) All() []string { return []string{e.BeforeTool, e.AfterTool, e.Prompt} }

// A Dialect is how one agent talks to its hooks.
type Dialect struct {
	Events
	// keepsShape is set if a tool's result can be replaced in its own shape. Otherwise only the reason for blocking it can.
	keepsShape bool
	// attachesFiles is set if it sends the files that a prompt names with @, and shows them to no hook.
	attachesFiles bool
	// shown is the field of a result that the model gets, unless the tool failed.
	shown string
	// failureSign is in the result of a command that failed. Codex has none, so any of its commands may have.
	failureSign string
	// preface goes before such a reason, which the model would take for a failure.
	preface string
}

var claudeEvents = Events{"PreToolUse", "PostToolUse", "UserPromptSubmit"}

// Dialects has the agents by init's names for them. opencode's plugin speaks as Claude Code does.
var Dialects = map[string]Dialect{
	"claude":   {Events: claudeEvents, keepsShape: true, attachesFiles: true},
	"opencode": {Events: claudeEvents, keepsShape: true},
	"codex": {
		Events:  claudeEvents,
		preface: "The tool ran, and its exit status is not known. keygrant replaced its output with this:\n",
	},
	"gemini": {
		Events: Events{"BeforeTool", "AfterTool", "BeforeAgent"},
		shown:  "llmContent", failureSign: "\nExit Code: ",
		preface: "The tool ran. keygrant replaced its result with this:\n",
	},
}

type event struct {
	Name     string `json:"hook_event_name"`
	Dir      string `json:"cwd"`
	Text     string `json:"prompt"`
	Tool     string `json:"tool_name"`
	Input    any    `json:"tool_input"`
	Response any    `json:"tool_response"`
}

// A hook answers one event. It opens its mask only if it needs it.
type hook struct {
	Dialect
	event
	open func() (*redact.Set, error)
}

func serve(agent string, open func() (*redact.Set, error), in io.Reader, out io.Writer) error {
	dialect, isKnown := Dialects[agent]
	if !isKnown {
		return fmt.Errorf("there is no hook for %q: run `keygrant init`", agent)
	}
	h := hook{Dialect: dialect, open: open}
	decoder := json.NewDecoder(in)
	decoder.UseNumber()
	var reply object
	switch err := decoder.Decode(&h.event); {
	case err != nil:
		// The error could quote the input.
		reply = block("keygrant cannot read what the agent sent to its hook. Upgrade keygrant, or run `keygrant init --undo`.")
	case h.Name == h.BeforeTool:
		reply = h.checkCall()
	case h.Name == h.AfterTool:
		reply = h.maskResult()
	case h.Name == h.Prompt:
		reply = h.checkPrompt()
	}
	if reply == nil {
		return nil
	}
	return json.NewEncoder(out).Encode(reply)
}

func block(reason string) object { return object{"decision": "block", "reason": reason} }

func (h hook) specific(fields object) object {
	fields["hookEventName"] = h.Name
	return object{"hookSpecificOutput": fields}
}

func cannotCheck(what string, err error) string {
	return fmt.Sprintf("keygrant stopped %s, as it cannot look for secrets in it: %v. The user can run `keygrant doctor`.", what, err)
}
