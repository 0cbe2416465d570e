package shell

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxDepth limits the depth of the syntax tree. Some nodes are walked once for each level above them.
const maxDepth = 200

var errTooDeep = errors.New("it is nested too deeply")

func parse(text string, isBash bool) (*syntax.File, error) {
	dialect := syntax.LangPOSIX
	if isBash {
		dialect = syntax.LangBash
	}
	file, err := syntax.NewParser(syntax.Variant(dialect)).Parse(depthLimitedReader{strings.NewReader(text)}, "")
	if err == nil && depthOf(file) > maxDepth {
		err = errTooDeep
	}
	return file, err
}

// A depthLimitedReader stops a parse that has recursed too far.
// The parser has no limit of its own, and a file of brackets would use a gigabyte of stack.
type depthLimitedReader struct{ text io.Reader }

func (r depthLimitedReader) Read(p []byte) (int, error) {
	const maxFrames = 10 * maxDepth
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.text.Read(p)
}

// depthOf returns the depth of a tree. It stops counting once that is over maxDepth.
func depthOf(root syntax.Node) (deepest int) {
	depth := 0
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		if deepest = max(deepest, depth+1); deepest > maxDepth {
			return false
		}
		depth++
		return true
	})
	return deepest
}
