package agenthook

import (
	"cmp"
	"slices"
	"strings"

	"keygrant/internal/agentshell"
	"keygrant/internal/redact"
)

// writingWords identify the tools that change files by their names, such as MultiEdit and mcp__files__write_file.
var writingWords = []string{"edit", "write", "patch", "replace"}

// checkCall refuses a call that would write a marker over a real value.
func (h hook) checkCall() object {
	var texts, paths []string
	MapStrings("", h.Input, func(field, text string) string {
		if strings.HasSuffix(strings.ToLower(field), "path") {
			paths = append(paths, text)
		} else if redact.HasMarker(text) {
			texts, paths = append(texts, text), append(paths, patchedFiles(text)...)
		}
		return text
	})
	if texts == nil {
		return nil
	}
	if script, dir := h.command(); script != "" {
		paths = agentshell.MayWrite(script, dir)
	} else if !slices.ContainsFunc(writingWords, func(word string) bool { return strings.Contains(strings.ToLower(h.Tool), word) }) {
		return nil
	}
	set, err := h.open()
	if err != nil {
		return h.deny(cannotCheckMessage("this call", err))
	}
	for i, path := range paths {
		paths[i] = agentshell.ResolvePath(h.Dir, path)
	}
	if err := set.CheckWrite(strings.Join(texts, "\n"), slices.Compact(slices.Sorted(slices.Values(paths)))...); err != nil {
		return h.deny("keygrant: " + err.Error())
	}
	return nil
}

// command returns the script and its directory, if the tool is the agent's shell.
func (h hook) command() (script, dir string) {
	if !slices.Contains([]string{"Bash", "bash", "PowerShell", "run_shell_command"}, h.Tool) {
		return "", ""
	}
	input, _ := h.Input.(object)
	script, _ = input["command"].(string)
	dir, _ = cmp.Or(input["dir_path"], input["workdir"]).(string)
	return script, agentshell.ResolvePath(h.Dir, dir)
}

// patchedFiles returns the files that a patch names, in lines such as "*** Update File: app.conf".
func patchedFiles(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		if _, path, found := strings.Cut(line, ":"); found && strings.HasPrefix(strings.TrimSpace(line), "*** ") {
			paths = append(paths, strings.TrimSpace(path))
		}
	}
	return paths
}

func (h hook) deny(reason string) object {
	if h.Events == claudeEvents {
		return h.hookOutput(object{"permissionDecision": "deny", "permissionDecisionReason": reason})
	}
	return block(reason)
}
