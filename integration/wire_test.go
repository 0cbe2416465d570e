//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// A wire is a client that writes its own lines.
type wire struct {
	*process
	in   io.WriteCloser
	seen int
}

// wrapRaw starts rawServer behind wrap, as the server raw.
func (w *world) wrapRaw(names ...string) *wire {
	w.t.Helper()
	cmd := w.command(binary, append(append(append([]string{"wrap", "--server", "raw"}, names...), "--"), role("raw")...)...)
	in, err := cmd.StdinPipe()
	must(w.t, err)
	return &wire{process: w.spawn(cmd), in: in}
}

func (c *wire) send(line string) *wire {
	c.w.t.Helper()
	_, err := io.WriteString(c.in, line+"\n")
	must(c.w.t, err)
	return c
}

func callLine(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

func (c *wire) call(tool, arguments string) *wire { return c.send(callLine(c.seen+1, tool, arguments)) }

// gets returns the next line, which must hold texts.
func (c *wire) gets(texts ...string) string {
	c.w.t.Helper()
	c.w.until("a line", func() bool { return strings.Contains(c.stdout.String()[c.seen:], "\n") })
	line, _, _ := strings.Cut(c.stdout.String()[c.seen:], "\n")
	c.seen += len(line) + 1
	has(c.w.t, line, texts...)
	return line
}

// passes checks that a call reaches the server with no prompt.
func (c *wire) passes(tool, arguments string) {
	c.w.t.Helper()
	c.call(tool, arguments).gets(`"heard"`)
}

// asks checks that a call brings a prompt with texts, and denies it.
func (c *wire) asks(tool, arguments string, texts ...string) {
	c.w.t.Helper()
	c.call(tool, arguments)
	c.w.asked(texts...).deny()
	c.gets(`"text":"denied`, `"isError":true`)
}

func (c *wire) allowed(tool, arguments string, texts ...string) {
	c.w.t.Helper()
	c.call(tool, arguments)
	c.w.asked(texts...).allow()
	c.gets(`"heard"`)
}

const configFile = "keygrant.config.yaml"

// trusted writes the project's config, and trusts it.
func (w *world) trusted(config string) {
	w.t.Helper()
	w.write(configFile, config)
	w.allowed("trust").exits(0, "trusted")
}

// explains checks a tool's tier and decision, such as "routine allow".
func (w *world) explains(tool, want string, flags ...string) {
	w.t.Helper()
	var d struct{ Tier, Decision, Rule string }
	must(w.t, json.Unmarshal([]byte(w.start(append([]string{"policy", "explain", tool, "--json"}, flags...)...).exits(0)), &d))
	if d.Tier+" "+d.Decision != want || d.Rule == "" {
		w.t.Fatalf("%s is %+v, want %s", tool, d, want)
	}
}
