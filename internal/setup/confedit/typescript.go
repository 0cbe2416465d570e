package confedit

import (
	"errors"
	"regexp"
	"strconv"
)

// AddTypeScript adds a value at path to the object that a module exports. It matches patterns and does not parse, so the
// caller must verify the result.
func AddTypeScript(text string, path []string, value any) (string, error) {
	opening := regexp.MustCompile(`(?m)(export\s+default\s+(\w+\()?|^const\s+config\b[^=\n]*=\s*)\{`).FindStringIndex(text)
	if opening == nil {
		return "", errors.New("it does not export an object literal")
	}
	at, indent := opening[1], "  "
	for ; len(path) > 1; path, indent = path[1:], indent+"  " {
		inner := regexp.MustCompile(`["']?\b` + regexp.QuoteMeta(path[0]) + `["']?\s*:\s*\{`).FindStringIndex(text[at:])
		if inner == nil {
			break
		}
		at += inner[1]
	}
	encoded, err := indented(With(nil, path[1:], value), indent, "  ")
	return text[:at] + WithLineEnds(text, "\n"+indent+strconv.Quote(path[0])+": "+encoded+",") + text[at:], err
}
