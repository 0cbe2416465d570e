package approval

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A State is how a request ended, in a word. The phone's page knows these words.
type State string

// Only Allowed says that the request went ahead.
const (
	Allowed   State = "allowed"
	Denied    State = "denied"
	Expired   State = "expired"
	Withdrawn State = "withdrawn"
	Failed    State = "failed"
	// Pending is not final: the request has left a channel, and goes on without it.
	Pending State = "pending"
)

// An Status is what became of a request.
type Status struct {
	State State `json:"state"`
	// Text says it in a sentence or two.
	Text string `json:"text"`
	// Pass is set if the answer gave a pass.
	Pass bool `json:"pass,omitempty"`
	// Waits is set with Pending while the request can be answered somewhere else.
	Waits bool `json:"waits,omitempty"`
}

// Overtook reports whether the request ended otherwise than v asked, because v came too late.
func (e Status) Overrode(v Verdict) bool {
	switch e.State {
	case Allowed:
		return !v.Allows() || v.Pass != e.Pass
	case Denied:
		return v.Allows()
	case Expired, Withdrawn:
		return true
	default:
		return false
	}
}

// A StatusTracker carries a request's Ending to every channel that showed it. A
// channel's own verdict is not the ending: another channel may answer first or
// later, and the broker may still refuse what was allowed.
type StatusTracker struct {
	// PassOffered is set if the person could have chosen a pass, and PassGiven once they have one.
	PassOffered, PassGiven bool

	// where is where the request was answered, such as "on the phone".
	where   string
	later   func(func())
	reached chan struct{}

	mu     sync.Mutex
	latest Status
	// changed is closed and replaced whenever latest changes.
	changed chan struct{}
}

// NewStatusTracker returns a Conclusion whose followers run through later, which must not block.
func NewStatusTracker(later func(func())) *StatusTracker {
	c := &StatusTracker{later: later, reached: make(chan struct{}), changed: make(chan struct{})}
	c.latest = Status{State: Pending, Text: notHere + " When the computer last reported, it had not ended."}
	return c
}

const notHere = "This request can no longer be answered here."

// WaitsAt says where the request can be answered now, such as "in a dialog".
func (c *StatusTracker) WaitsAt(places string) {
	// A message on a phone outlasts a process that is killed, so it says when this was true.
	now := time.Now().Format("15:04 MST")
	c.report(Status{State: Pending, Waits: true, Text: notHere + " As of " + now + ", it still waits " + places + "."})
}

// Answered says where a person has answered. The broker has yet to act on it.
func (c *StatusTracker) Answered(where string) {
	c.where = where
	c.report(Status{State: Pending, Text: "This request was answered " + where + ". When the computer last reported, it had not ended."})
}

// Reach ends the request. A nil error says that it went ahead. Only the first call counts.
func (c *StatusTracker) Finish(err error) {
	e := endingOf(c.where, err)
	e.Pass = c.PassGiven
	switch {
	case c.PassGiven:
		e.Text += " A pass was given."
	case c.PassOffered && (e.State == Allowed || e.State == Failed):
		e.Text += " No pass was given."
	}
	c.report(e)
}

func (c *StatusTracker) report(e Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest.State != Pending {
		return
	}
	close(c.changed)
	c.latest, c.changed = e, make(chan struct{})
	if e.State != Pending {
		close(c.reached)
	}
}

// Await returns the ending, or else where the request stands once patience has run out.
func (c *StatusTracker) Await(patience time.Duration) Status {
	e, _ := c.await(patience)
	return e
}

func (c *StatusTracker) await(patience time.Duration) (e Status, changed <-chan struct{}) {
	select {
	case <-c.reached:
	case <-time.After(patience):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.changed
}

// Follow is for a channel that has stopped asking. It has tell called with the
// ending, and before that with Pending for each step that lasts over a second.
func (c *StatusTracker) Follow(tell func(Status)) {
	c.later(func() {
		for {
			e, changed := c.await(time.Second)
			tell(e)
			if e.State != Pending {
				return
			}
			<-changed
		}
	})
}

func endingOf(where string, err error) Status {
	const maxReason = 300
	switch {
	case err == nil:
		return Status{State: Allowed, Text: "This request was allowed " + where + "."}
	case errors.Is(err, ErrDenied) && errors.Is(err, ErrWrongPassphrase):
		return Status{State: Denied, Text: "This request was denied " + where + " after too many wrong passphrases, so nothing ran."}
	case errors.Is(err, ErrDenied) && where != "":
		return Status{State: Denied, Text: "This request was denied " + where + ", so nothing ran."}
	case err == ErrSilence: //nolint:errorlint // when wrapped, it has a reason that the person needs
		return Status{State: Expired, Text: "This request expired with no answer, so nothing ran."}
	case errors.Is(err, context.Canceled):
		return Status{State: Withdrawn, Text: "This request was withdrawn, so nothing ran."}
	}
	return Status{State: Failed, Text: "This request was not carried out: " + Shorten(Line(err.Error()), maxReason, "…") + "."}
}
