package approval

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A State is a request's status in one word. The phone's page depends on these values.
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

// A Status says how a request ended, or that it is still pending.
type Status struct {
	State State `json:"state"`
	// Text explains the status in a sentence or two.
	Text string `json:"text"`
	// Pass is set if the answer gave a pass.
	Pass bool `json:"pass,omitempty"`
	// Waits is set with Pending while the request can be answered somewhere else.
	Waits bool `json:"waits,omitempty"`
}

// Overrode reports whether the request ended differently from what v asked for, because v came too late.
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

// A StatusTracker reports a request's Status to every channel that showed it. A channel's own verdict is not final:
// another channel may answer first or later, and the broker may still refuse what was allowed.
type StatusTracker struct {
	// PassOffered is set if the person could have chosen a pass, and PassGiven once they have one.
	PassOffered, PassGiven bool

	// where is where the request was answered, such as "on the phone".
	where    string
	spawn    func(func())
	finished chan struct{}

	mu     sync.Mutex
	latest Status
	// changed is closed and replaced whenever latest changes.
	changed chan struct{}
}

// NewStatusTracker returns a pending StatusTracker. Follow runs its loop through spawn, which must not block.
func NewStatusTracker(spawn func(func())) *StatusTracker {
	c := &StatusTracker{spawn: spawn, finished: make(chan struct{}), changed: make(chan struct{})}
	c.latest = Status{State: Pending, Text: notHere + " When the computer last reported, it had not ended."}
	return c
}

const notHere = "This request can no longer be answered here."

// WaitsAt records where the request can be answered now, such as "in a dialog".
func (c *StatusTracker) WaitsAt(places string) {
	// The text includes the time, since a message stays on a phone even if this process is killed.
	now := time.Now().Format("15:04 MST")
	c.report(Status{State: Pending, Waits: true, Text: notHere + " As of " + now + ", it still waits " + places + "."})
}

// Answered records where a person answered. The request is pending until the broker calls Finish.
func (c *StatusTracker) Answered(where string) {
	c.where = where
	c.report(Status{State: Pending, Text: "This request was answered " + where + ". When the computer last reported, it had not ended."})
}

// Finish sets the final status. A nil error means that the request went ahead. Only the first call counts.
func (c *StatusTracker) Finish(err error) {
	e := statusOf(c.where, err)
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
		close(c.finished)
	}
}

// Await returns the final status, or the current one after timeout.
func (c *StatusTracker) Await(timeout time.Duration) Status {
	e, _ := c.await(timeout)
	return e
}

func (c *StatusTracker) await(timeout time.Duration) (e Status, changed <-chan struct{}) {
	select {
	case <-c.finished:
	case <-time.After(timeout):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.changed
}

// Follow calls notify with the final status, in the background. Before that, it calls it with each pending status
// that lasts over a second. It is for a channel that has stopped asking.
func (c *StatusTracker) Follow(notify func(Status)) {
	c.spawn(func() {
		for {
			e, changed := c.await(time.Second)
			notify(e)
			if e.State != Pending {
				return
			}
			<-changed
		}
	})
}

func statusOf(where string, err error) Status {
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
