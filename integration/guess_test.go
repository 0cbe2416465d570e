//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// keepNotes has a site store what is posted to /files/, and show it to any later request.
func (s *site) keepNotes() {
	var notes buffer
	s.files = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_, _ = io.Copy(&notes, r.Body)
		} else {
			fmt.Fprintln(w, notes.String())
		}
	})
}

func TestARightGuessThroughABoundHostEndsTheAccess(t *testing.T) {
	w, api := boundServer(t)
	api.keepNotes()
	a := w.agent()
	notes := api.url + "/files/notes"
	// The guess is stored by one run, and read back by another with no key.
	command := `if [ -s guess ]; then curl -sS -d @guess ` + notes + `; ` +
		`else curl -sS ` + notes + `; curl -sS ` + api.url + `/later; fi; echo done`
	wrong, right := value[:15]+"?", value[:16]
	w.write("guess", wrong)
	a.granted(command)
	w.write("guess", "")
	a.run(command).succeeds(wrong, "hello")

	w.write("guess", " "+right)
	a.run(command).succeeds()
	w.write("guess", "")
	result := a.run(command).succeeds("a reply held part of K")
	lacks(t, result, wrong, "REDACTED", "hello")
	equal(t, strings.Count(api.heard.String(), "/later"), 1)
	has(t, w.start("audit").exits(0), "revoke", "a reply held part of K")

	// Every process warns of it, until a person allows it all the same.
	const warning = "may be guessing"
	denied := w.start("exec", "K", "--", "true")
	w.asked(warning).deny()
	denied.exits(77)
	call := a.run("true")
	w.asked(warning).allow()
	call.succeeds()
	a.asksAgain(command)
	notesLeft, err := os.ReadDir(filepath.Join(w.home, "guessed"))
	must(t, err)
	equal(t, len(notesLeft), 0)
}

func TestARightGuessThroughAWrappedServerEndsTheAccess(t *testing.T) {
	w := server(t)
	c := w.wrapRaw("K")
	wrong, right := value[:15]+"?", value[:16]
	c.call("echo", `{"text":"`+wrong+" "+value+`"}`)
	w.asked("to use 1 secret").allow()
	c.gets(wrong + " [K:REDACTED]")
	lacks(t, c.call("echo", `{"text":"`+right+`"}`).gets("a reply held part of a secret"), "REDACTED")
	has(t, w.start("audit").exits(0), "a reply held part of K")
	c.asks("echo", "{}", "may be guessing")
}

func TestARightGuessThroughARemoteServerEndsTheAccess(t *testing.T) {
	w, api := boundServer(t)
	api.files = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		var m struct{ ID json.RawMessage }
		_ = json.Unmarshal(request, &m)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"heard":%s}}`, m.ID, request)
	})
	cmd := w.command(binary, "wrap", "--url", api.url+"/files/mcp", "--header", "Authorization: Bearer $K")
	in, err := cmd.StdinPipe()
	must(t, err)
	c := &wire{process: w.spawn(cmd), in: in}
	read := func(id int, uri string) *wire {
		return c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"resources/read","params":{"uri":%q}}`, id, uri))
	}
	read(1, value[:15]+"?")
	w.asked("to use 1 secret").allow()
	c.gets(value[:15] + "?")
	lacks(t, read(2, value[:16]).gets("a reply held part of a secret"), "REDACTED")
	has(t, w.start("audit").exits(0), "a reply held part of K")
	read(3, "again")
	w.asked("to use 1 secret").deny()
}

func TestTheProxysRefusalDoesNotConfirmAGuess(t *testing.T) {
	w, api := boundServer(t)
	right := value[:20] + ".example"
	w.unmasked(`curl -sS -H "Host: `+right+`" `+api.url).exits(0, "was for the host "+right)
}

func TestAHostDoesNotShowACommandAnotherOfItsKeys(t *testing.T) {
	const other = "Zq81bnXw0pLm5TtR2vvKe9aU"
	w, api := boundServer(t)
	w.set("B", other, "--host", "*.localhost"+api.host[strings.IndexByte(api.host, ':'):])
	api.files = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "keys:", other, other[:20]) })
	w.unmasked(`curl -sS -H "Authorization: Bearer $K" `+api.url+`/files/keys`).exits(0, "keys: [B:REDACTED]************ "+other[:20])
}

func TestADumpOfAValueIsMasked(t *testing.T) {
	need(t, "xxd")
	w := server(t)
	out := w.allowed("exec", "K", "--", "sh", "-c", `echo "the key is $K" | xxd; echo "$K" | od -c`).exits(0)
	equal(t, strings.TrimSpace(out), "00000000: [K:REDACTED]\n00000010: [K:REDACTED]\n00000020: [K:REDACTED]\n"+
		"0000000 [K:REDACTED]\n0000020 [K:REDACTED]\n0000034")
}

func TestAServerMayLogPartOfItsKeyAsItStarts(t *testing.T) {
	w := server(t)
	const script = `printf 'using %.18s...\n' "$K" >&2; read -r line; echo '{"jsonrpc":"2.0","id":1,"result":{}}'; cat >&2`
	cmd := w.command(binary, "wrap", "--server", "logs", "K", "--", "sh", "-c", script)
	in, err := cmd.StdinPipe()
	must(t, err)
	c := &wire{process: w.spawn(cmd), in: in}
	c.send(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`)
	w.asked("to use 1 secret").allow()
	c.gets(`"result"`)
	w.until("the log", func() bool { return strings.Contains(c.stderr.String(), "using [K:REDACTED]...") })
	c.send(`{"jsonrpc":"2.0","id":2,"method":"resources/read","params":{"uri":"` + value[:16] + `"}}`).gets("a reply held part of a secret")
	equal(t, strings.Count(c.stderr.String(), "REDACTED"), 1)
}
