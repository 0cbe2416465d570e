package browser

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"

	"keygrant/internal/approval"
	"keygrant/phone/page"
)

func writePage(w http.ResponseWriter, status int, body string) {
	style, _ := page.Files.ReadFile("style.css") // it is embedded
	sum := sha256.Sum256(style)
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'; form-action 'self'; frame-ancestors 'none'; style-src 'sha256-"+
		base64.StdEncoding.EncodeToString(sum[:])+"'")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>keygrant</title>`+
		`<style>%s</style><header><span class="brand">keygrant</span></header><main>%s</main></html>`, style, body)
}

func writeState(w http.ResponseWriter, status int, tone, title, text string) {
	mark := map[string]string{"good": "✓", "bad": "✕", "plain": "···"}[tone]
	const section = `<section class="state %s"><div class="mark" aria-hidden="true">%s</div><h1>%s</h1><p>%s</p></section>`
	writePage(w, status, fmt.Sprintf(section, tone, mark, title, html.EscapeString(text)))
}

// writeStatus writes the page that shows a request's status. late is set if this tab's answer did not count.
func writeStatus(w http.ResponseWriter, e approval.Status, late bool) {
	if e.State == approval.Pending {
		w.Header().Set("Refresh", "2")
	}
	tone, title := "plain", "No longer waiting"
	switch {
	case e.Waits && late:
		title, e.Text = "Still waiting", "Your answer came too late for this page. "+e.Text
	case e.Waits:
		title = "Still waiting"
	case late:
		tone, title = "bad", "Your answer came too late"
	case e.State == approval.Pending:
		title = "No result yet"
	case e.State == approval.Allowed && e.Pass:
		tone, title = "good", "Allowed, with a pass"
	case e.State == approval.Allowed:
		tone, title = "good", "Allowed"
	case e.State == approval.Denied:
		tone, title = "bad", "Denied"
	case e.State == approval.Failed:
		tone, title = "bad", "Not carried out"
	case e.State == approval.Expired:
		title = "Expired"
	}
	writeState(w, http.StatusOK, tone, title, e.Text)
}

// A form is the part of a page that takes the answer.
type form struct {
	secret string
	// note is what was typed for the agent before a wrong passphrase.
	note  string
	tries int
	// atPass is set on the second prompt, whose Allow gives the pass.
	atPass bool
}

func writeRequest(w http.ResponseWriter, v approval.View, f form) {
	shown := v
	if f.atPass {
		shown = v.Pass.Request
	}
	writePage(w, http.StatusOK, article(shown)+f.markup(v))
}

func article(v approval.View) string {
	var b strings.Builder
	class := ""
	if v.Danger != "" {
		class = "dangerous"
	}
	fmt.Fprintf(&b, `<article class="%s">`, class)
	if v.Danger != "" {
		fmt.Fprintf(&b, `<p class="danger">%s</p>`, html.EscapeString(v.Danger))
	}
	if v.SubjectFirst && len(v.Subject) > 0 {
		fmt.Fprintf(&b, `<pre class="subject leads">%s</pre>`, markup(v.Subject))
	}
	fmt.Fprintf(&b, "<h1>%s</h1>", markup(v.Question))
	for _, warning := range v.Warnings {
		fmt.Fprintf(&b, `<p class="warning">%s</p>`, markup(warning))
	}
	b.WriteString(list(v.Notes))
	if !v.SubjectFirst && len(v.Subject) > 0 {
		fmt.Fprintf(&b, `<pre class="subject">%s</pre>`, markup(v.Subject))
	}
	for _, d := range v.Excerpts {
		fmt.Fprintf(&b, "<figure><figcaption>%s</figcaption>%s</figure>", html.EscapeString(d.Label), listing(d))
	}
	b.WriteString(list(v.Facts))
	if len(v.Claims) > 0 {
		fmt.Fprintf(&b, `<blockquote class="claims"><p>%s</p>%s</blockquote>`, approval.ClaimsHeading, list(v.Claims))
	}
	for _, d := range v.Documents {
		fmt.Fprintf(&b, "<details><summary>Details: %s</summary>%s</details>", html.EscapeString(d.Label), listing(d))
	}
	return b.String() + "</article>"
}

func (f form) markup(v approval.View) string {
	var b strings.Builder
	// A disabled first button makes Return in a field do nothing, as in the dialog.
	fmt.Fprintf(&b, `<form method="post"><button disabled hidden></button>`+
		`<input type="hidden" name="form" value="%s"><input type="hidden" name="try" value="%d">`, f.secret, f.tries)
	// The note's field is collapsed, so that it cannot be mistaken for the passphrase's.
	if v.MaxNote > 0 {
		open := ""
		if f.note != "" {
			open = " open"
		}
		fmt.Fprintf(&b, `<details class="note"%s><summary>Add a note</summary><label>The agent reads this if you deny`, open)
		fmt.Fprintf(&b, `<input name="note" maxlength="%d" autocomplete="off" value="%s">`, v.MaxNote, html.EscapeString(f.note))
		b.WriteString("</label></details>")
	}
	// The focus brings the field, and what is wrong with it, into view.
	focus, problem := "", ""
	if f.tries > 0 {
		focus, problem = " autofocus", fmt.Sprintf("Wrong passphrase. Tries left: %d.", approval.Tries-f.tries)
	}
	fmt.Fprintf(&b, `<label>Passphrase, to allow<input type="password" name="passphrase" autocomplete="off"%s></label>`+
		`<p class="hint bad" role="alert">%s</p>`, focus, problem)
	const deny = `<button name="verdict" value="deny">Deny</button>`
	if f.atPass {
		b.WriteString(`<div class="buttons settling">` + deny + `<button class="primary" name="verdict" value="pass">Allow</button>` +
			`<a class="button" href="?">Back</a>`)
	} else {
		b.WriteString(`<div class="buttons">` + deny + `<button class="primary" name="verdict" value="allow">Allow</button>`)
		if v.Pass != nil {
			fmt.Fprintf(&b, `<a class="button" href="?%s">%s</a>`, passQuery, html.EscapeString(v.Pass.Button))
		}
	}
	return b.String() + "</div></form>"
}

func list(facts []approval.FactView) string {
	var b strings.Builder
	for _, fact := range facts {
		fmt.Fprintf(&b, "<dt>%s</dt><dd>%s</dd>", html.EscapeString(fact.Label), markup(fact.Text))
	}
	return "<dl>" + b.String() + "</dl>"
}

func listing(d approval.FactView) string {
	if !d.Diff {
		return "<pre>" + markup(d.Text) + "</pre>"
	}
	changes := map[byte]string{'+': "added", '-': "removed"}
	var b strings.Builder
	start := 0
	for i, span := range d.Text {
		if strings.HasSuffix(span.Text, "\n") || i == len(d.Text)-1 {
			fmt.Fprintf(&b, `<span class="%s">%s</span>`, changes[d.Text[start].Text[0]], markup(d.Text[start:i+1]))
			start = i + 1
		}
	}
	return `<pre class="diff">` + b.String() + "</pre>"
}

func markup(spans []approval.Span) string {
	return approval.Markup(spans, html.EscapeString, `<span class="sign">%s</span>`)
}
