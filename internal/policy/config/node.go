package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"keygrant/internal/setup/confedit"
	"keygrant/internal/typescript"
)

const (
	maxDepth = 20
	maxNodes = 20_000
)

type kind int

const (
	nullKind kind = iota
	textKind
	numberKind
	boolKind
	listKind
	mapKind
)

// A node is a value from a file of any format, with its line.
type node struct {
	kind kind
	line int
	// key is set for a value in a mapping. line is then the key's line.
	key   string
	text  string
	items []node
}

func (n node) has(key string) bool {
	return slices.ContainsFunc(n.items, func(item node) bool { return item.key == key })
}

// errorAt returns an error about a line of a file.
// It must never quote more than a key or a setting's value, because the file could be a link to one that the reader must not see.
func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// inFile turns "line 3: problem" into "FILE:3: problem".
func inFile(file string, err error) error {
	return fmt.Errorf("%s:%s", file, strings.TrimPrefix(err.Error(), "line "))
}

func parseNodes(file, text string) (root node, err error) {
	b := &builder{}
	switch filepath.Ext(file) {
	case ".ts":
		var exported string
		exported, err = typescript.Evaluate(file, text)
		if err != nil {
			return root, err
		}
		root, err = b.parseJSON(exported)
		root.locate(text, 0)
	case ".json":
		root, err = b.parseJSON(text)
	default:
		root, err = b.parseYAML(text)
	}
	if err != nil {
		return root, inFile(file, err)
	}
	return root, nil
}

// locate estimates the line numbers of evaluated data, by searching the source for each key in turn.
func (n *node) locate(source string, from int) {
	if at := strings.Index(source[from:], n.key); at >= 0 {
		from += at
	}
	n.line = 1 + strings.Count(source[:from], "\n")
	for i := range n.items {
		n.items[i].locate(source, from)
	}
}

// A builder builds a tree of nodes, and enforces the limits on its size.
type builder struct{ nodes int }

func (b *builder) checkLimits(line, depth int) error {
	b.nodes++
	if depth > maxDepth || b.nodes > maxNodes {
		return errorAt(line, "this is over the limit of %d levels or %d values", maxDepth, maxNodes)
	}
	return nil
}

func (b *builder) parseJSON(text string) (node, error) {
	if strings.TrimSpace(text) == "" {
		return node{line: 1}, nil
	}
	value, err := confedit.ParseJSON(text)
	if err != nil {
		return node{}, err
	}
	line, counted := 1, 0
	lineOf := func(v hujson.Value) int {
		line += strings.Count(text[counted:v.StartOffset], "\n")
		counted = v.StartOffset
		return line
	}
	return b.fromJSON(value, lineOf, 0)
}

func (b *builder) fromJSON(value hujson.Value, lineOf func(hujson.Value) int, depth int) (n node, err error) {
	n.line = lineOf(value)
	err = b.checkLimits(n.line, depth)
	add := func(key string, line int, child hujson.Value) {
		if err == nil {
			var item node
			item, err = b.fromJSON(child, lineOf, depth+1)
			item.key, item.line = key, line
			n.items = append(n.items, item)
		}
	}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.kind = mapKind
		for _, member := range v.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			add(name.String(), lineOf(member.Name), member.Value)
		}
	case *hujson.Array:
		n.kind = listKind
		for _, element := range v.Elements {
			add("", lineOf(element), element)
		}
	case hujson.Literal:
		n.kind = map[hujson.Kind]kind{'"': textKind, '0': numberKind, 't': boolKind, 'f': boolKind}[v.Kind()]
		n.text = v.String()
	}
	return n, err
}
