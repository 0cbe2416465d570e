package confedit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A Cursor speeds up repeated edits to one JSON text, which can be megabytes long. It caches the objects around the last
// edit, so that the next one need not parse the whole text. The zero value is ready to use.
type Cursor struct {
	objects []cachedObject // the outermost first
}

// A cachedObject identifies an object by the text before and after it.
type cachedObject struct {
	path          []string
	before, after string
}

// resume parses the innermost cached object that contains path and has not moved, or else the whole text. It returns the
// offset and the depth of what it parsed.
func (c *Cursor) resume(text string, path []string) (root hujson.Value, offset, depth int, err error) {
	for ; len(c.objects) > 0; c.objects = c.objects[:len(c.objects)-1] {
		o := c.objects[len(c.objects)-1]
		rest, sameBefore := strings.CutPrefix(text, o.before)
		source, sameAfter := strings.CutSuffix(rest, o.after)
		if !sameBefore || !sameAfter || !hasPrefix(path[:len(path)-1], o.path) {
			continue
		}
		root, err = ParseJSON(source)
		if err == nil && root.EndOffset == len(source) {
			return root, len(o.before), len(o.path), nil
		}
	}
	root, err = ParseJSON(text)
	return root, 0, 0, err
}

// descend follows path as far as it exists. It returns the last object reached, and the index of the member at the end of
// path. If that member is missing, the index is -1 and rest has the keys that were not found.
func (c *Cursor) descend(text string, path []string) (parent *hujson.Value, index int, rest []string, err error) {
	root, offset, depth, err := c.resume(text, path)
	if err != nil {
		return nil, 0, nil, err
	}
	for value := range root.All() {
		value.StartOffset += offset
		value.EndOffset += offset
	}
	for parent = &root; ; depth++ {
		object, ok := parent.Value.(*hujson.Object)
		if !ok {
			return nil, 0, nil, fmt.Errorf("%s belongs in an object, but the file has something else there", path[depth])
		}
		if parent != &root {
			c.objects = append(c.objects, cachedObject{slices.Clone(path[:depth]), text[:parent.StartOffset], text[parent.EndOffset:]})
		}
		index = -1
		for i, member := range object.Members {
			if name, _ := member.Name.Value.(hujson.Literal); name.String() == path[depth] {
				index = i
			}
		}
		if index < 0 || depth == len(path)-1 {
			return parent, index, path[depth:], nil
		}
		parent = &object.Members[index].Value
	}
}
