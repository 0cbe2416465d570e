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

// All returns the three event names.
func (e Events) All() []string { return []string{e.BeforeTool, e.AfterTool, e.Prompt} }

// A Dialect describes one agent's hook protocol.
type Dialect struct {
	Events
	// keepsShape is set if a hook can replace a tool's result with one of the same JSON shape. Otherwise the hook must block
	// the result, and give the masked text as the reason.
	keepsShape bool
	// attachesFiles is set if the agent attaches the files that a prompt names with @, without showing them to a hook.
	attachesFiles bool
	// resultField is the field of a result that the model gets, unless the tool failed.
	resultField string
	// failureText appears in the result of a failed command. Codex has none, so any of its commands may have failed.
	failureText string
	// preface precedes a masked result that is given as a reason. Without it the model would think that the tool failed.
	preface string
}

var claudeEvents = Events{"PreToolUse", "PostToolUse", "UserPromptSubmit"}

// Dialects maps init's name for each agent to its protocol. opencode's plugin uses Claude Code's.
var Dialects = map[string]Dialect{
	"claude":   {Events: claudeEvents, keepsShape: true, attachesFiles: true},
	"opencode": {Events: claudeEvents, keepsShape: true},
	"codex": {
		Events:  claudeEvents,
		preface: "The tool ran, and its exit status is not known. keygrant replaced its output with this:\n",
	},
	"gemini": {
		Events:      Events{"BeforeTool", "AfterTool", "BeforeAgent"},
		resultField: "llmContent", failureText: "\nExit Code: ",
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

// A hook handles one event. It calls open only when it needs the mask.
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

func (h hook) hookOutput(fields object) object {
	fields["hookEventName"] = h.Name
	return object{"hookSpecificOutput": fields}
}

func cannotCheckMessage(what string, err error) string {
	return fmt.Sprintf("keygrant stopped %s, as it cannot look for secrets in it: %v. The user can run `keygrant doctor`.", what, err)
}
