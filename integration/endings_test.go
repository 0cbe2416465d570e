//go:build linux

package integration

import (
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
)

// cutOff makes the page's network fail, as it does in flight mode, until window.backOnline is called.
const cutOff = `(() => {
	const real = fetch, tell = (value, event) => {
		Object.defineProperty(navigator, "onLine", {value, configurable: true})
		dispatchEvent(new Event(event))
	}
	window.fetch = () => Promise.reject(new TypeError("Failed to fetch"))
	window.backOnline = () => { window.fetch = real; tell(true, "online") }
	tell(false, "offline")
})()`

// hurriedFromNow is hurried, for a page that is open already.
const hurriedFromNow = "(() => " + hurried + ")()"

// longCommand has nearly as many characters as a command may have, and they take many rows.
var longCommand = "printenv LIVE_KEY | wc -c #" + strings.Repeat(" and so on", 195)

// addPassProject gives the project a secret that a pass can cover, and one for production.
func (w *world) addPassProject() {
	w.write("package.json", "{}")
	w.set("DEV_KEY", value+"-dev", "--project", "--env", "development")
	w.set("LIVE_KEY", value+"-live", "--project", "--env", "production")
}

func (a *agent) inDevelopment(command string) *pending {
	return a.run(command, "secrets", []string{"DEV_KEY"})
}

func (a *agent) inProduction(command string) *pending {
	return a.run(command, "secrets", []string{"LIVE_KEY"}, "env", "production")
}

func (b *browser) typesNote(text string) *browser {
	b.eval(`document.querySelector(".note").open = true`)
	must(b.w.t, chromedp.Do(b.ctx, chromedp.SendKeys("[name=note]", text)))
	return b
}

// drawingSteps checks how the phone's page or the browser's draws a request.
func drawingSteps(w *world, a *agent, name string, open func() *browser) {
	w.step("a script is labelled as one", func(t *testing.T) {
		w.write("about this request", "true\n")
		call := a.inDevelopment(`sh "about this request"`)
		defer call.cancel()
		b := open().shows("Details: about this request").photograph(name + "-script")
		equal(t, b.eval(`[...document.querySelectorAll("article summary, figcaption")].map(e => e.textContent)`),
			"the script about this request,Details: the script about this request,Details: about this request")
	})
	w.step("the banner comes first", func(t *testing.T) {
		call := a.inProduction(longCommand)
		defer call.cancel()
		b := open().shows("PRODUCTION").photograph(name + "-long")
		equal(t, b.eval(`document.querySelector("article").firstChild.textContent`), "PRODUCTION")
		equal(t, b.eval(`document.querySelector(".danger").getBoundingClientRect().bottom < innerHeight / 4`), "true")
	})
}

func TestThePhonePageSaysOnlyWhatIsSo(t *testing.T) {
	w := emptyDesk(t)
	w.addPassProject()
	n := w.ntfy("NTFY_CACHE_FILE=" + w.root + "/cache.db")
	p := w.pair(n)
	p.inject(recorded)
	a := w.with("DISPLAY=").agent()

	drawingSteps(w, a, "phone", func() *browser { return p.reads() })
	w.step("a plain Allow gets there before the pass", func(t *testing.T) {
		call := a.inDevelopment("echo first")
		p.reads("echo first").tap(passButton).settled().eval(unsent)
		p.tap("Allow").shows("Sending your answer")
		approve := w.start("approve")
		w.dialog("echo first").allow()
		call.succeeds()
		p.shows("was allowed on the computer").photograph("phone-no-pass")
		has(t, p.textOf("main"), "Your answer came too late", "No pass was given")
		approve.exits(0, "No pass was given")
	})
	w.step("the phone is offline", func(t *testing.T) {
		call := a.inDevelopment("echo offline")
		defer call.cancel()
		p.reads("echo offline").typesNote("use staging").eval(hurriedFromNow)
		p.eval(cutOff)
		p.shows("This phone is offline", "echo offline").photograph("phone-offline")
		p.eval(`document.dispatchEvent(new Event("resume"))`)
		p.shows("Your note is kept").photograph("phone-offline-long")
		equal(t, p.textOf("h1"), "This phone is offline")
		lacks(t, p.eval("said"), "No reply from the computer")
		p.eval("backOnline()")
		p.shows("echo offline")
		equal(t, p.textOf("#trouble")+p.eval(`document.querySelector("[name=note]").value`), "use staging")
		p.tap("Deny")
		call.fails("denied", "use staging")
	})
	w.step("the relay is down", func(t *testing.T) {
		call := a.inDevelopment("echo down")
		defer call.cancel()
		p.reads("echo down").typesNote("not now")
		n.kill()
		defer func() {
			if !n.running() {
				n.start()
			}
		}()
		p.shows("The ntfy server cannot be reached", "echo down").photograph("phone-relay-down")
		equal(t, p.eval(`getComputedStyle(document.querySelector(".primary")).borderStyle`), "dashed")
		p.tap("Deny").shows("Sending your answer")
		n.start()
		call.fails("denied", "not now")
	})
	w.step("the relay hangs", func(t *testing.T) {
		call := a.inDevelopment("echo hung")
		defer call.cancel()
		p.reads("echo hung").eval(hurriedFromNow)
		n.signal(syscall.SIGSTOP)
		defer n.signal(syscall.SIGCONT)
		p.tap("Deny").shows("cannot tell whether your answer arrived").photograph("phone-relay-hung")
		equal(t, p.textOf("h1"), "The ntfy server is not available")
		n.signal(syscall.SIGCONT)
		call.fails("denied")
	})
	w.step("the request moves on", func(t *testing.T) {
		w.write(configFile, "approval: {channelOrder: [phone, dialog], timeoutSeconds: 1}")
		defer w.write(configFile, "{}")
		call := w.agent().inDevelopment("echo moved")
		defer call.cancel()
		p.reads("no longer be answered here").photograph("phone-moved")
		has(t, p.textOf("main"), "Still waiting", "still waits in a dialog")
	})
	w.step("a pass is given", func(t *testing.T) {
		call := a.inDevelopment("echo pass")
		p.reads("echo pass").tap(passButton).settled().tap("Allow").shows("was allowed on the phone").photograph("phone-pass-given")
		has(t, p.textOf("main"), "Allowed, with a pass", "A pass was given")
		call.succeeds()
	})
	w.step("the pairing link after unpair", func(t *testing.T) {
		w.start("phone", "unpair").exits(0)
		p.open(p.invitation).shows("This link has been used").photograph("phone-unpaired")
		has(t, p.textOf("main"), "cannot tell whether the phone is still paired")

		defer p.inject(hurried)()
		n.env = n.env[:1]
		n.restart()
		p.open(p.invitation).shows("cannot tell", "whether this phone is paired")
		lacks(t, p.eval("said"), "Already paired")
	})
}

func TestTheBrowserPageSaysOnlyWhatIsSo(t *testing.T) {
	w := emptyDesk(t)
	w.addPassProject()
	w.setPassphrase()
	w = w.with("DISPLAY=")
	const order = "approval: {channelOrder: [elicitation_url, block_and_wait]"
	w.write(configFile, order+"}")
	b, links := w.browser(), make(chan string, 9)
	b.w = w
	a := w.connect(modern, opener(links, "accept"), "mcp")
	open := func() *browser { return b.open(<-links) }

	drawingSteps(w, a, "browser", open)
	w.step("Allow in one tab, and Deny in another", func(t *testing.T) {
		call := a.inDevelopment("echo tabs")
		link := <-links
		b.open(link).shows("echo tabs")
		tab, closeTab := chromedp.NewContext(b.ctx)
		t.Cleanup(closeTab)
		other := &browser{w: w, ctx: tab}
		other.open(link).allowWith(passphrase).shows("was allowed")
		call.succeeds()
		b.tap("Deny").shows("was allowed in the browser").photograph("browser-other-tab")
		equal(t, b.textOf(".bad h1"), "Your answer came too late")
		equal(t, other.reload().shows("No pass was given").textOf(".good h1"), "Allowed")
	})
	w.step("a note outlasts a wrong passphrase", func(*testing.T) {
		call := a.inDevelopment("echo note")
		open().typesNote(`"><b>no`).allowWith("guess").shows("Wrong passphrase").tap("Deny").shows("was denied")
		call.fails("denied", `"><b>no`)
	})
	w.step("a plain Allow gets there before the pass", func(t *testing.T) {
		call := a.inDevelopment("echo first")
		open().tap(passButton).shows("Back").settled()
		approve := w.terminal("approve").approves()
		call.succeeds()
		b.allowWith(passphrase).shows("was allowed on the computer")
		has(t, b.textOf("main"), "Your answer came too late", "No pass was given")
		approve.sees("No pass was given").exits(0)
	})
	w.step("the wait runs out while approve can answer", func(t *testing.T) {
		w.write(configFile, order+", timeoutSeconds: 5}")
		defer w.write(configFile, order+"}")
		call := a.inDevelopment("echo slow")
		defer call.cancel()
		open().shows("echo slow")
		w.until("the next channel", func() bool { return strings.Contains(a.progress.String(), "keygrant approve") })
		b.tap("Deny").shows("no longer be answered here").photograph("browser-still-waiting")
		has(t, b.textOf("main"), "Still waiting", "too late for this page", "still waits through `keygrant approve`")
		call.cancel()
		b.shows("nothing ran")
	})
	w.step("approve says that the script changed", func(*testing.T) {
		w.write("a.sh", "true")
		call := a.inDevelopment("sh a.sh")
		<-links
		approve := w.terminal("approve").sees("sh a.sh")
		w.write("a.sh", "touch ran")
		approve.approves().sees("not carried out", "changed").exits(1)
		call.fails("error", "changed")
	})
	w.step("a terminal has the banner first, and in view", func(*testing.T) {
		call := a.inProduction(longCommand)
		defer call.cancel()
		<-links
		w.terminalShell("-c", `stty rows 24 cols 80; exec "$KG" approve`).
			sees("!! PRODUCTION", "printenv LIVE_KEY", "Allow covers", "!! PRODUCTION", "Passphrase to allow").enters("").exits(77)
	})
	w.step("a pass is given", func(t *testing.T) {
		call := a.inDevelopment("echo pass")
		open().tap(passButton).shows("Back").settled().allowWith(passphrase).shows("was allowed").photograph("browser-pass-given")
		has(t, b.textOf("main"), "Allowed, with a pass", "A pass was given")
		call.succeeds()
	})
}

func TestTelegramSaysWhetherAPassWasGiven(t *testing.T) {
	w := emptyDesk(t)
	w.addPassProject()
	b := w.pairTelegram()
	a := w.with("DISPLAY=").agent()

	w.write("about this request", "true\n")
	call := a.inDevelopment(`sh "about this request"`)
	m := b.message(`sh "about this request"`)
	has(t, m["text"].(string), "the script about this request\n│ true")
	has(t, b.answer(b.tap(owner, m, "Allow")), "No pass was given")
	call.succeeds()

	call = a.inDevelopment("echo pass")
	b.tap(owner, b.message("echo pass"), passButton)
	second := b.message("without asking?")
	w.until("the second Allow to count", func() bool { return !strings.Contains(b.answer(b.tap(owner, second, "Allow")), "just changed") })
	call.succeeds()
	b.message("A pass was given")
}

func TestWithNoDisplayTheAdviceWorks(t *testing.T) {
	w := desk(t)
	headless := w.with("DISPLAY=")
	refused := headless.terminal("passphrase", "set").sees("nobody could be asked", "in a desktop session", "KEYGRANT_HOME")
	refused.exits(77)
	lacks(t, refused.screen.String(), "passphrase set", "phone pair")
	doctor := headless.start("doctor")
	doctor.wait()
	has(t, doctor.stdout.String(), "nobody can approve")
	lacks(t, doctor.stdout.String(), "; or run `keygrant passphrase set`")

	// Each step that it names is taken here.
	newHome := headless.with("KEYGRANT_HOME=" + w.root + "/home/new")
	set := newHome.terminal("set", "K").sees("New passphrase").enters(passphrase).sees("again").enters(passphrase)
	set.sees("K").enters(value).exits(0)
	newHome.terminal("exec", "K", "--", "true").approves().exits(0)
	w.setPassphrase()
	headless.terminal("exec", "K", "--", "true").approves().exits(0)
}
