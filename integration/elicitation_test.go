//go:build linux

package integration

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// opener returns a client that accepts every link at once, and passes it on.
func opener(links chan<- string, action string) *mcp.ClientOptions {
	return &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			links <- r.Params.URL
			return &mcp.ElicitResult{Action: action}, nil
		},
	}
}

func (b *browser) allowWith(typed string) *browser {
	b.eval(`document.querySelector("[type=password]").value = "` + typed + `"`)
	return b.tap("Allow")
}

func TestApprovalInTheClientsBrowser(t *testing.T) {
	for _, protocol := range []string{modern, legacy} {
		t.Run(protocol, func(t *testing.T) {
			w := server(t)
			w.write(configFile, "approval: {channelOrder: [elicitation_url, block_and_wait]}")
			b, links := w.browser(), make(chan string, 9)
			a := w.connect(protocol, opener(links, "accept"), "mcp")
			call := a.run(`echo "<b>$K</b>" | tee ran`)
			link := <-links
			status := func(method, url, host, origin, body string) int {
				request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
				must(t, err)
				request.Host, request.Header["Origin"] = host, []string{origin}
				request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
				response, err := http.DefaultClient.Do(request)
				must(t, err)
				defer response.Body.Close()
				return response.StatusCode
			}
			equal(t, status("GET", link, "rebound.example", "", ""), 403)
			b.open(link).shows(`echo "<b>$K</b>"`).photograph("browser")
			equal(t, status("GET", link, "", "", ""), 410)
			form := "verdict=allow&passphrase=made-up+passphrase&form=" + b.eval(`document.querySelector("[name=form]").value`)
			equal(t, status("POST", link, "", "http://other.example", form), 403)
			b.allowWith("guess").shows("Wrong passphrase")
			w.absent("ran")
			b.allowWith(passphrase).shows("Allowed")
			lacks(t, call.succeeds("[K:REDACTED]")+a.progress.String(), link)

			// Though the server is now unlocked, the page takes the passphrase again.
			call = a.run("touch denied")
			b.open(<-links).allowWith("").shows("Wrong passphrase").tap("Deny").shows("Denied")
			call.fails("denied")

			wrapped := w.connect(protocol, opener(links, "accept"), append([]string{"--server", "sdk", "--"}, role("sdk")...)...)
			call = wrapped.call("show", arguments{"n": 7, "long": strings.Repeat("x", 3000) + "end"})
			b.open(<-links).shows("sdk.show", "n: 7", "Details: the argument long", "xend").allowWith(passphrase)
			call.succeeds(`"n":7`)

			call = w.connect(protocol, opener(links, "cancel"), "mcp").run("true")
			w.until("the next channel", func() bool { return strings.Contains(w.start("status").exits(0), "at block_and_wait") })
			w.terminal("approve").approves().exits(0)
			call.succeeds()
		})
	}
}

func TestAnOrderThatLeavesNoChannelFallsBack(t *testing.T) {
	w := desk(t)
	w.write(configFile, "approval: {channelOrder: [phone, elicitation_url, block_and_wait]}")
	w.agent().granted("true")
	has(t, w.story(), "unavailable@phone unavailable@elicitation_url unavailable@block_and_wait allowed@dialog")
}

func TestSilenceOnThePhoneEndsTheRequest(t *testing.T) {
	w := desk(t)
	p := w.pair(w.ntfy())
	w.write(configFile, "approval: {timeoutSeconds: 5}")
	call := w.away().agent().run("touch ran")
	p.reads("Expired").photograph("expired")
	call.fails("no answer")
	has(t, w.story(), "unanswered@dialog unanswered@phone")
	w.until("the notification to go", func() bool { return p.withdrawn() == 1 })
	w.absent("ran")

	w.write(configFile, "approval: {channelOrder: [phone]}")
	c := w.wrapRaw().call("write", `{"content":"`+strings.Repeat(`line\n`, 3000)+`<end>"}`)
	p.reads("raw.write", "Details: the argument content", "<end>")
	w.start("approve").exits(1, "only where it is shown")
	p.tap("Allow")
	c.gets(`"heard"`)
}
