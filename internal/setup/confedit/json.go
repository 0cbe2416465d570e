// Package confedit reads JSON, YAML and TOML within size limits, since any such file may be hostile. It also edits single
// settings in a config file, and keeps every other byte, including comments.
package confedit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"

	"keygrant/internal/plainjson"
)

// checkJSON enforces the limits on depth and size, which the parser lacks.
func checkJSON(text string) error {
	skipTo := func(at int, end string) int {
		if n := strings.Index(text[at:], end); n >= 0 {
			return at + n + len(end) - 1
		}
		return len(text)
	}
	for at, depth, values := 0, 0, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '[', '{':
			depth++
			values++
		case ',':
			values++
		case ']', '}':
			depth--
		case '/':
			if strings.HasPrefix(text[at:], "//") {
				at = skipTo(at, "\n")
			} else if strings.HasPrefix(text[at:], "/*") {
				at = skipTo(at+2, "*/")
			}
		}
		if depth > maxDepth {
			return overLimit(1+strings.Count(text[:at], "\n"), maxDepth, "levels")
		}
		if values > maxJSONValues {
			return overLimit(1+strings.Count(text[:at], "\n"), maxJSONValues, "values")
		}
	}
	return nil
}

// ParseJSON reads JSON that may have comments and trailing commas.
func ParseJSON(text string) (hujson.Value, error) {
	if err := checkJSON(text); err != nil {
		return hujson.Value{}, err
	}
	value, err := hujson.Parse([]byte(text + "\n")) // a last line that is a comment needs its end
	if err != nil {
		// The rest of the parser's message can quote a value.
		line := regexp.MustCompile(`line (\d+)`).FindString(err.Error())
		return value, fmt.Errorf("%s: this is not valid JSON", line)
	}
	return value, nil
}

// DecodeJSON is like json.Unmarshal, but allows comments and trailing commas. Blank text leaves into unchanged.
func DecodeJSON(text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	value, err := ParseJSON(text)
	if err != nil {
		return err
	}
	value.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(value.Pack()))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func members(parent *hujson.Value) []hujson.ObjectMember {
	object, _ := parent.Value.(*hujson.Object)
	return object.Members
}

// SetJSON sets the value at path, making the objects that lead to it.
func SetJSON(text string, path []string, value any) (string, error) {
	return new(Cursor).Set(text, path, value)
}

// Set is like [SetJSON], but reuses the cursor's position.
func (c *Cursor) Set(text string, path []string, value any) (string, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	parent, index, rest, err := c.descend(text, path)
	if err != nil {
		return "", err
	}
	unit := "  "
	if first := regexp.MustCompile(`\n([ \t]+)"`).FindStringSubmatch(text); first != nil {
		unit = first[1]
	}
	list := members(parent)
	if index >= 0 {
		old := list[index].Value
		encoded, err := indented(value, indentAt(text, old.StartOffset), unit)
		return text[:old.StartOffset] + WithLineEnds(text, encoded) + text[old.EndOffset:], err
	}

	value = With(nil, rest[1:], value)
	name, closing := Quote(rest[0]), parent.EndOffset-1
	var last hujson.Value
	if len(list) > 0 {
		last = list[len(list)-1].Value
		if !strings.Contains(text[last.EndOffset:closing], "\n") { // the object ends on its last member's line, and still will
			encoded, err := indented(value, "", "")
			end := last.EndOffset + len(last.AfterExtra)
			return text[:end] + ", " + name + ": " + encoded + text[end:], err
		}
	}
	outer := indentAt(text, parent.StartOffset)
	encoded, err := indented(value, outer+unit, unit)
	added := "\n" + outer + unit + name + ": " + encoded
	// The new member goes last, after any comment on the one before.
	end := len(strings.TrimRight(text[:closing], " \t\r\n"))
	if !strings.Contains(text[end:closing], "\n") {
		added += "\n" + outer
	}
	before := text[:end]
	if last.AfterExtra != nil { // it has a trailing comma
		added += ","
	} else if len(list) > 0 {
		before = text[:last.EndOffset] + "," + text[last.EndOffset:end]
	}
	return before + WithLineEnds(text, added) + text[end:], err
}

// Remove removes the member at path, if it is there, with one comma.
func (c *Cursor) Remove(text string, path []string) (string, error) {
	parent, index, _, err := c.descend(text, path)
	if err != nil || index < 0 {
		return text, err
	}
	list := members(parent)
	first, value := list[index].Name, list[index].Value
	start, end := len(strings.TrimRight(text[:first.StartOffset], " \t\r\n")), value.EndOffset
	if index < len(list)-1 || value.AfterExtra != nil {
		end += len(value.AfterExtra) + len(",")
	} else if index > 0 {
		comma := list[index-1].Value.EndOffset + len(list[index-1].Value.AfterExtra)
		text, start, end = text[:comma]+text[comma+1:], start-1, end-1
	}
	if strings.Contains(string(first.BeforeExtra), "//") && !strings.HasPrefix(strings.TrimLeft(text[end:], " \t\r"), "\n") {
		return text[:start] + WithLineEnds(text, "\n") + text[end:], nil // what follows must not join a comment
	}
	return text[:start] + text[end:], nil
}

func indented(value any, prefix, unit string) (string, error) {
	text, err := plainjson.MarshalIndent(value, prefix, unit)
	return string(text), err
}

// indentAt returns the white space that begins the line that holds offset.
func indentAt(text string, offset int) string {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// WithLineEnds converts the line breaks of added to CRLF if file uses CRLF.
func WithLineEnds(file, added string) string {
	if strings.Contains(file, "\r\n") {
		return strings.ReplaceAll(added, "\n", "\r\n")
	}
	return added
}

// Span returns the range of the value at path in text, or 0 and 0.
func (c *Cursor) Span(text string, path []string) (start, end int) {
	parent, index, _, err := c.descend(text, path)
	if err != nil || index < 0 {
		return 0, 0
	}
	value := members(parent)[index].Value
	return value.StartOffset, value.EndOffset
}
