// Package phone asks a paired phone, through a service that keygrant does not run.
//
// With a passkey, ntfy carries an encrypted request to a static page, which signs
// the verdict. With Telegram, the user's own bot shows the request with buttons.
package phone

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"keygrant/internal/approval"
	"keygrant/internal/sys/endpoint"
)

const (
	// cleanupTimeout is how long withdrawing a request may take.
	cleanupTimeout = 3 * time.Second
	// maxIgnored is how many bad answers of one kind are audited for one request.
	maxIgnored = 5
	// maxDocuments is more than either service could carry, however well it compressed.
	maxDocuments = 1 << 20
)

// A pairing is the data that is stored, encrypted, for a phone. Exactly one field is set.
type pairing struct {
	Passkey  *passkey  `json:"passkey,omitempty"`
	Telegram *telegram `json:"telegram,omitempty"`
}

// A Candidate is a phone that has answered an invitation. It can approve nothing
// until a person has compared the fingerprint and the pairing is stored.
type Candidate struct {
	Summary, Fingerprint string
	Pairing              []byte
	// Finish tells the phone whether it was accepted.
	Finish func(accepted bool)
}

// Open returns the channel for a Candidate's Pairing.
func Open(home string, stored []byte) (approval.Remote, error) {
	var p pairing
	switch err := json.Unmarshal(stored, &p); {
	case err == nil && p.Passkey != nil:
		p.Passkey.inbox = inboxOf(home)
		return p.Passkey, nil
	case err == nil && p.Telegram != nil:
		p.Telegram.inbox = inboxOf(home)
		return p.Telegram, nil
	}
	return nil, errors.New("the phone's pairing cannot be read: pair it again")
}

// cleanupContext returns a context for a final message to the phone. It works even after ctx has ended.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// fingerprint returns the first 80 bits of a hash, in groups.
func fingerprint(hash [32]byte) string {
	return fmt.Sprintf("%X %X %X %X %X", hash[0:2], hash[2:4], hash[4:6], hash[6:8], hash[8:10])
}

func machineName() string {
	name, _ := os.Hostname()
	return approval.Line(name)
}

func checkURL(what, text string) (*url.URL, error) {
	u := endpoint.Parse(text)
	if u == nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("the address of %s must look like https://example.com/path", what)
	}
	if !endpoint.Secure(u) {
		return nil, fmt.Errorf("the address of %s must begin with https://", what)
	}
	return u, nil
}

// ignoredRecorder returns a function that audits bad answers, up to maxIgnored of each kind.
func ignoredRecorder(p *approval.Prompt) func(why string) {
	times := map[string]int{}
	return func(why string) {
		times[why]++
		if times[why] <= maxIgnored {
			p.Ignored(why)
		}
	}
}

// expired compares by the wall clock, because the monotonic clock stops while the machine sleeps.
func expired(deadline time.Time) bool { return time.Now().Round(0).After(deadline.Round(0)) }
