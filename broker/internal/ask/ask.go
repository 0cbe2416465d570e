// Package ask shows a prompt to a person. It tries one channel after another, logs each answer, and limits how often an agent can ask.
package ask

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/broker/internal/pass"
	"keygrant/internal/approval"
	"keygrant/internal/audit"
	"keygrant/secrets"
)

// Channels are the ways to reach a person.
type Channels struct {
	Dialog Dialog
	// Terminal is nil if this process must not use its terminal for prompts.
	Terminal Dialog
	// Phone returns the channel for a stored pairing.
	Phone func(pairing []byte) (approval.Remote, error)
	// Browser returns the channel that shows a page through a caller's OpenURL.
	Browser func(open func(ctx context.Context, url string) error) approval.Channel
}

// A Dialog is a channel that can tell beforehand whether it could be shown.
type Dialog interface {
	approval.Channel
	Check() error
}

// A Route says where a question may be answered. The zero Route is the default.
type Route struct {
	// Order and Timeout replace the default channels and how long each waits.
	Order   []string
	Timeout time.Duration
	// LocalOnly is set if only a person at this process may answer, and PhoneOnly if only the phone may.
	LocalOnly, PhoneOnly bool
}

// A Scope says what a request needs, and who may allow it.
type Scope struct {
	// Use is what the approval releases.
	Use keeper.Use
	// Grant says what may replace the prompt.
	Grant  grant.Scope
	Route  Route
	Caller approval.Caller
	Trail  *audit.Trail
}

// A Question is a prompt with its Scope.
type Question struct {
	Scope
	Prompt approval.Prompt
	// Pass is the pass that the prompt offers, if any.
	Pass *pass.Pass
}

var errDeniedTwice = errors.New("the same request was denied twice just now, so nobody was asked")

// ErrCovered means that a question was withdrawn because a new pass covers it. The caller must then call Reach on its Conclusion.
var ErrCovered = errors.New("a pass covered the request, but ended before it could run")

// An Answer is a person's verdict. The zero Answer denies.
type Answer struct {
	Verdict approval.Verdict
	// Values come with an Allow from `keygrant approve`, if this process has no key.
	Values keeper.Values
}

// An Asker asks the questions of one process.
type Asker struct {
	Channels Channels
	Store    *secrets.Store
	Keeper   *keeper.Keeper
	Grants   *grant.Table

	mu sync.Mutex
	// waiters are the questions that nobody has answered yet.
	waiters []*waiter
	// withdrawing counts the requests that are being withdrawn from the phone.
	withdrawing sync.WaitGroup
}

// Wait waits until finished requests are withdrawn from the phone.
func (a *Asker) Wait() { a.withdrawing.Wait() }

// Ask returns a person's answer, after it is logged. After an Allow, the caller must call q.Prompt.Conclusion.Reach when
// the action has succeeded or failed.
func (a *Asker) Ask(ctx context.Context, q *Question) (Answer, error) {
	if q.Caller.Asking != nil {
		q.Caller.Asking()
	}
	if a.Grants.Denials.TooMany(q.Grant.Key.Subject) {
		return Answer{Verdict: approval.Verdict{Why: errDeniedTwice}}, nil
	}
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	q.Prompt.Tracker = approval.NewStatusTracker(a.withdrawing.Go)
	q.Prompt.Lock = a.Keeper.Lock(q.Use.Catalog)
	q.Prompt.Ignored = func(why string) { q.recordIgnored(phoneChannel, why) }
	waiter, err := a.addWaiter(q)
	if err != nil {
		return Answer{}, err
	}
	defer a.removeWaiter(waiter)
	if err := q.Trail.Add(); err != nil {
		return Answer{}, err
	}

	e := &escalation{Asker: a, waiter: waiter, q: q}
	answer, err := e.run(ctx)
	if err == nil && answer.Verdict.Allows() || errors.Is(err, ErrCovered) {
		return answer, err
	}
	q.Trail.End()
	if err != nil {
		q.Prompt.Tracker.Finish(err)
		return Answer{}, err
	}
	a.Grants.Denials.Add(q.Grant.Key.Subject)
	q.Prompt.Tracker.Finish(answer.Verdict.Err())
	return answer, nil
}

// A NoChannelError means that a request could not be shown to anybody.
type NoChannelError struct {
	Reasons []string
	advice  string
}

func (e *NoChannelError) Error() string {
	return "nobody could be asked: " + strings.Join(e.Reasons, "; ") + ". " + e.advice
}

// advice tells the person how they can get a prompt with this home. It does not suggest a passphrase or a phone for a
// change to the store, because setting those up needs an approval too.
func (q *Question) advice() string {
	const atDesktop = "in a desktop session on this computer, where keygrant can show its dialog"
	const newHome = "With no desktop at all, set KEYGRANT_HOME to a new directory, and store your secrets there from a terminal"
	switch {
	case q.Prompt.Lock != nil || q.Prompt.Unguarded:
		return "Run this at a terminal, or " + atDesktop
	case q.Use.Capability != keeper.ChangeStore:
		const later = "To approve without one later, run `keygrant passphrase set` or `keygrant phone pair` there"
		return "Run this " + atDesktop + ". " + later + ". " + newHome
	default:
		return "Run this " + atDesktop + ". " + newHome
	}
}

func (q *Question) recordIgnored(channel, why string) {
	// The request keeps waiting even if this cannot be logged.
	_ = q.Trail.Add(audit.Record{Event: audit.Verdict, Channel: channel, Verdict: audit.Ignored, Detail: why})
}

// A reply is the result of asking on one channel.
type reply struct {
	answer Answer
	detail string
	err    error
}

func (r reply) record() audit.Record {
	v := r.answer.Verdict
	record := audit.Record{Event: audit.Verdict, Channel: v.By, Detail: r.detail}
	_, unavailable := errors.AsType[*approval.UnavailableError](r.err)
	switch {
	case errors.Is(r.err, approval.ErrSilence):
		record.Verdict = audit.Unanswered
	case errors.Is(r.err, context.Canceled):
		record.Verdict = audit.Cancelled
	case unavailable:
		record.Verdict, record.Detail = audit.Unavailable, r.err.Error()
	case r.err != nil:
		record.Verdict, record.Detail = audit.Failed, r.err.Error()
	case v.Allows():
		record.Verdict = audit.Allowed
	case v.Why != nil:
		record.Verdict, record.Detail = audit.Denied, v.Why.Error()
	default:
		record.Verdict = audit.Denied
		if v.Note != "" {
			record.Detail = strings.TrimPrefix(r.detail+"; note: "+audit.Clip(v.Note, approval.MaxNote), "; ")
		}
	}
	return record
}
