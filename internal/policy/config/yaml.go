package config

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"keygrant/internal/setup/confedit"
)

func (b *builder) parseYAML(text string) (node, error) {
	roots, err := confedit.ParseYAML(text)
	if len(roots) == 0 {
		return node{line: 1}, err
	}
	if len(roots) > 1 {
		return node{}, errorAt(roots[1].Line, "a second document begins here: a file holds one")
	}
	return b.fromYAML(roots[0], 0)
}

var yamlKinds = map[string]kind{"!!null": nullKind, "!!bool": boolKind, "!!int": numberKind, "!!float": numberKind}

func (b *builder) fromYAML(value *yaml.Node, depth int) (n node, err error) {
	n.line, n.text = value.Line, value.Value
	if err := b.checkLimits(n.line, depth); err != nil {
		return n, err
	}
	switch value.Kind {
	case yaml.AliasNode:
		return b.fromYAML(value.Alias, depth+1)
	case yaml.MappingNode:
		n.kind, n.items = mapKind, make([]node, len(value.Content)/2)
		for i := 0; i < len(n.items) && err == nil; i++ {
			n.items[i], err = b.fromPair(value.Content[2*i], value.Content[2*i+1], depth+1)
		}
	case yaml.SequenceNode:
		n.kind, n.items = listKind, make([]node, len(value.Content))
		for i := 0; i < len(n.items) && err == nil; i++ {
			n.items[i], err = b.fromYAML(value.Content[i], depth+1)
		}
	default:
		var isTyped bool
		if n.kind, isTyped = yamlKinds[value.ShortTag()]; !isTyped {
			n.kind = textKind
		}
		if value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			n.text = strings.TrimSpace(n.text)
		}
	}
	return n, err
}

func (b *builder) fromPair(name, value *yaml.Node, depth int) (node, error) {
	if name.ShortTag() == "!!merge" {
		return node{}, errorAt(name.Line, "merge keys (<<) are not supported: write the entries out")
	}
	key, err := b.fromYAML(name, depth)
	if err != nil {
		return node{}, err
	}
	item, err := b.fromYAML(value, depth)
	item.key, item.line = key.text, key.line
	return item, err
}
