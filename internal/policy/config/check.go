package config

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"keygrant/secrets/varname"
)

// read validates n and returns it as plain data. Errors refer to n by name. It adds the keys that it skips to ignored.
func (s shape) read(name string, n node, ignored map[string]bool) (any, error) {
	switch {
	case s.ignored:
		ignored[name] = true
		return nil, nil
	case s.kind == mapKind && (n.kind == mapKind || n.kind == nullKind): // null is a section whose entries are commented out
		return s.readMap(name, n, ignored)
	case s.kind == listKind && (n.kind == listKind || n.kind == nullKind):
		list := make([]any, len(n.items))
		for i, item := range n.items {
			var err error
			list[i], err = s.each.read("an item of "+name, item, ignored)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case s.kind == numberKind && (n.kind == numberKind || n.kind == textKind):
		v, err := strconv.ParseFloat(n.text, 64)
		isWhole := err == nil && v == math.Trunc(v)
		if isWhole && v >= float64(s.least) && v <= float64(s.most) {
			return int(v), nil
		}
	case s.kind == boolKind && n.kind == boolKind:
		return strings.EqualFold(n.text, "true"), nil
	case s.kind == textKind && n.kind == textKind, s.label && n.kind == numberKind:
		if s.pattern {
			return n.text, checkPattern(n.line, n.text)
		}
		if s.options != nil && !slices.Contains(s.options, n.text) {
			return nil, errorAt(n.line, "%s cannot be %.40q%s: it must be %s",
				name, n.text, varname.Suggest(n.text, s.options), s.expected())
		}
		return n.text, nil
	}
	return nil, errorAt(n.line, "%s must be %s", name, s.expected())
}

func (s shape) readMap(name string, n node, ignored map[string]bool) (any, error) {
	data := map[string]any{}
	for _, item := range n.items {
		inner, known := s.fields[item.key]
		if s.fields == nil {
			inner = *s.each
		} else if !known {
			keys := slices.DeleteFunc(slices.Sorted(maps.Keys(s.fields)), func(key string) bool { return key == "$schema" })
			return nil, errorAt(item.line, "%s has no key %.40q%s: its keys are %s",
				name, item.key, varname.Suggest(item.key, keys), strings.Join(keys, ", "))
		}
		if _, twice := data[item.key]; twice {
			return nil, errorAt(item.line, "%.40q is given twice: keep one", item.key)
		}
		var err error
		if s.pattern {
			err = checkPattern(item.line, item.key)
		}
		if err == nil {
			data[item.key], err = inner.read(item.key, item, ignored)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, key := range s.required {
		if data[key] == nil {
			return nil, errorAt(n.line, "%s needs the key %s", name, key)
		}
	}
	return data, nil
}

// checkPattern refuses a pattern that could never match, because its restriction would silently not apply.
func checkPattern(line int, pattern string) error {
	odd := func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r) || strings.ContainsRune(`,"'“”‘’[]{}|\^`, r)
	}
	switch server, _, _ := strings.Cut(pattern, "."); {
	case len(pattern) > MaxPattern:
		return errorAt(line, "a pattern is over the limit of %d bytes", MaxPattern)
	case strings.ContainsFunc(pattern, odd):
		return errorAt(line, "the pattern %q has a space, a quote or a bracket: give one name, with * and ? as the only wildcards", pattern)
	case server == pattern && !strings.Contains(pattern, "*"),
		strings.HasSuffix(pattern, "."),
		!regexp.MustCompile(`^[\w*?-]+$`).MatchString(server):
		return errorAt(line, `the pattern %q names no tool: write SERVER.TOOL, such as "github.*" or "*.delete_file"`, pattern)
	}
	return nil
}

func (s shape) expected() string {
	switch {
	case len(s.options) == 1:
		return s.options[0]
	case s.options != nil:
		return "one of " + strings.Join(s.options, ", ")
	case s.kind == numberKind:
		return fmt.Sprintf("a whole number from %d to %d", s.least, s.most)
	}
	return kindNames[s.kind]
}

var kindNames = map[kind]string{
	textKind: "text", boolKind: "true or false", listKind: "a list, as in [a, b]", mapKind: "a mapping of keys to values",
}
