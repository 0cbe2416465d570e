package ask

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/sys/control"
)

const maxWaiting = 8

// ErrEnded means that a request was answered or withdrawn some other way.
var ErrEnded = errors.New("the request is no longer waiting, so no answer here counts: `keygrant audit` shows how it ended")

// A waitingList holds the questions that nobody has answered yet.
type waitingList struct {
	mu      sync.Mutex
	waiters []*waiter
}

type waiter struct {
	question *Question
	since    time.Time
	channels []string
	// fromApprove is nil while `keygrant approve` may not answer.
	fromApprove chan reply
	left        chan struct{}
}

func (l *waitingList) enter(q *Question) (*waiter, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiters) >= maxWaiting {
		return nil, fmt.Errorf("%d requests are already waiting for an answer, which is the limit: wait for one of them", maxWaiting)
	}
	w := &waiter{question: q, since: time.Now(), left: make(chan struct{})}
	l.waiters = append(l.waiters, w)
	return w, nil
}

func (l *waitingList) move(w *waiter, channels []string, fromApprove chan reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w.channels, w.fromApprove = channels, fromApprove
}

func (l *waitingList) leave(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(w.left)
	l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w })
}

// shown returns the waiters that have reached a channel, as they are now.
func (l *waitingList) shown() (now []waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.waiters {
		if w.channels != nil {
			now = append(now, *w)
		}
	}
	return now
}

// Waiting lists the questions that nobody has answered yet.
func (a *Asker) Waiting() []control.Waiting {
	list := []control.Waiting{}
	for _, w := range a.waiting.shown() {
		t := w.question.Trail
		list = append(list, control.Waiting{
			ID: t.ID(), Secrets: t.Request.Secrets, Command: t.Summary(), Dir: t.Request.Dir, Since: w.since, Channels: w.channels,
		})
	}
	return list
}

// Describe returns a waiting question, for `keygrant approve` to show.
func (a *Asker) Describe(id string) (*control.Offer, error) {
	offer, _, err := a.find(id)
	return offer, err
}

func (a *Asker) find(id string) (*control.Offer, waiter, error) {
	for _, w := range a.waiting.shown() {
		if w.question.Trail.ID() != id {
			continue
		}
		if w.fromApprove == nil {
			return nil, w, errors.New("that request can be answered only where it is shown")
		}
		offer := &control.Offer{ID: id, Request: w.question.Prompt.Request, Versions: versionsOf(w.question.Use)}
		if pass := w.question.Pass; pass != nil {
			offer.PassVersions = versionsOf(pass.Use)
		}
		return offer, w, nil
	}
	return nil, waiter{}, ErrEnded
}

func versionsOf(use keeper.Use) map[string]string {
	versions := map[string]string{}
	for _, entry := range use.Entries {
		versions[entry.ID()] = entry.Version()
	}
	return versions
}

// Take passes on the answer of `keygrant approve`, which runs as pid, and returns what came of it.
func (a *Asker) Take(answer control.Answer, pid int) (approval.Status, error) {
	for {
		offer, w, err := a.find(answer.ID)
		if err != nil {
			return approval.Status{}, err
		}
		r := reply{detail: fmt.Sprintf("keygrant approve (process %d)", pid)}
		r.answer.Verdict = approval.Verdict{By: terminalChannel, Note: answer.Note}
		catalog := w.question.Use.Catalog
		r.answer.Verdict.Pass = keeper.IsAnswer(catalog, keeper.SignPass, offer.Bytes(), answer.Allow)
		if r.answer.Verdict.Pass || keeper.IsAnswer(catalog, keeper.SignAnswer, offer.Bytes(), answer.Allow) {
			r.answer.Verdict.Outcome, r.answer.Values = approval.Allow, answer.Values
		} else if answer.Allow != nil {
			w.question.recordIgnored(terminalChannel, "an Allow that was not signed with this home's key")
			return approval.Status{}, errors.New("the answer was not signed with this home's key")
		}
		select {
		case w.fromApprove <- r:
			return w.question.Prompt.Tracker.Await(control.Patience / 2), nil
		case <-w.left:
			return approval.Status{}, ErrEnded
		case <-time.After(50 * time.Millisecond): // it is between two channels
		}
	}
}
