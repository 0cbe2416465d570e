package confedit

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// SetYAML sets the value at path in a file of block mappings. It relies on indentation and does not parse, so the caller
// must verify the result.
func SetYAML(text string, path []string, value any) (string, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += WithLineEnds(text, "\n")
	}
	lines := slices.Collect(strings.Lines(text))
	start, end, indent := 0, len(lines), ""
	if stop := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "..." }); stop >= 0 {
		end = stop
	}
	for ; ; path = path[1:] {
		if first := slices.IndexFunc(lines[start:end], hasContent); first >= 0 {
			indent = indentAt(lines[start+first], len(lines[start+first])-1)
		}
		key := regexp.MustCompile(`^` + indent + `["']?` + regexp.QuoteMeta(path[0]) + `["']?\s*:(\s|$)`)
		at := slices.IndexFunc(lines[start:end], key.MatchString)
		if at < 0 {
			start = end
			break
		}
		start, end = start+at, blockEnd(lines, start+at, end, indent)
		if len(path) == 1 || end == start+1 && regexp.MustCompile(`:\s*\{\s*\}`).MatchString(lines[start]) {
			break
		}
		start, indent = start+1, indent+"  "
	}
	encoded, err := encodeYAML(With(nil, path, value))
	var added strings.Builder
	for _, line := range lines[start:end] { // the comments of what is replaced stay above it
		if comment := regexp.MustCompile(`(?:^|\s)(#[^\r\n]*)`).FindStringSubmatch(line); comment != nil {
			added.WriteString(indent + comment[1] + "\n")
		}
	}
	for line := range strings.Lines(string(encoded)) {
		added.WriteString(indent + line)
	}
	return strings.Join(lines[:start], "") + WithLineEnds(text, added.String()) + strings.Join(lines[end:], ""), err
}

// encodeYAML converts value to JSON first, so that its json tags name the fields.
func encodeYAML(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	var root yaml.Node
	if err := cmp.Or(err, yaml.Unmarshal(text, &root)); err != nil {
		return nil, err
	}
	dropStyle(&root)
	return yaml.Dump(&root, yaml.WithV3Defaults(), yaml.WithIndent(2))
}

func dropStyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		dropStyle(child)
	}
}

func hasContent(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && !strings.ContainsAny(line[:1], "#%") && !strings.HasPrefix(line, "---")
}

// blockEnd returns the line after the last one that belongs to the key at start.
func blockEnd(lines []string, start, limit int, indent string) int {
	end := start + 1
	for i := end; i < limit; i++ {
		if !hasContent(lines[i]) {
			continue
		}
		if !strings.HasPrefix(lines[i], indent+" ") {
			break
		}
		end = i + 1
	}
	return end
}
