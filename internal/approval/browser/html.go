package browser

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"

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

// writeEnding says what became of a request. late is set if this tab gave an answer that did not count.
func writeEnding(w http.ResponseWriter, e approval.Ending, late bool) {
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
		title = "No ending yet"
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
