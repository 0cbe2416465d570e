package agenthook

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"keygrant/internal/agentshell"
)

// shapeFields tell Claude Code what kind of result it has. It ignores a replacement in which they are invalid.
var shapeFields = []string{"type", "mode", "status"}

func (h hook) maskResult() object {
	result := h.Response
	if fields, _ := result.(object); h.resultField != "" && fields[h.resultField] != nil && fields["error"] == nil {
		result = fields[h.resultField]
	}
	var masked any
	if set, err := h.open(); err == nil {
		masked = MapStrings("", result, func(_, text string) string { return set.String(text) })
	} else {
		masked = withhold(result, cannotCheckMessage("this result", err))
	}
	isChanged, hint := !reflect.DeepEqual(masked, result), h.hint(masked)
	switch {
	case isChanged && h.keepsShape:
		return h.hookOutput(object{"updatedToolOutput": masked})
	case isChanged:
		return block(h.preface + h.shorten(asText(masked)) + hint)
	case hint != "":
		return h.hookOutput(object{"additionalContext": hint})
	}
	return nil
}

// shorten cuts the middle out of a command's long output. Gemini CLI does that to a result, but not to a reason.
func (h hook) shorten(output string) string {
	const end = 20_000
	if script, _ := h.command(); script == "" || len(output) <= 2*end {
		return output
	}
	return fmt.Sprintf("%s\n[%d bytes are left out]\n%s", output[:end], len(output)-2*end, output[len(output)-end:])
}

// hint returns the line that keygrant's shell would have added, for an agent that does not use that shell.
func (h hook) hint(result any) string {
	output, _ := result.(string)
	script, dir := h.command()
	if script == "" || h.keepsShape || !strings.Contains(output, h.failureText) {
		return ""
	}
	if hint := agentshell.MovedHint(output, dir); hint != "" {
		return "\nkeygrant: " + hint
	}
	return ""
}

// withhold replaces every string in a result with reason, and keeps the result's shape.
func withhold(result any, reason string) any {
	return MapStrings("", result, func(field, text string) string {
		if text == "" || slices.Contains(shapeFields, field) {
			return text
		}
		return reason
	})
}

// MapStrings returns a copy of a decoded JSON value, with change applied to each string. field is the name of the field
// that holds the value.
func MapStrings(field string, value any, change func(field, text string) string) any {
	switch value := value.(type) {
	case string:
		return change(field, value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = MapStrings(field, item, change)
		}
		return list
	case object:
		fields := object{}
		for name, item := range value {
			fields[name] = MapStrings(name, item, change)
		}
		return fields
	}
	return value
}

func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
