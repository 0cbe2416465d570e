//go:build linux

package integration

import (
	"strings"
	"testing"
)

func TestTheBrowserPageAlwaysHasAWayOn(t *testing.T) {
	w := server(t)
	const order = "approval: {channelOrder: [elicitation_url]}"
	w.write(configFile, order)
	b, links := w.browser(), make(chan string, 9)
	a := w.connect(modern, opener(links, "accept"), "mcp")
	ask := func(command string) *pending {
		call := a.run(command)
		b.open(<-links).shows("Allow it to use")
		return call
	}
	enter := func(text string) { b.eval(`document.querySelector("[type=password]").value = "` + text + `"`) }

	w.step("reload and Back before answering", func(*testing.T) {
		call := ask("echo again")
		b.reload().shows("echo again").leaveAndReturn().shows("echo again")
		b.allowWith("guess").shows("Tries left: 2").reload().reload().leaveAndReturn().shows("Tries left: 2")
		b.allowWith(passphrase).shows("Allowed")
		call.succeeds("again")
	})
	w.step("double click, then reload and Back", func(t *testing.T) {
		call := ask("echo >> runs")
		enter("guess")
		b.doubleClick("Allow").shows("Tries left: 2")
		enter(passphrase)
		b.doubleClick("Allow").shows("Allowed").photograph("browser-allowed")
		call.succeeds()
		b.reload().shows("Allowed").leaveAndReturn().shows("Allowed")
		equal(t, w.read("runs"), "\n")
	})
	w.step("wrong passphrases on a long request", func(*testing.T) {
		call := ask(strings.Repeat("echo a line\n", 100) + "echo" + strings.Repeat(" ", 700) + "tail")
		b.shows("echo‹700 spaces›tail").allowWith("guess").shows("Wrong passphrase")
		w.until("the error to be in view", func() bool {
			return b.eval(`(r => r.top >= 0 && r.bottom <= innerHeight)(document.querySelector(".hint.bad").getBoundingClientRect())`) == "true"
		})
		b.photograph("browser-wrong").allowWith("guess").shows("Tries left: 1").allowWith("guess").shows("Denied", "too many wrong passphrases")
		call.fails("denied")
	})
	w.step("Allow after the script changed", func(*testing.T) {
		w.write("a.sh", "true")
		call := ask("sh a.sh")
		w.write("a.sh", "touch ran")
		b.allowWith(passphrase).shows("Not carried out", "changed").photograph("browser-failed")
		call.fails("error", "changed")
	})
	w.step("Allow after a cancellation", func(*testing.T) {
		ask("touch ran").cancel()
		w.untilWaiting(0)
		b.allowWith(passphrase).shows("too late", "withdrawn")
	})
	w.step("a damaged link", func(*testing.T) {
		b.open(b.eval("location.origin + location.pathname")+"x").shows("Unknown link", "keygrant audit")
	})
	w.step("Allow after expiry", func(*testing.T) {
		w.write(configFile, strings.Replace(order, "}", ", timeoutSeconds: 3}", 1))
		ask("touch ran late").fails("no answer")
		b.allowWith(passphrase).shows("too late", "expired").photograph("browser-late")
	})
	w.absent("ran")
}
