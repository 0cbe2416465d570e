// Package browser is the elicitation_url channel: a page on loopback that the MCP client opens for the person.
//
// The client is not trusted to answer. It learns only a link, which works only in the first browser that opens it,
// and Allow on the page needs the passphrase.
package browser

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"keygrant/internal/approval"
)

// A Channel shows prompts through one client.
type Channel struct {
	// Open asks the client to offer the link. A nil error means only that it did so, not that the person approved.
	Open func(ctx context.Context, url string) error
}

// Ask implements approval.Channel. The prompt must have a Lock.
func (c Channel) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	rp := &requestPage{prompt: p, csrfToken: rand.Text(), result: make(chan result, 2), hasStatus: make(chan struct{})}
	link, err := loopback.add(rp)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("no page can be served: %rp", err)
	}
	defer p.Tracker.Follow(rp.setStatus)
	defer rp.close()
	go func() {
		if err := c.Open(ctx, link); errors.Is(err, approval.ErrDenied) {
			rp.result <- result{verdict: approval.Verdict{Why: err}}
		} else if err != nil {
			rp.result <- result{err: err}
		}
	}()
	select {
	case r := <-rp.result:
		return r.verdict, r.err
	case <-ctx.Done():
		return approval.Verdict{}, ctx.Err()
	}
}

const (
	// passQuery is the query of the page that shows a request's pass.
	passQuery = "pass"
	// lateQuery is the query of a tab whose answer came too late. Another tab may have given the answer that counted.
	lateQuery = "late"
)

// A result is what Ask returns.
type result struct {
	verdict approval.Verdict
	err     error
}

// A choice is the content of a POST, apart from the passphrase.
type choice struct{ button, note string }

// A requestPage is the state of one request's page. Every POST redirects to it, so that Reload and Back repeat nothing.
type requestPage struct {
	result chan result
	// hasStatus is closed once there is a status to show.
	hasStatus chan struct{}
	// csrfToken must be in every POST. A cookie would not do, as browsers send those to other ports too.
	csrfToken string

	mu sync.Mutex
	// prompt is nil once the page can no longer answer.
	prompt *approval.Prompt
	// browser is the cookie of the browser that opened the link first.
	browser string
	tries   int
	// passGuard is nil until the prompt of the pass has been shown.
	passGuard *approval.Guard
	// lastPost is a hash of the last wrong entry.
	lastPost [sha256.Size]byte
	// choice is from the last POST that counted, as an answer or as a wrong try.
	choice choice
	// given is the verdict that this page returned, if any.
	given  *approval.Verdict
	status approval.Status
}

func (rp *requestPage) close() {
	rp.mu.Lock()
	defer rp.mu.Unlock()
	rp.prompt = nil
}

func (rp *requestPage) setStatus(e approval.Status) {
	rp.mu.Lock()
	defer rp.mu.Unlock()
	if rp.status.State == "" {
		close(rp.hasStatus)
	}
	rp.status = e
}

func secretsEqual(secret, given string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(given)) == 1
}

func (rp *requestPage) show(w http.ResponseWriter, r *http.Request) {
	if rp.showWaiting(w, r) {
		return
	}
	select {
	case <-rp.hasStatus:
	case <-r.Context().Done():
		return
	}
	rp.mu.Lock()
	status, given := rp.status, rp.given
	rp.mu.Unlock()
	overridden := given != nil && status.Overrode(*given)
	writeStatus(w, status, overridden || r.URL.RawQuery == lateQuery)
}

// showWaiting writes the prompt. It writes nothing and returns false if the page can no longer answer.
func (rp *requestPage) showWaiting(w http.ResponseWriter, r *http.Request) bool {
	const cookieName = "keygrant"
	rp.mu.Lock()
	prompt, tries, note, first := rp.prompt, rp.tries, rp.choice.note, rp.browser == ""
	if first {
		rp.browser = rand.Text()
	}
	browser := rp.browser
	rp.mu.Unlock()
	if prompt == nil {
		return false
	}
	if cookie, err := r.Cookie(cookieName); !first && (err != nil || !secretsEqual(browser, cookie.Value)) {
		writeState(w, http.StatusGone, "plain", "Opened in another browser",
			"Only the browser that opened this link first can answer, and it needs cookies. "+
				"Answer there, or cancel the call in your agent and ask again.")
		return true
	}
	//nolint:gosec // loopback has no TLS
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: browser, Path: r.URL.Path, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	atPass := r.URL.RawQuery == passQuery && prompt.Pass != nil
	if atPass {
		rp.mu.Lock()
		rp.passGuard = &approval.Guard{Shown: time.Now()}
		rp.mu.Unlock()
	}
	writeRequest(w, prompt.View(), form{secret: rp.csrfToken, note: note, tries: tries, atPass: atPass})
	return true
}

// answer handles a POST, and reports whether it came after the page had stopped taking answers.
func (rp *requestPage) answer(fields url.Values, now time.Time) (late bool) {
	verdict, passphrase, note := fields.Get("verdict"), fields.Get("passphrase"), fields.Get("note")
	rp.mu.Lock()
	defer rp.mu.Unlock()
	post := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", verdict, fields.Get("try"), passphrase))
	chosen := choice{button: verdict, note: note}
	switch {
	case rp.prompt == nil:
		return rp.given == nil || chosen != rp.choice // the same again is a double click
	case post == rp.lastPost: // so is this
		return false
	case verdict == "pass" && (rp.passGuard == nil || !rp.passGuard.Settled(now)): // it was meant for the prompt before
		return false
	}
	rp.choice = chosen
	var r result
	if verdict == "allow" || verdict == "pass" {
		switch err := rp.prompt.Lock.Open(passphrase); {
		case err == nil:
			r.verdict = approval.Verdict{Outcome: approval.Allow, Pass: verdict == "pass"}
		case errors.Is(err, approval.ErrWrongPassphrase):
			rp.lastPost = post
			rp.tries++
			if rp.tries < approval.Tries {
				return false
			}
			r.verdict.Why = err
		default:
			r.err = err
		}
	} else {
		r.verdict = rp.prompt.Denial(note)
	}
	rp.prompt, rp.given = nil, &r.verdict
	rp.result <- r
	return false
}
