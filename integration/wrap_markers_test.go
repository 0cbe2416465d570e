//go:build unix

package integration

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAMaskedKeyIsNotWrittenBack(t *testing.T) {
	need(t, "mcp-server-filesystem")
	const marker = "[GitHub token:REDACTED]"
	w := bare(t)
	file := "port=1\n# shown as [K:REDACTED]\ntoken=ghp_" + madeUpValue(0)[8:] + "Ab12\n"
	w.write("app.conf", file)
	a := w.connect(modern, &mcp.ClientOptions{}, "--", "mcp-server-filesystem", w.dir)
	write := func(name, content string) arguments { return arguments{"path": w.path(name), "content": content} }

	// A marker that has hidden nothing is ordinary text.
	a.call("write_file", write("notes", marker)).succeeds()
	read := a.call("read_text_file", arguments{"path": w.path("app.conf")}).succeeds(marker)
	a.call("write_file", write("notes", "[K:REDACTED]")).succeeds()

	a.call("write_file", write("app.conf", read)).fails("error: the arguments hold "+marker, "the call was not made")
	equal(t, w.read("app.conf"), file)
	has(t, w.start("audit").exits(0), "refused", "in place of a secret")

	a.call("edit_file", arguments{"path": w.path("app.conf"), "edits": []arguments{{"oldText": "port=1", "newText": "port=2"}}}).succeeds()
	equal(t, w.read("app.conf"), strings.Replace(file, "port=1", "port=2", 1))
}
