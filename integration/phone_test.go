//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
)

// away is a machine whose dialog nobody answers.
func (w *world) away() *world { return w.with("KEYGRANT_APPROVAL_TIMEOUT_MS=100") }

func TestSilenceMovesToThePhone(t *testing.T) {
	w := desk(t)
	p := w.pair(w.ntfy())
	w.start("status").exits(0, "a passkey for localhost")

	a := w.away().agent()
	const command = `echo curl -u "$K:" https://api.stripe.com/v1/balance`
	call := a.run(command, "reason", "Check the test balance")
	p.reads("Allow it to use 1 secret?", "Real values", command, w.dir, "15 minutes", " left").photograph("request")
	has(t, a.progress.String(), "in a dialog", "on the phone")
	p.tap("Allow").shows("Allowed").photograph("allowed")
	call.succeeds("[K:REDACTED]")
	a.run(command).succeeds()
	has(t, w.story(), "request unanswered@dialog allowed@phone exit request grant exit")
	w.until("the notification to go", func() bool { return p.withdrawn() == 1 })
	p.open(p.opened[0]).shows("Already allowed").photograph("already")
	lacks(t, fmt.Sprint(p.server.messages(p.push), p.server.messages(p.request), p.server.messages(p.reply)), "stripe", value, w.dir)

	// Safari clears a site's storage after a week; the passkey then opens the request.
	p.eval("localStorage.clear()")
	exec := w.away().start("exec", "K", "--", "touch", "ran")
	p.reads("Your passkey opens this link").tap("Open").shows("touch ran", "this run only").tap("Deny").shows("Denied").photograph("denied")
	exec.exits(77, "on the phone", "denied")

	exec = w.start("exec", "K", "--", "touch", "ran")
	w.dialog().deny()
	lacks(t, exec.stderr.String(), "phone")
	exec.exits(77)
	equal(t, p.withdrawn(), 2)
	w.absent("ran")

	test := w.start("phone", "test")
	p.reads("This is a test").tap("Allow")
	test.exits(0, "the phone works")

	exec = w.away().start("exec", "K", "--", "touch", "ran")
	p.reads("touch ran")
	w.start("phone", "unpair").exits(0)
	p.tap("Allow").shows("Not carried out", "unpaired").photograph("unpaired")
	exec.exits(77, "unpaired")
	w.start("phone", "test").exits(1, "keygrant phone pair")
	w.start("status").exits(0, "not paired")
	w.absent("ran")
}

func TestThePhoneShowsAnyCommandAsText(t *testing.T) {
	w := desk(t)
	p := w.pair(w.ntfy())
	a := w.with("DISPLAY=").agent()
	random, emoji := rand.New(rand.NewPCG(5, 6)), []rune("echo ")
	for len(emoji) < 2000 {
		emoji = append(emoji, rune(0x1f400+random.IntN(0xf0)))
	}
	const html = `echo '</pre><img src=x onerror="document.title=1"><script>document.title=2</script>&amp;'`
	for command, shown := range map[string]string{
		string(emoji): string(emoji), html: html,
		"echo a" + strings.Repeat(" ", 1900) + "tail": "echo a‹1900 spaces›tail",
		"echo a\u202eb\n\n\necho\tc":                  "echo a‹U+202E›b↵\n↵↵echo⇥c",
	} {
		call := a.run(command, "reason", html)
		p.reads("Allow it to use")
		equal(t, p.textOf(".subject"), shown)
		if strings.HasSuffix(command, "tail") {
			p.photograph("spaces")
		}
		equal(t, p.eval("document.title + document.querySelectorAll('main img, main script').length"), "keygrant0")
		p.tap("Allow")
		call.succeeds("exit status 0")
	}
}

func TestOnlyAFreshSignedVerdictCounts(t *testing.T) {
	w := desk(t)
	n := w.ntfy()
	p := w.pair(n)
	exec := w.away().start("exec", "K", "--", "touch", "ran")
	p.reads().tap("Allow")
	exec.exits(0)
	replies := n.messages(p.reply)
	earlier := replies[len(replies)-1].Message
	w.shell("rm ran").exits(0)

	exec = w.away().start("exec", "K", "--", "touch", "ran")
	p.reads("touch ran")
	ignored := func(why string) {
		t.Helper()
		w.until(why, func() bool { return strings.Contains(w.start("audit", "--verdict", "ignored").exits(0), why) })
	}
	n.call("POST", p.reply, earlier)
	ignored("replayed")
	equal(t, strings.Count(w.story(), "ignored@phone"), 1)
	for _, junk := range []string{"allow", `{"verdict":"deny"}`, "AAAA" + earlier[4:], strings.Repeat("A", 4000)} {
		n.call("POST", p.reply, junk)
	}
	ignored("altered")

	// Whoever has the mailbox key, but not the passkey, can seal a message but not sign it.
	_, err := evalAsync(p.browser, fmt.Sprintf(`import("./passkey.js").then(async m => {
		const [box] = m.knownMailboxes(), link = await box.open("link", location.hash.slice(3)), old = await box.open("to computer", %q)
		await box.send(link, {...old, id: link.id}, AbortSignal.timeout(9000)); return "" })`, earlier))
	must(t, err)
	ignored("did not sign")

	// A signature without user verification is not enough either.
	_, err = chromedp.Call(p.ctx, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: p.authenticator, IsBadUV: new(true)})
	must(t, err)
	p.tap("Allow").shows("Sending your answer")
	w.until("a second bad signature", func() bool { return strings.Count(w.start("audit").exits(0), "did not sign") == 2 })
	equal(t, exec.running(), true)
	w.absent("ran")

	_, err = chromedp.Call(p.ctx, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: p.authenticator})
	must(t, err)
	p.open(p.opened[1]).tap("Allow")
	exec.exits(0)
}

func TestTheWaitSurvivesARestartOfNtfy(t *testing.T) {
	w := desk(t)
	n := w.ntfy()
	p := w.pair(n)

	exec := w.away().start("exec", "K", "--", "echo", "opened after")
	link := p.notified()
	n.kill()
	n.start()
	p.open(link).shows("opened after").tap("Allow").shows("Allowed")
	exec.exits(0)

	exec = w.away().start("exec", "K", "--", "echo", "answered during")
	p.reads("answered during")
	n.kill()
	p.tap("Allow").shows("Sending your answer")
	n.start()
	exec.exits(0)
	p.shows("Allowed")

	n.kill()
	w.away().agent().run("true").fails("denied", "could not be reached", n.address)
}

func TestThePhoneDoesNotHoldUpTheDesk(t *testing.T) {
	w := desk(t)
	p := w.pair(w.ntfy())
	call := w.away().agent().run("echo from afar")
	p.reads("from afar")
	w.allowed("exec", "K", "--", "true").exits(0)

	approve := w.start("approve")
	w.dialog("echo from afar").allow()
	approve.exits(0)
	call.succeeds("from afar")
	p.shows("Already allowed", "on the computer")

	call = w.away().agent().run("touch ran")
	p.reads("touch ran")
	call.cancel()
	p.shows("No longer waiting").photograph("withdrawn")
	w.until("the notifications to go", func() bool { return p.withdrawn() == 2 })
}

func TestALockedServerUsesThePhoneOnceUnlocked(t *testing.T) {
	w := desk(t)
	auth := []string{"NTFY_AUTH_FILE=" + w.root + "/ntfy.db", "NTFY_AUTH_DEFAULT_ACCESS=deny-all"}
	n := w.ntfy(auth...)
	w.start("phone", "pair", "--page", "https://page.invalid/", "--ntfy", n.url).exits(1, "403")
	admin := w.with(append(auth, "NTFY_PASSWORD=made-up", "NTFY_CONFIG_FILE="+w.root+"/ntfy.yml")...)
	n.token = regexp.MustCompile(`tk_\w+`).FindString(admin.shell(`exec 2>&1; ntfy user add me && ntfy access me 'keygrant-*' rw && ntfy token add me`).exits(0))
	p := w.pair(n)
	w.setPassphrase()
	lacks(t, w.read(w.home+"/store.json"), n.token)

	w.away().agent().run("true").fails("no answer", "cannot supply the passphrase")

	w = w.with("DISPLAY=")
	a := w.agent()
	call := a.run(`echo "$K"`)
	w.until("the reason", func() bool { return strings.Contains(a.progress.String(), "keygrant unlock") })
	w.terminal("unlock", fmt.Sprint(a.cmd.Process.Pid)).sees("Give this server the key").approves().exits(0)
	p.reads(`echo "$K"`).tap("Allow")
	call.succeeds("[K:REDACTED]")
	equal(t, strings.Count(w.start("status").exits(0), "unlocked"), 1)
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	w := desk(t)
	n := w.ntfy()
	p := w.pair(n)
	n.kill()
	n.env = []string{"NTFY_VISITOR_REQUEST_LIMIT_BURST=2", "NTFY_VISITOR_REQUEST_LIMIT_REPLENISH=1s", "NTFY_LOG_LEVEL=debug"}
	n.start()
	for !strings.Contains(n.call("POST", "other", "x"), "42901") {
		continue
	}
	exec := w.away().start("exec", "K", "--", "true")
	following := regexp.MustCompile(`HTTP stream connection opened.*json\?since=`)
	w.until("a stream to open", func() bool { return following.MatchString(n.stderr.String()) })
	if refused := strings.Count(n.stderr.String(), "Connection closed with HTTP 429"); refused < 2 || refused > 4 {
		t.Errorf("%d requests were refused", refused)
	}
	n.kill()
	n.env = []string{"NTFY_VISITOR_REQUEST_LIMIT_BURST=100000"}
	n.start()
	p.reads().tap("Allow")
	exec.exits(0)
}

func TestAnEditedPairingIsNotUsed(t *testing.T) {
	w := desk(t)
	bot := w.pairTelegram()
	w.write(w.home+"/store.json", strings.Replace(w.read(w.home+"/store.json"), "Telegram account", "Another account", 1))
	w.away().start("exec", "K", "--", "true").exits(125, "store.json was edited")
	w.start("status").exits(0, "store.json was edited")
	equal(t, bot.count(), 2)
}
