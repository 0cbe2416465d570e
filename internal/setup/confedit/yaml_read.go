package confedit

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ParseYAML returns the root of each non-empty document. The limits apply with aliases expanded, so the caller may follow
// aliases safely. An error starts with the line number, and quotes no value.
func ParseYAML(text string) (roots []*yaml.Node, err error) {
	if err := checkYAML(text); err != nil {
		return nil, err
	}
	// The parser reads 1.2, but refuses a file that says so.
	text = regexp.MustCompile(`(?m)^%YAML 1\.2`).ReplaceAllString(text, "%YAML 1.1")
	var size yamlSize
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, yamlError(err, text)
		}
		if err := size.add(&document, 0); err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			roots = append(roots, root)
		}
	}
}

// checkYAML enforces the limits that must hold before parsing, as the parser builds a whole document before its values can be counted.
func checkYAML(text string) error {
	indicators := 0
	for _, indicator := range "-?:,[{#" {
		indicators += strings.Count(text, string(indicator))
	}
	switch {
	case indicators > maxYAMLIndicators:
		return overLimit(1, maxYAMLIndicators, "of - ? : , [ { and #")
	case strings.Count(text, "%TAG") > maxYAMLTags:
		return overLimit(1, maxYAMLTags, "%TAG lines")
	}
	return checkSize(text, MaxYAML)
}

// DecodeYAML returns each root from [ParseYAML] as a T.
func DecodeYAML[T any](roots []*yaml.Node) ([]T, error) {
	documents := make([]T, len(roots))
	for i, root := range roots {
		// The library's check for duplicate keys takes quadratic time.
		if root.Load(&documents[i], yaml.WithUniqueKeys(false)) != nil {
			return nil, fmt.Errorf("line %d: the document that begins here has a value of the wrong type", root.Line)
		}
	}
	return documents, nil
}

type yamlSize struct{ values, text int }

func (s *yamlSize) add(n *yaml.Node, depth int) error {
	s.values++
	s.text += len(n.Value)
	switch {
	case depth > maxDepth:
		return overLimit(n.Line, maxDepth, "levels")
	case s.values > maxYAMLValues:
		return overLimit(n.Line, maxYAMLValues, "values")
	case s.text > maxYAMLText:
		return overLimit(n.Line, maxYAMLText>>20, "MiB, with its aliases written out")
	case n.Alias != nil:
		return s.add(n.Alias, depth+1)
	}
	for _, child := range n.Content {
		if err := s.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func yamlError(err error, text string) error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return errors.New("line 1: this is not valid YAML")
	}
	line := max(loadErr.Mark.Line, 1)
	switch {
	case strings.Contains(loadErr.Message, "max depth"):
		return overLimit(line, maxDepth, "levels")
	case strings.Contains(loadErr.ContextMsg, "an alias"), strings.Contains(loadErr.Message, "unknown anchor"):
		return fmt.Errorf("line %d: a pattern that begins with * needs quotes in YAML", line)
	}
	return fmt.Errorf("line %d: this is not valid YAML: %.120s%s", line, loadErr.Message, invisibleCause(text))
}

// invisibleCause names a character that breaks YAML and is invisible in an editor, if text has one.
func invisibleCause(text string) string {
	if strings.Contains(text, "\u00a0") {
		return " (the file has a no-break space, where YAML needs a plain one)"
	}
	if strings.Contains(text, "\n\t") {
		return " (the file is indented with tabs, where YAML needs spaces)"
	}
	return ""
}
