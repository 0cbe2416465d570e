//go:build linux

package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
)

// Scripts that change what a page experiences.
const (
	// sixMinutesOn is past any request's expiry.
	sixMinutesOn = `{ const now = Date.now; Date.now = () => now() + 360e3 }`
	// hurried spares a test the wait for a computer that will not speak.
	hurried = `{ const set = setTimeout; window.setTimeout = (f, ms) => set(f, ms / 20) }`
	// recorded keeps in window.said all that the page has ever shown.
	recorded = `window.said = ""; new MutationObserver(() => said += document.body?.textContent).observe(document, {childList: true, subtree: true})`
	// unsent keeps what the page posts in window.kept, where it never arrives.
	unsent = `window.fetch = (url, options) => new Promise(() => window.kept = options.body)`
)

func (p *phone) ask(args ...string) *process {
	return p.w.with("DISPLAY=").start(append([]string{"exec", "K", "--"}, args...)...)
}

func (p *phone) lifecycle(state page.SetWebLifecycleStateState) {
	_, err := chromedp.Call(p.ctx, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
	must(p.w.t, err)
}

func TestALateLinkClaimsOnlyWhatTheComputerSaid(t *testing.T) {
	w := desk(t)
	n := w.ntfy("NTFY_CACHE_FILE=" + w.root + "/cache.db")
	p := w.pair(n)
	p.inject(recorded)
	exec := p.ask("true")
	p.reads().tap("Allow")
	exec.exits(0)
	link := p.opened[0]
	late := func(name string, do func()) {
		w.step(name, func(t *testing.T) {
			defer p.inject(sixMinutesOn)()
			do()
			lacks(t, p.eval("said"), "nothing ran", "Expired")
		})
	}

	late("on a slow network", func() {
		defer p.inject(hurried)()
		n.signal(syscall.SIGSTOP)
		defer n.signal(syscall.SIGCONT)
		p.open(link).shows("cannot tell", "cannot be reached")
		n.signal(syscall.SIGCONT)
		p.shows("Already allowed")
	})
	late("while ntfy restarts", func() {
		defer p.inject(hurried)()
		n.kill()
		p.open(link).shows("cannot tell")
		n.start()
		p.shows("Already allowed")
	})
	late("after ntfy forgets", func() {
		defer p.inject(hurried)()
		n.env = n.env[:1]
		n.restart()
		p.open(link).shows("cannot tell", "keygrant audit").photograph("silent").tap("Check again").shows("cannot tell")
	})
	late("after the dialog allowed what the phone let lapse", func() {
		w.write(configFile, "approval: {channelOrder: [phone, dialog], timeoutSeconds: 1}")
		defer w.write(configFile, "{}")
		exec := w.start("exec", "K", "--", "true")
		link, d := p.notified(), w.dialog()
		p.open(link).shows("Still waiting").photograph("pending")
		d.allow()
		exec.exits(0)
		p.shows("allowed on the computer").reload().shows("allowed on the computer")
	})
	w.step("in a page that was suspended", func(t *testing.T) {
		exec := p.ask("echo", "suspended")
		p.reads("echo suspended").eval(sixMinutesOn)
		p.lifecycle(page.SetWebLifecycleStateStateFrozen)
		approve := w.start("approve")
		w.dialog().allow()
		approve.exits(0)
		exec.exits(0)
		p.lifecycle(page.SetWebLifecycleStateStateActive)
		lacks(t, p.shows("allowed on the computer").eval("said"), "nothing ran", "Expired")
	})
}

func TestThePhoneSaysWhatBecameOfAnAnswer(t *testing.T) {
	w := desk(t)
	n := w.ntfy()
	p := w.pair(n)
	p.inject(recorded)

	for name, clock := range map[string]string{"fast": sixMinutesOn, "slow": strings.Replace(sixMinutesOn, "+", "-", 1)} {
		w.step("a "+name+" clock", func(t *testing.T) {
			defer p.inject(clock)()
			exec := p.ask("echo", name)
			left := p.reads("echo "+name, " left").textOf("#clock")
			equal(t, left > "4:00 left" && left <= "5:00 left", true)
			p.tap("Allow").shows("Allowed")
			exec.exits(0)
		})
	}
	w.step("reload, Back and a double click", func(t *testing.T) {
		exec := p.ask("echo", "again")
		p.reads("echo again").reload().shows("echo again").leaveAndReturn().shows("echo again").doubleClick("Allow").shows("Allowed")
		equal(t, exec.exits(0), "again\n")
		p.reload().shows("Already allowed")
	})
	w.step("two requests at once", func(t *testing.T) {
		first := p.ask("echo", "first")
		link := p.notified()
		second := p.ask("echo", "second")
		p.reads("echo second").tap("Deny").shows("Denied")
		p.open(link).shows("echo first").tap("Allow").shows("Allowed")
		first.exits(0)
		second.exits(77)
		lacks(t, w.story(), "ignored")
	})
	w.step("Allow after the script changed", func(t *testing.T) {
		w.write("a.sh", "true")
		exec := p.ask("sh", "a.sh")
		p.reads("sh a.sh")
		w.write("a.sh", "touch ran")
		p.tap("Allow").shows("Not carried out", "changed").photograph("failed")
		exec.exits(125)
		lacks(t, p.eval("said"), "Allowed")
	})
	w.step("Deny while another device allows", func(*testing.T) {
		exec := p.ask("echo", "raced")
		sign := func(verdict string) string {
			p.shows("echo raced").eval(unsent)
			p.tap(verdict).shows("Sending your answer")
			w.until("the answer", func() bool { return p.eval("window.kept") != "undefined" })
			return p.eval("kept")
		}
		p.reads()
		allow := sign("Allow")
		p.reload()
		sign("Deny")
		n.call("POST", p.reply, allow)
		p.shows("Your answer did not count", "was allowed").photograph("overtaken")
		exec.exits(0)
	})
	w.step("a killed exec", func(t *testing.T) {
		defer p.inject(hurried)()
		exec := p.ask("touch", "ran")
		link := p.notified()
		exec.kill()
		p.open(link).shows("No reply from the computer", "may have stopped")
		lacks(t, p.eval("said"), "Allow")
	})
	w.step("an exec that is suspended, and goes on", func(*testing.T) {
		defer p.inject(hurried)()
		exec := p.ask("echo", "resumed")
		link := p.notified()
		exec.signal(syscall.SIGSTOP)
		p.open(link).shows("No reply from the computer")
		exec.signal(syscall.SIGCONT)
		p.shows("echo resumed").tap("Allow")
		exec.exits(0)
	})
	w.step("a damaged link", func(*testing.T) {
		link := p.opened[0]
		p.open(p.page + "#r=%%%").shows("damaged").photograph("damaged")
		p.open(link[:len(link)-9]).shows("damaged").photograph("locked").tap("Open").shows("This link is damaged")
	})
	w.step("the daily quota", func(*testing.T) {
		n.env = append(n.env, "NTFY_VISITOR_MESSAGE_DAILY_LIMIT=1")
		n.restart()
		w.until("the quota", func() bool { return strings.Contains(n.call("POST", "other", "x"), "42908") })
		w.start("phone", "pair", "--page", p.page, "--ntfy", n.url).exits(1, "daily message quota")
		p.ask("true").exits(77, "daily message quota")
		p.open(p.opened[0]).shows("daily message quota")
	})
	w.absent("ran")
}

func TestAPairingLinkWorksOnce(t *testing.T) {
	w := desk(t)
	n := w.ntfy()
	p := w.pair(n)
	passkeys := func() (names []string) {
		got, err := chromedp.Call(p.ctx, webauthn.GetCredentials, webauthn.GetCredentialsParams{AuthenticatorID: p.authenticator})
		must(w.t, err)
		for _, c := range got.Credentials {
			names = append(names, c.UserName)
		}
		return names
	}

	w.step("opened again", func(t *testing.T) {
		p.reload().shows("has been used", p.push)
		p.open(p.invitation).shows("has been used", p.push).photograph("already-paired")
		equal(t, p.eval(`document.querySelectorAll("button").length`), "0")
		w.start("status").exits(0, p.push)
	})
	w.step("opened again after ntfy forgets", func(*testing.T) {
		defer p.inject(hurried)()
		n.restart()
		p.open(p.invitation).shows("cannot tell")
	})
	w.step("cancelled", func(*testing.T) {
		pairing, link := p.invite(w)
		p.open(link).shows("Pair this phone")
		pairing.signal(syscall.SIGINT)
		p.shows("Not paired", "cancelled").photograph("not-paired").reload().shows("Not paired")
	})
	w.step("killed", func(*testing.T) {
		defer p.inject(hurried)()
		pairing, link := p.invite(w)
		pairing.kill()
		p.open(link).shows("No reply from the computer", "keygrant phone pair")
	})
	w.step("damaged", func(*testing.T) {
		for _, link := range []string{strings.Replace(p.invitation, "pair=", "pair=!", 1), strings.Split(p.invitation, "&s=")[0], strings.Split(p.invitation, "&pair=")[0]} {
			p.open(link).shows("This link is damaged")
		}
	})
	w.step("a second home", func(t *testing.T) {
		other := w.with("KEYGRANT_HOME=" + w.root + "/home/work")
		pairing, link := p.invite(other)
		p.open(link).tap("Create a passkey").shows("Compare the fingerprint").reload().shows("Compare the fingerprint")
		p.open(link).shows("This link has been used").photograph("used")
		d := w.dialog()
		lacks(t, p.textOf("body"), d.subject())
		d.deny()
		pairing.exits(77)
		p.shows("Not paired", "did not allow")
		has(t, fmt.Sprint(passkeys()), "~/.config/keygrant", "~/work", p.push[:13])
	})
	w.step("the passkey still works", func(*testing.T) {
		test := w.start("phone", "test")
		p.reads("This is a test").tap("Allow")
		test.exits(0, p.push)
	})
}
