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
	// Note is what the person had to say to the agent with a Deny.
	Note string
	// By is the channel, set by the broker.
	By string
	// Why is the reason for a Deny that was not simply chosen, such as ErrWrongPassphrase or a declined link.
	Why error
}

// MaxNote is the most characters that a Deny carries.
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

// A Channel puts a prompt before a person.
type Channel interface {
	// Ask withdraws the prompt when ctx ends. Its error says that there is no verdict:
	// it is ErrSilence, an UnavailableError, ctx's or a fault, and never ErrDenied.
	Ask(ctx context.Context, p *Prompt) (Verdict, error)
}
