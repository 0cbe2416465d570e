package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// An Outcome is what a person decided.
type Outcome int

// Deny is the zero value, so that only code that names Allow can allow.
const (
	Deny Outcome = iota
	Allow
)

// A Verdict is a person's answer. The zero value denies.
type Verdict struct {
	Outcome Outcome
	// Pass is set with an Allow that was given at the prompt of the request's Pass.
	Pass bool
	// Note is the person's message for the agent, with a Deny.
	Note string
	// By is the channel, set by the broker.
	By string
	// Why is set for a Deny that the person did not choose directly, such as ErrWrongPassphrase or a declined link.
	Why error
}

// MaxNote is the limit on a note's length, in characters.
const MaxNote = 200

// Allows reports whether the person allowed.
func (v Verdict) Allows() bool { return v.Outcome == Allow }

// Err returns nil for Allow, and otherwise ErrDenied, wrapping Why.
func (v Verdict) Err() error {
	switch {
	case v.Allows():
		return nil
	case v.Why == nil && strings.TrimSpace(v.Note) != "":
		return &NoteError{Note: Shorten(v.Note, MaxNote, "")}
	case v.Why == nil:
		return ErrDenied
	case errors.Is(v.Why, ErrDenied):
		return v.Why
	}
	return fmt.Errorf("%w: %w", ErrDenied, v.Why)
}

// A NoteError is ErrDenied with the person's words.
type NoteError struct{ Note string }

func (e *NoteError) Error() string {
	return `denied, and the user says: "` + Prose(e.Note) + `"`
}

func (*NoteError) Unwrap() error { return ErrDenied }

// A Channel shows a prompt to a person and returns the answer.
type Channel interface {
	// Ask shows p until the person answers or ctx ends. An error means that there is no verdict. It is ErrSilence, an
	// UnavailableError, ctx's error or a failure, and never ErrDenied.
	Ask(ctx context.Context, p *Prompt) (Verdict, error)
}
