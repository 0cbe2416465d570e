// Package browser is the elicitation_url channel: a page on loopback that the
// MCP client opens for the person.
//
// The client is not trusted to answer. It learns only a link, which belongs to
// the first browser that opens it, and the page's Allow takes the passphrase.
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
	// Open has the client offer the link. A nil error says only that it did.
	Open func(ctx context.Context, url string) error
}

// Ask implements approval.Channel. The prompt must have a Lock.
func (c Channel) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	v := &visit{prompt: p, form: rand.Text(), result: make(chan result, 2), told: make(chan struct{})}
	link, err := loopback.add(v)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("no page can be served: %v", err)
	}
	defer p.Tracker.Follow(v.tell)
	defer v.close()
	go func() {
		if err := c.Open(ctx, link); errors.Is(err, approval.ErrDenied) {
			v.result <- result{verdict: approval.Verdict{Why: err}}
		} else if err != nil {
			v.result <- result{err: err}
		}
	}()
	select {
	case r := <-v.result:
		return r.verdict, r.err
	case <-ctx.Done():
		return approval.Verdict{}, ctx.Err()
	}
}

const (
	// passQuery is the query of the page that shows a request's pass.
	passQuery = "pass"
	// lateQuery is that of a tab whose answer was not taken. Other tabs may have given the one that was.
	lateQuery = "late"
)

// A result is what Ask returns.
type result struct {
	verdict approval.Verdict
	err     error
}

// A choice is what a post says, apart from the passphrase.
type choice struct{ button, note string }

// A visit is one request's page. A post only ever redirects to it, so that a
// reload or Back repeats nothing.
type visit struct {
	result chan result
	// told is closed once there is an ending to show.
	told chan struct{}
	// form is the secret that a post must hold. Unlike a cookie, it goes to no other port.
	form string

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
	// choice is that of the last post that counted, as an answer or as a try.
	choice choice
	// given is the answer that the page passed on, if any.
	given  *approval.Verdict
	ending approval.Status
}

func (v *visit) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.prompt = nil
}

func (v *visit) tell(e approval.Status) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ending.State == "" {
		close(v.told)
	}
	v.ending = e
}

func matches(secret, given string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(given)) == 1
}

func (v *visit) show(w http.ResponseWriter, r *http.Request) {
	if v.showWaiting(w, r) {
		return
	}
	select {
	case <-v.told:
	case <-r.Context().Done():
		return
	}
	v.mu.Lock()
	ending, given := v.ending, v.given
	v.mu.Unlock()
	overtaken := given != nil && ending.Overrode(*given)
	writeEnding(w, ending, overtaken || r.URL.RawQuery == lateQuery)
}

// showWaiting returns false if the request no longer waits here.
func (v *visit) showWaiting(w http.ResponseWriter, r *http.Request) bool {
	const cookieName = "keygrant"
	v.mu.Lock()
	prompt, tries, note, first := v.prompt, v.tries, v.choice.note, v.browser == ""
	if first {
		v.browser = rand.Text()
	}
	browser := v.browser
	v.mu.Unlock()
	if prompt == nil {
		return false
	}
	if cookie, err := r.Cookie(cookieName); !first && (err != nil || !matches(browser, cookie.Value)) {
		writeState(w, http.StatusGone, "plain", "Opened in another browser",
			"Only the browser that opened this link first can answer, and it needs cookies. "+
				"Answer there, or cancel the call in your agent and ask again.")
		return true
	}
	//nolint:gosec // loopback has no TLS
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: browser, Path: r.URL.Path, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	atPass := r.URL.RawQuery == passQuery && prompt.Pass != nil
	if atPass {
		v.mu.Lock()
		v.passGuard = &approval.Guard{Shown: time.Now()}
		v.mu.Unlock()
	}
	writeRequest(w, prompt.View(), form{secret: v.form, note: note, tries: tries, atPass: atPass})
	return true
}

// answer takes a post, and reports whether the page had stopped taking answers.
func (v *visit) answer(fields url.Values, now time.Time) (late bool) {
	verdict, passphrase, note := fields.Get("verdict"), fields.Get("passphrase"), fields.Get("note")
	v.mu.Lock()
	defer v.mu.Unlock()
	post := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", verdict, fields.Get("try"), passphrase))
	chosen := choice{button: verdict, note: note}
	switch {
	case v.prompt == nil:
		return v.given == nil || chosen != v.choice // the same again is a double click
	case post == v.lastPost: // so is this
		return false
	case verdict == "pass" && (v.passGuard == nil || !v.passGuard.Settled(now)): // it was meant for the prompt before
		return false
	}
	v.choice = chosen
	var r result
	if verdict == "allow" || verdict == "pass" {
		switch err := v.prompt.Lock.Open(passphrase); {
		case err == nil:
			r.verdict = approval.Verdict{Outcome: approval.Allow, Pass: verdict == "pass"}
		case errors.Is(err, approval.ErrWrongPassphrase):
			v.lastPost = post
			v.tries++
			if v.tries < approval.Tries {
				return false
			}
			r.verdict.Why = err
		default:
			r.err = err
		}
	} else {
		r.verdict = v.prompt.Denial(note)
	}
	v.prompt, v.given = nil, &r.verdict
	v.result <- r
	return false
}
