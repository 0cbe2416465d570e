// Package approval defines what the broker and the channels exchange: the request that a person reads, and the answer.
//
// Every channel draws a [Request] with [Request.Layout] or [Visible], so all show the same text under the same rules.
package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// MaxSubject is the limit on a command's length, in code points.
const MaxSubject = 2000

// A Request is everything that a person reads before answering. Any of its text
// may come from an agent.
type Request struct {
	Question string   `json:"question"`
	Warnings []string `json:"warnings,omitempty"`
	// Notes say what keygrant found in the subject.
	Notes []Fact `json:"notes,omitempty"`
	// Subject is the exact text to approve, such as a command. It may be empty.
	Subject string `json:"subject,omitempty"`
	// SubjectFirst puts the subject before the question, and in the largest type.
	SubjectFirst bool `json:"leads,omitempty"`
	// Danger is a word or two in capitals, such as PRODUCTION, which a warning explains. A channel shows it first, and
	// makes the request look different at a glance.
	Danger string `json:"danger,omitempty"`
	// Excerpts are short scripts and changes to them, shown in place where there is room. Documents holds them too.
	Excerpts []Document `json:"excerpts,omitempty"`
	Facts    []Fact     `json:"facts,omitempty"`
	// Claims are the agent's own words, which nothing has verified. Every channel shows them apart from the rest.
	Claims    []Fact     `json:"claims,omitempty"`
	Documents []Document `json:"documents,omitempty"`
	// Details are facts that are neither new nor dangerous. They are shown with the documents, under Details.
	Details []Fact `json:"details,omitempty"`
	// Pass, if set, offers a pass as a wider answer.
	Pass *PassOffer `json:"pass,omitempty"`
	// TakesNote is set if an agent is waiting for the answer, so that a Deny can carry a note for it.
	TakesNote bool `json:"takesNote,omitempty"`
}

// A PassOffer is a button that opens a second prompt, Request. The button allows nothing: only an Allow at that
// prompt gives the pass.
type PassOffer struct {
	Button  string  `json:"button"`
	Request Request `json:"request"`
}

// A Fact is one labelled line.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// A Prompt is a Request with what a channel needs to take the answer.
type Prompt struct {
	Request
	// Lock is the home's passphrase, or nil if it has none.
	Lock Lock
	// Input, if set, is something that the person types along with Allow.
	Input *Input
	// Unguarded marks a prompt that protects nothing, such as choosing the first
	// passphrase of an empty home. A terminal can answer it with no passphrase.
	Unguarded bool
	// Ignored records why an answer that arrived does not count.
	Ignored func(why string)
	// Tracker reports how the request ended, to a channel that still shows it.
	Tracker *StatusTracker
}

// Locked reports whether an Allow needs the passphrase.
func (p *Prompt) Locked() bool { return p.Lock != nil && !p.Lock.IsOpen() }

// A Lock checks the passphrase for a channel, which never sees the key.
type Lock interface {
	// IsOpen reports whether the passphrase has been given. That can change while a prompt is queued.
	IsOpen() bool
	// Open unlocks the home. It returns ErrWrongPassphrase if the person should try again.
	Open(passphrase string) error
}

// Tries is how many wrong entries end a prompt as denied.
const Tries = 3

// An Input is hidden text that a person types.
type Input struct {
	Label string
	// Twice asks for the text a second time, to catch a typing mistake.
	Twice bool
	// Accept takes the text. Its error is shown, and the person tries again.
	Accept func(text string) error
}

// Labels returns one label for each entry.
func (in *Input) Labels() []string {
	if in.Twice {
		return []string{in.Label, in.Label + ", again"}
	}
	return []string{in.Label}
}

// Take checks that the entries match, if in.Twice, and passes the text to Accept.
func (in *Input) Take(entries []string) error {
	if in.Twice && entries[0] != entries[1] {
		return errors.New("the two entries differ")
	}
	return in.Accept(entries[0])
}

// TimeoutVariable says how long a dialog waits, in milliseconds.
const TimeoutVariable = "KEYGRANT_APPROVAL_TIMEOUT_MS"

// A Remote is a channel that goes through a service.
type Remote interface {
	Channel
	// Check tests the service, without notifying the person.
	Check(ctx context.Context) error
	// Topic is what the phone must subscribe to, or "".
	Topic() string
}

// These are the ways that a prompt can end, other than with an Allow or a failure.
var (
	ErrDenied          = errors.New("denied")
	ErrSilence         = errors.New("no answer")
	ErrWrongPassphrase = errors.New("wrong passphrase")
)

// An UnavailableError says why a channel could not show a prompt.
type UnavailableError struct {
	Why string
	// Unreachable is set when the channel's service could not be reached.
	Unreachable bool
}

func (e *UnavailableError) Error() string { return e.Why }

// Unavailable returns an UnavailableError.
func Unavailable(format string, args ...any) error {
	return &UnavailableError{Why: fmt.Sprintf(format, args...)}
}

// Sentence returns err's message with a capital letter and a full stop, to show in a prompt.
func Sentence(err error) string {
	text := Line(err.Error())
	if word, _, _ := strings.Cut(text, " "); !strings.Contains(word, ".") { // a file's name keeps its case
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}
