package confedit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// DecodeTOML reads a whole file.
func DecodeTOML(text string) (map[string]any, error) {
	if err := checkSize(text, maxTOML); err != nil {
		return nil, err
	}
	// The parser's time grows with the square of their number.
	if strings.Count(text, "=")+strings.Count(text, "[") > maxTOMLKeys {
		return nil, overLimit(1, maxTOMLKeys, "keys, tables and lists")
	}
	data := map[string]any{}
	err := toml.Unmarshal([]byte(text), &data)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		if strings.Contains(at.Error(), "levels deep") {
			return nil, overLimit(line, maxDepth, "levels")
		}
		return nil, fmt.Errorf("line %d: this is not valid TOML", line) // the parser's message can quote a value
	}
	if isDeeper(data, maxDepth) {
		return nil, fmt.Errorf("this is %w of %d levels", ErrLimit, maxDepth)
	}
	return data, err
}

func isDeeper(data any, levels int) bool {
	inner, _ := data.([]any)
	if table, ok := data.(map[string]any); ok {
		inner = slices.Collect(maps.Values(table))
	}
	return levels < 0 || slices.ContainsFunc(inner, func(value any) bool { return isDeeper(value, levels-1) })
}

// A statement is a table header, an assignment, or a blank or comment line.
type statement struct {
	text string
	// path is the header's keys, or the full path of the assignment.
	path   []string
	header bool
	// An assignment's text is key, "=", its value, then rest.
	key, rest string
	value     any
}

// statements splits a valid file into whole lines.
func statements(text string) (list []statement) {
	at := 0
	skipTo := func(end int) {
		for line := range strings.Lines(text[at:end]) {
			list = append(list, statement{text: line})
		}
	}
	var table []string
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		e := parser.Expression()
		var keys []string
		keyEnd := 0
		for key := e.Key(); key.Next(); {
			keys, keyEnd = append(keys, string(key.Node().Data)), int(key.Node().Raw.Offset+key.Node().Raw.Length)
		}
		start, end := strings.LastIndexByte(text[:keyEnd], '\n')+1, max(keyEnd, int(e.Raw.Offset+e.Raw.Length))
		skipTo(start)
		rest, _, _ := strings.Cut(text[end:], "\n")
		at = min(end+len(rest)+1, len(text))
		s := statement{text: text[start:at], header: e.Kind != unstable.KeyValue}
		if s.header {
			s.path, table = keys, keys
		} else {
			data, _ := DecodeTOML(s.text)
			s.path, s.value = slices.Concat(table, keys), Get(data, keys)
			s.key, s.rest = text[start:keyEnd+strings.IndexByte(text[keyEnd:], '=')], text[end:at]
		}
		list = append(list, s)
	}
	skipTo(len(text))
	return list
}

// Get returns the value at path in decoded data, or nil.
func Get(data any, path []string) any {
	for _, key := range path {
		table, _ := data.(map[string]any)
		data = table[key]
	}
	return data
}

// With returns data with value at path, or with nothing there if value is nil.
func With(data any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	table, _ := data.(map[string]any)
	changed := map[string]any{}
	maps.Copy(changed, table)
	if changed[path[0]] = With(table[path[0]], path[1:], value); changed[path[0]] == nil {
		delete(changed, path[0])
	}
	return changed
}

func hasPrefix(path, prefix []string) bool {
	return len(prefix) > 0 && len(prefix) <= len(path) && slices.Equal(path[:len(prefix)], prefix)
}

func dottedKey(path []string) string {
	keys := slices.Clone(path)
	for i, key := range path {
		if !regexp.MustCompile(`^[\w-]+$`).MatchString(key) {
			keys[i] = inline(key)
		}
	}
	return strings.Join(keys, ".")
}

// inline writes a value on one line. JSON's strings, numbers and booleans are TOML's too.
func inline(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, dottedKey([]string{key})+" = "+inline(v[key]))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case []any:
		for _, item := range v {
			parts = append(parts, inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	text, _ := indented(value, "", "")
	return text
}

func join(list []statement) string {
	var text strings.Builder
	for _, s := range list {
		text.WriteString(s.text)
	}
	return text.String()
}

// SetTOML sets the value at path, or removes it if value is nil. Lists and tables
// in value must be []any and map[string]any.
func SetTOML(text string, path []string, value any) (string, error) {
	before, err := DecodeTOML(text)
	if err != nil {
		return "", err
	}
	addedLineEnd := ""
	if text != "" && !strings.HasSuffix(text, "\n") {
		addedLineEnd = WithLineEnds(text, "\n")
	}
	want, _ := json.Marshal(withoutEmptyTables(With(before, path, value)))
	for _, candidate := range append(inPlaceEdits(text, path, value), tomlEdits(text+addedLineEnd, path, value)...) {
		if after, err := DecodeTOML(candidate); err == nil {
			if got, _ := json.Marshal(withoutEmptyTables(after)); string(got) == string(want) {
				return strings.TrimSuffix(candidate, addedLineEnd), nil
			}
		}
	}
	return "", fmt.Errorf("%s is written in a way that keygrant cannot safely change", dottedKey(path))
}

// withoutEmptyTables drops empty tables, since an edit may add or remove their headers.
func withoutEmptyTables(data any) any {
	table, ok := data.(map[string]any)
	if !ok {
		return data
	}
	kept := map[string]any{}
	for key, value := range table {
		if value = withoutEmptyTables(value); value != nil {
			kept[key] = value
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}

// locate returns the range of the deepest value on path that the text has, and the remaining keys. end is 0 if there is none.
func locate(text string, path []string) (start, end int, rest []string) {
	rest = path
	enter := func(s statement, offset int) bool {
		if s.header || !hasPrefix(rest, s.path) {
			return false
		}
		start = offset + len(s.text) - len(strings.TrimLeft(s.text[len(s.key)+1:], " \t"))
		end, rest = offset+len(s.text)-len(s.rest), rest[len(s.path):]
		return true
	}
	offset := 0
	for _, s := range statements(text) {
		if enter(s, offset) {
			break
		}
		offset += len(s.text)
	}
	for deeper := end > 0; deeper && text[start] == '{'; {
		table := SplitList(text[start:end])
		offset, deeper = start, false
		for i := 0; i < len(table.Items) && !deeper; i++ {
			offset += len(table.gaps[i])
			deeper = enter(member(table.Items[i]), offset)
			offset += len(table.Items[i])
		}
	}
	return start, end, rest
}

// member reads one item of an inline table.
func member(item string) statement {
	if list := statements(item); len(list) == 1 {
		return list[0]
	}
	return statement{text: item}
}

// SpanTOML returns the range of the value at path, or 0 and 0. It returns 0 and 0 for a table with a header.
func SpanTOML(text string, path []string) (start, end int) {
	if start, end, rest := locate(text, path); len(rest) == 0 {
		return start, end
	}
	return 0, 0
}

// ExtentTOML is like [SpanTOML], but also finds a table with a header, if no other setting lies between its lines.
func ExtentTOML(text string, path []string) (start, end int) {
	if start, end = SpanTOML(text, path); end > 0 {
		return start, end
	}
	offset, left := 0, false
	for _, s := range statements(text) {
		switch inside := hasPrefix(s.path, path); {
		case inside && left:
			return 0, 0
		case inside && end == 0:
			start, end = offset, offset+len(s.text)
		case inside:
			end = offset + len(s.text)
		case s.path != nil:
			left = end > 0
		}
		offset += len(s.text)
	}
	return start, end
}

// inPlaceEdits returns text with one value, or one item of an inline table, changed. It returns nil if that cannot make the change.
func inPlaceEdits(text string, path []string, value any) []string {
	start, end, rest := locate(text, path)
	if value == nil {
		start, end = SpanTOML(text, path[:len(path)-1])
	}
	switch {
	case end == 0:
		return nil
	case value != nil && len(rest) == 0:
		return []string{text[:start] + inline(value) + text[end:]}
	case text[start] != '{':
		return nil
	}
	table := SplitList(text[start:end])
	isRemoved := func(item string) bool { return hasPrefix(member(item).path, path[len(path)-1:]) }
	if value != nil {
		table.Insert(len(table.Items), dottedKey(rest[:1])+" = "+inline(With(nil, rest[1:], value)))
	} else if at := slices.IndexFunc(table.Items, isRemoved); at >= 0 {
		table.Remove(at)
	}
	return []string{text[:start] + table.String() + text[end:]}
}

// tomlEdits returns candidate texts with the change made, neatest first. Only some may be valid TOML, so the caller checks them.
func tomlEdits(text string, path []string, value any) (candidates []string) {
	list := statements(text)
	for i, s := range list {
		staysSet := value != nil || len(path) > len(s.path)
		if !s.header && hasPrefix(path, s.path) && staysSet {
			list[i].text = s.key + "= " + inline(With(s.value, path[len(s.path):], value)) + s.rest
			return []string{join(list)}
		}
	}
	for i := range list {
		if hasPrefix(list[i].path, path) {
			list[i].text = ""
			if list[i].header && i > 0 && strings.TrimSpace(list[i-1].text) == "" {
				list[i-1].text = ""
			}
		}
	}
	if value == nil {
		return []string{join(list)}
	}

	// Under the header nearest to path, or at the top of the file.
	depth, end, inside := 0, 0, true
	for i, s := range list {
		if s.header {
			if inside = hasPrefix(path, s.path) && len(s.path) > depth && len(s.path) < len(path); inside {
				depth = len(s.path)
			}
		}
		if inside && s.path != nil {
			end = i + 1
		}
	}
	asKey := join(list[:end]) + WithLineEnds(text, dottedKey(path[depth:])+" = "+inline(value)+"\n") + join(list[end:])

	table, isTable := value.(map[string]any)
	if !isTable {
		if depth == len(path)-1 {
			return []string{asKey}
		}
		path, table = path[:len(path)-1], map[string]any{path[len(path)-1]: value}
	}
	section := "[" + dottedKey(path) + "]\n"
	for _, key := range slices.Sorted(maps.Keys(table)) {
		section += dottedKey([]string{key}) + " = " + inline(table[key]) + "\n"
	}
	if join(list) != "" {
		section = "\n" + section
	}
	return []string{join(list) + WithLineEnds(text, section), asKey}
}
