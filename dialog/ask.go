package dialog

import (
	"context"
	"errors"
	"time"

	"keygrant/internal/approval"
)

const (
	longestRead = 5 * time.Minute
	// startUp is how long a window is taken to need to appear, where keygrant cannot see it.
	startUp = time.Second
)

var (
	errTooSoon = errors.New("that came too soon to count: wait a moment")
	errTyping  = errors.New("that may have been stray typing: wait a few seconds")
)

// A retryError is an entry or an answer after which the window is shown again, with the reason.
type retryError struct {
	error
	// stray is set if it may not have been meant for this window, and so costs no try.
	stray bool
}

// An asking is one prompt's windows, up to its verdict.
type asking struct {
	desktop desktop
	timeout time.Duration
	prompt  *approval.Prompt
	// request is the prompt's own, or its pass's.
	request *approval.Request
	turn    *turn
	wrong   int
	// attended is set once the person has done something here on purpose.
	attended bool
	// notice says why the window is back.
	notice error
}

// run gives the person their time afresh after a wrong entry or after reading, but not after a stray answer.
func (a *asking) run(ctx context.Context) (approval.Verdict, error) {
	for a.attended = false; ; a.attended = true {
		pressed, err := a.untilDeliberate(ctx)
		if _, wrong := errors.AsType[*retryError](err); wrong {
			a.wrong++
			if a.wrong == approval.Tries {
				return approval.Verdict{Why: a.notice}, nil
			}
			continue
		}
		if err != nil {
			return approval.Verdict{}, err
		}
		switch pressed {
		case allowButton:
			return approval.Verdict{Outcome: approval.Allow, Pass: a.atPass()}, nil
		case passButton:
			a.request = &a.prompt.Pass.Request
		case backButton:
			a.request = &a.prompt.Request
		case readButton:
			if err := a.read(ctx); err != nil {
				return approval.Verdict{}, err
			}
		case noteButton:
			return approval.Verdict{Note: a.note(ctx)}, nil
		default:
			return approval.Verdict{}, nil
		}
	}
}

func (a *asking) atPass() bool { return a.request != &a.prompt.Request }

func (a *asking) note(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return a.desktop.note(ctx)
}

func (a *asking) otherButtons() (others []labelled) {
	r := a.request
	if r.TakesNote {
		others = append(others, labelled{noteButton, "Deny with a note…"})
	}
	if a.atPass() {
		others = append(others, labelled{backButton, "Back"})
	}
	if len(r.Documents)+len(r.Details) > 0 {
		others = append(others, labelled{readButton, "Details"})
	}
	if r.Pass != nil {
		others = append(others, labelled{passButton, r.Pass.Button})
	}
	return others
}

func (a *asking) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, max(a.timeout, longestRead), approval.ErrSilence)
	defer cancel()
	return a.desktop.read(ctx, a.request)
}

func (a *asking) untilDeliberate(ctx context.Context) (button, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, a.timeout, approval.ErrSilence)
	defer cancel()
	for ctx.Err() == nil {
		pressed, err := a.showOnce(ctx)
		retry, again := errors.AsType[*retryError](err)
		a.notice = nil
		if again {
			a.notice = retry.error
		}
		if !again || !retry.stray {
			return pressed, err
		}
	}
	return denyButton, context.Cause(ctx)
}

func (a *asking) window(locked bool) (window, error) {
	p := a.prompt
	w := window{others: a.otherButtons(), partial: len(a.request.Documents) > 0, attended: a.attended}
	if locked {
		w.fields = []string{"Passphrase"}
	}
	if p.Input != nil {
		w.fields = append(w.fields, p.Input.Labels()...)
	}
	request := *a.request
	if a.notice != nil {
		request.Question = approval.Sentence(a.notice) + " " + request.Question
	}
	var fits bool
	if w.rows, fits = request.Layout(a.desktop.screen(len(w.fields))); !fits {
		return w, approval.Unavailable("the request is too large to show whole in a dialog (put the command in a script)")
	}
	return w, nil
}

func (a *asking) showOnce(ctx context.Context) (button, error) {
	locked := a.prompt.Locked()
	w, err := a.window(locked)
	if err != nil {
		return denyButton, err
	}
	guardNow := w.watchGuard()
	pressed, err := a.desktop.show(ctx, w)
	guard, now := guardNow(), time.Now()
	if err != nil {
		return denyButton, err
	}
	if pressed.button == allowButton && len(w.fields) > 0 && pressed.typed[0] == "" {
		pressed.button = denyButton // some systems take Return in an empty field for Allow
	}
	// Typing gives neither the passphrase nor the same text twice by chance.
	typedTwice := a.prompt.Input != nil && a.prompt.Input.Twice
	provable := pressed.button == allowButton && (locked || typedTwice)
	switch {
	case pressed.button != denyButton && pressed.button != noteButton && !a.turn.held():
		return denyButton, errTurnLost // it lay under another process's dialog, and may have caught a click meant for that
	case guard.HasKeyboard && !guard.Deliberate(now) && !provable:
		return denyButton, &retryError{errTyping, true}
	case !guard.Settled(now):
		return denyButton, &retryError{errTooSoon, true}
	case pressed.button != allowButton:
		return pressed.button, nil
	}
	return a.take(pressed.typed, locked, !guard.Deliberate(now))
}

// take passes on what was typed with an Allow.
func (a *asking) take(typed []string, locked, maybeStray bool) (button, error) {
	if locked {
		if err := a.prompt.Lock.Open(typed[0]); errors.Is(err, approval.ErrWrongPassphrase) {
			return denyButton, &retryError{err, maybeStray}
		} else if err != nil {
			return denyButton, err
		}
		typed = typed[1:]
	}
	if a.prompt.Input == nil {
		return allowButton, nil
	}
	if err := a.prompt.Input.Take(typed); err != nil {
		return denyButton, &retryError{err, maybeStray}
	}
	return allowButton, nil
}
