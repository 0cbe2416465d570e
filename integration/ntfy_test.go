//go:build linux

package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
)

// An ntfyServer is the real ntfy on loopback. It keeps its messages in memory.
type ntfyServer struct {
	w            *world
	address, url string
	token        string
	env          []string
	*process
}

func (w *world) ntfy(env ...string) *ntfyServer {
	w.t.Helper()
	need(w.t, "ntfy")
	n := &ntfyServer{w: w, address: freeAddress(w), env: append([]string{"NTFY_VISITOR_REQUEST_LIMIT_BURST=100000"}, env...)}
	n.url = "http://" + n.address
	n.start()
	return n
}

func (n *ntfyServer) start() {
	n.w.t.Helper()
	n.w.write(n.w.root+"/ntfy.yml", "")
	n.process = n.w.spawn(n.w.with(n.env...).command("ntfy", "serve", "--config", n.w.root+"/ntfy.yml", "--listen-http", n.address))
	n.w.until("ntfy", func() bool { return strings.Contains(n.call("GET", "v1/health", ""), "true") })
}

// restart makes ntfy forget every message.
func (n *ntfyServer) restart() {
	n.kill()
	n.start()
}

func (n *ntfyServer) call(method, path, body string) string {
	request, err := http.NewRequestWithContext(n.w.t.Context(), method, n.url+"/"+path, strings.NewReader(body))
	must(n.w.t, err)
	if n.token != "" {
		request.Header.Set("Authorization", "Bearer "+n.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return string(data)
}

type ntfyMessage struct {
	Event, Message, Click string
	Sequence              string `json:"sequence_id"`
}

func (n *ntfyServer) messages(topic string) (list []ntfyMessage) {
	for line := range strings.Lines(n.call("GET", topic+"/json?poll=1", "")) {
		var m ntfyMessage
		must(n.w.t, json.Unmarshal([]byte(line), &m))
		list = append(list, m)
	}
	return list
}

// A phone is a browser with the ntfy app beside it.
type phone struct {
	*browser
	server               *ntfyServer
	push, request, reply string
	opened               []string
	// page is the address of the published page, and invitation the link that paired the phone.
	page, invitation string
}

// pair takes a phone through pairing, on the page that keygrant writes.
func (w *world) pair(n *ntfyServer, entries ...string) *phone {
	w.t.Helper()
	p := &phone{browser: w.browser(), server: n}
	w.start("phone", "page", w.root+"/site").exits(0)
	site := httptest.NewServer(http.FileServer(http.Dir(w.root + "/site")))
	w.t.Cleanup(site.Close)

	p.page = strings.Replace(site.URL, "127.0.0.1", "localhost", 1) + "/"
	pairing, link := p.invite(w)
	p.invitation = link
	p.open(link).shows("Pair this phone").photograph("pair").tap("Create a passkey").shows("Compare the fingerprint").photograph("fingerprint")
	d := w.dialog("same fingerprint")
	equal(w.t, d.subject(), p.textOf(".fingerprint"))
	d.allow(entries...)
	p.push = p.shows("Paired").photograph("paired").textOf(".topic")
	pairing.exits(0, p.push)

	// These are what an eavesdropper on the server would learn.
	topics, err := evalAsync(p.browser, `import("./passkey.js").then(async m => { const [box] = m.knownMailboxes(); return await box.topic("request") + " " + await box.topic("reply") })`)
	must(w.t, err)
	p.request, p.reply, _ = strings.Cut(topics, " ")
	return p
}

// invite starts `phone pair`, and returns its link.
func (p *phone) invite(w *world) (pairing *process, link string) {
	w.t.Helper()
	args := []string{"phone", "pair", "--page", p.page, "--ntfy", p.server.url}
	if p.server.token != "" {
		args = append(args, "--ntfy-token")
	}
	pairing = w.pipe(p.server.token, args...)
	w.until("the link", func() bool {
		link = regexp.MustCompile(`http\S+\n`).FindString(pairing.stdout.String())
		return link != "" || !pairing.running()
	})
	has(w.t, pairing.stdout.String()+pairing.stderr.String(), "█▀")
	return pairing, strings.TrimSpace(link)
}

// notified waits for a new notification, and returns its link.
func (p *phone) notified() (link string) {
	p.w.t.Helper()
	p.w.until("a notification", func() bool {
		for _, m := range p.server.messages(p.push) {
			if m.Click != "" && !slices.Contains(p.opened, m.Click) {
				link = m.Click
			}
		}
		return link != ""
	})
	p.opened = append(p.opened, link)
	return link
}

func (p *phone) reads(texts ...string) *browser {
	p.w.t.Helper()
	return p.open(p.notified()).shows(texts...)
}

func (p *phone) withdrawn() (n int) {
	for _, m := range p.server.messages(p.push) {
		if m.Event == "message_delete" {
			n++
		}
	}
	return n
}
