package dialog

import (
	"context"
	"errors"
	"time"

	"keygrant/internal/approval"
)

const (
	detailsTimeout = 5 * time.Minute
	// assumedStartTime is how long a window is assumed to take to appear, on systems where keygrant cannot detect that.
	assumedStartTime = time.Second
)

var (
	errTooSoon     = errors.New("that answer came too soon to count: wait a moment")
	errStrayTyping = errors.New("that may have been stray typing: wait a few seconds")
)

// A retryError rejects an entry or an answer. The window is shown again, with the error's text.
type retryError struct {
	error
	// stray is set if the input may have been meant for another window. It then does not count as a wrong try.
	stray bool
}

// A promptSession shows the windows of one prompt, until there is a verdict.
type promptSession struct {
	desktop desktop
	timeout time.Duration
	prompt  *approval.Prompt
	// request is the one on screen: the prompt's own, or that of its pass.
	request *approval.Request
	lock    *dialogLock
	wrong   int
	// expected is set once the person has answered one of these windows on purpose, and so expects the next.
	expected bool
	// notice says why the window is shown again.
	notice error
}

// run shows windows until there is a verdict. The timeout restarts after a wrong entry or a button such as Details,
// but not after a stray answer.
func (s *promptSession) run(ctx context.Context) (approval.Verdict, error) {
	for s.expected = false; ; s.expected = true {
		pressed, err := s.awaitDeliberateAnswer(ctx)
		if _, wrong := errors.AsType[*retryError](err); wrong {
			s.wrong++
			if s.wrong == approval.Tries {
				return approval.Verdict{Why: s.notice}, nil
			}
			continue
		}
		if err != nil {
			return approval.Verdict{}, err
		}
		switch pressed {
		case allowButton:
			return approval.Verdict{Outcome: approval.Allow, Pass: s.atPass()}, nil
		case passButton:
			s.request = &s.prompt.Pass.Request
		case backButton:
			s.request = &s.prompt.Request
		case detailsButton:
			if err := s.showDetails(ctx); err != nil {
				return approval.Verdict{}, err
			}
		case noteButton:
			return approval.Verdict{Note: s.note(ctx)}, nil
		default:
			return approval.Verdict{}, nil
		}
	}
}

func (s *promptSession) atPass() bool { return s.request != &s.prompt.Request }

func (s *promptSession) note(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.desktop.note(ctx)
}

func (s *promptSession) otherButtons() (others []labelledButton) {
	r := s.request
	if r.TakesNote {
		others = append(others, labelledButton{noteButton, "Deny with a note…"})
	}
	if s.atPass() {
		others = append(others, labelledButton{backButton, "Back"})
	}
	if len(r.Documents)+len(r.Details) > 0 {
		others = append(others, labelledButton{detailsButton, "Details"})
	}
	if r.Pass != nil {
		others = append(others, labelledButton{passButton, r.Pass.Button})
	}
	return others
}

func (s *promptSession) showDetails(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, max(s.timeout, detailsTimeout), approval.ErrSilence)
	defer cancel()
	return s.desktop.showDetails(ctx, s.request)
}

// awaitDeliberateAnswer shows the window again after each stray answer, until one counts or the timeout passes.
func (s *promptSession) awaitDeliberateAnswer(ctx context.Context) (button, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, approval.ErrSilence)
	defer cancel()
	for ctx.Err() == nil {
		pressed, err := s.showOnce(ctx)
		retry, again := errors.AsType[*retryError](err)
		s.notice = nil
		if again {
			s.notice = retry.error
		}
		if !again || !retry.stray {
			return pressed, err
		}
	}
	return denyButton, context.Cause(ctx)
}

func (s *promptSession) window(locked bool) (window, error) {
	p := s.prompt
	w := window{others: s.otherButtons(), expected: s.expected}
	if locked {
		w.fields = []string{"Passphrase"}
	}
	if p.Input != nil {
		w.fields = append(w.fields, p.Input.Labels()...)
	}
	request := *s.request
	if s.notice != nil {
		request.Question = approval.Sentence(s.notice) + " " + request.Question
	}
	var fits bool
	if w.rows, fits = request.Layout(s.desktop.screen(len(w.fields))); !fits {
		return w, approval.Unavailable("the request is too large to show whole in a dialog (put the command in a script)")
	}
	return w, nil
}

func (s *promptSession) showOnce(ctx context.Context) (button, error) {
	locked := s.prompt.Locked()
	w, err := s.window(locked)
	if err != nil {
		return denyButton, err
	}
	guardNow := w.watchGuard()
	pressed, err := s.desktop.show(ctx, w)
	guard, now := guardNow(), time.Now()
	if err != nil {
		return denyButton, err
	}
	if pressed.button == allowButton && len(w.fields) > 0 && pressed.typed[0] == "" {
		pressed.button = denyButton // some systems take Return in an empty field for Allow
	}
	// Stray typing cannot produce the passphrase, or the same text twice.
	typedTwice := s.prompt.Input != nil && s.prompt.Input.Twice
	cannotBeStray := pressed.button == allowButton && (locked || typedTwice)
	switch {
	case pressed.button != denyButton && pressed.button != noteButton && !s.lock.held():
		return denyButton, errLockLost // another dialog was on top, and the click may have been for that
	case guard.HasKeyboard && !guard.Deliberate(now) && !cannotBeStray:
		return denyButton, &retryError{errStrayTyping, true}
	case !guard.Settled(now):
		return denyButton, &retryError{errTooSoon, true}
	case pressed.button != allowButton:
		return pressed.button, nil
	}
	return s.submit(pressed.typed, locked, !guard.Deliberate(now))
}

// submit checks the passphrase, if one is needed, and passes the other entries to the prompt's Input.
func (s *promptSession) submit(typed []string, locked, maybeStray bool) (button, error) {
	if locked {
		if err := s.prompt.Lock.Open(typed[0]); errors.Is(err, approval.ErrWrongPassphrase) {
			return denyButton, &retryError{err, maybeStray}
		} else if err != nil {
			return denyButton, err
		}
		typed = typed[1:]
	}
	if s.prompt.Input == nil {
		return allowButton, nil
	}
	if err := s.prompt.Input.Take(typed); err != nil {
		return denyButton, &retryError{err, maybeStray}
	}
	return allowButton, nil
}
