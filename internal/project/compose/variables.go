package compose

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"keygrant/internal/lazy"
)

// filledIn matches a variable that Compose fills in. After $$, the container fills it in.
var filledIn = lazy.Regexp(`\$\$|\$\{?(\w+)`)

// variablesIn returns the variables that a node takes from Compose's environment. key is the key that it stands under.
func variablesIn(node *yaml.Node, key string) (names []string) {
	// Under these keys, a name with no value is passed on.
	passesOn := key == "environment" || key == "args"
	switch node.Kind {
	case yaml.AliasNode:
		return variablesIn(node.Alias, key)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			names = append(names, variablesIn(item, key)...)
		}
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			name, value := node.Content[i].Value, node.Content[i+1]
			if passesOn && value.ShortTag() == "!!null" {
				names = append(names, name)
			}
			if name == "<<" {
				name = key
			}
			names = append(names, variablesIn(value, name)...)
		}
	default:
		if passesOn && !strings.Contains(node.Value, "=") {
			names = append(names, node.Value)
		}
		for _, match := range filledIn().FindAllStringSubmatch(node.Value, -1) {
			names = append(names, match[1])
		}
	}
	return names
}
