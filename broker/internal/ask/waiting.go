package ask

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/internal/sys/control"
)

const maxWaiting = 8

// ErrEnded means that a request was answered or withdrawn some other way.
var ErrEnded = errors.New("the request is no longer waiting, so it cannot be answered here: `keygrant audit` shows how it ended")

type waiter struct {
	question *Question
	since    time.Time
	channels []string
	// fromApprove is nil while `keygrant approve` may not answer.
	fromApprove chan reply
	left        chan struct{}
}

func (a *Asker) addWaiter(q *Question) (*waiter, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiters) >= maxWaiting {
		return nil, fmt.Errorf("%d requests are already waiting for an answer, which is the limit: wait for one of them", maxWaiting)
	}
	w := &waiter{question: q, since: time.Now(), left: make(chan struct{})}
	a.waiters = append(a.waiters, w)
	return w, nil
}

func (a *Asker) updateWaiter(w *waiter, channels []string, fromApprove chan reply) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.channels, w.fromApprove = channels, fromApprove
}

func (a *Asker) removeWaiter(w *waiter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(w.left)
	a.waiters = slices.DeleteFunc(a.waiters, func(other *waiter) bool { return other == w })
}

// shownWaiters returns a copy of each waiter that has reached a channel.
func (a *Asker) shownWaiters() (now []waiter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, w := range a.waiters {
		if w.channels != nil {
			now = append(now, *w)
		}
	}
	return now
}

// Waiting lists the questions that nobody has answered yet.
func (a *Asker) Waiting() []control.Waiting {
	list := []control.Waiting{}
	for _, w := range a.shownWaiters() {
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
	for _, w := range a.shownWaiters() {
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

// Submit delivers an answer from `keygrant approve`, which runs as pid. It returns how the request ended.
func (a *Asker) Submit(answer control.Answer, pid int) (approval.Status, error) {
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
			return w.question.Prompt.Tracker.Await(control.Timeout / 2), nil
		case <-w.left:
			return approval.Status{}, ErrEnded
		case <-time.After(50 * time.Millisecond): // the request is between two channels
		}
	}
}
