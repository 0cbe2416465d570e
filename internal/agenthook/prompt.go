package agenthook

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"keygrant/internal/agentshell"
	"keygrant/internal/redact"
)

// SendAnyway in a prompt lets it through.
const SendAnyway = "keygrant-send-anyway"

// checkPrompt stops a prompt that would send a secret to the model.
func (h hook) checkPrompt() object {
	if strings.Contains(h.Text, SendAnyway) {
		return nil
	}
	reason := h.reasonToBlock()
	if reason == "" {
		return nil
	}
	reply := block(reason + " To send the prompt as it is, add the word " + SendAnyway + " to it.")
	if h.keepsShape {
		maps.Copy(reply, h.hookOutput(object{"suppressOriginalPrompt": true}))
	}
	return reply
}

func (h hook) reasonToBlock() string {
	set, err := h.open()
	if err != nil {
		return cannotCheckMessage("this prompt", err)
	}
	if markers := set.MarkersOf(h.Text); len(markers) > 0 {
		return "keygrant stopped this prompt, as it holds a secret: " + joinMarkers(markers) +
			". Store a new one with `keygrant set NAME` in a terminal, and give the agent only the name."
	}
	if !h.attachesFiles {
		return ""
	}
	for _, path := range mentionedFiles(h.Text) {
		if markers := set.MarkersOfFile(agentshell.ResolvePath(h.Dir, path)); len(markers) > 0 {
			return fmt.Sprintf("keygrant stopped this prompt, as the file %q holds a secret: %s. "+
				"Name the file without the @, and the agent reads it masked.", path, joinMarkers(markers))
		}
	}
	return ""
}

// mentionedFiles returns the paths in @file, @file#L1-5 and @"a file".
func mentionedFiles(prompt string) (paths []string) {
	for _, match := range regexp.MustCompile(`@(?:"([^"#]+)|([^\s#]+))`).FindAllStringSubmatch(prompt, -1) {
		paths = append(paths, match[1]+strings.TrimRight(match[2], `.,;:!?)]'"`))
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func joinMarkers(markers redact.Markers) string {
	return strings.Join(slices.Sorted(maps.Keys(markers)), ", ")
}
