package phone

import (
	"crypto/rand"
	"errors"
	"reflect"
	"time"

	"keygrant/internal/approval"
)

var (
	errOtherMessage = errors.New("an answer to another message, perhaps replayed or late")
	errDoubleTap    = errors.New("a tap that was meant for the previous prompt")
)

// A chatRequest is the Telegram message of one request. It shows either the request or the prompt for its pass.
type chatRequest struct {
	account  int64
	request  *approval.Request
	nonce    string
	deadline time.Time
	// second is nil if no pass is offered. showing is nil until the message is sent.
	first, second, showing *chatPrompt
	// guard ignores taps just after the prompt has changed.
	guard approval.Guard
}

// A chatPrompt is one of the prompts that a chatRequest can show.
type chatPrompt struct {
	content styledText
	buttons [][]button
	// sent is the message as Telegram returned it.
	sent botMessage
}

// newChatRequest formats a request. It also returns any messages that must be sent before the request's own.
func newChatRequest(account int64, r *approval.Request, deadline time.Time) (d *chatRequest, pages []styledText, err error) {
	d = &chatRequest{account: account, request: r, nonce: rand.Text(), deadline: deadline}
	last := lastLine(r.TakesNote, deadline)
	content, pages, fits := formatRequest(*r, last)
	if !fits {
		return nil, nil, errTooLarge
	}
	key := func(label, choice string) button { return button{label, choice + " " + d.nonce} }
	d.first = &chatPrompt{content: content, buttons: [][]button{{key("Deny", "deny"), key("Allow", "allow")}}}
	if r.Pass == nil {
		return d, pages, nil
	}
	// Offer a pass only if its prompt fits in one message. Back goes where the pass's button was.
	if content, more, fits := formatRequest(r.Pass.Request, last); fits && len(more) == 0 {
		d.first.buttons = append(d.first.buttons, []button{key(r.Pass.Button, "offer")})
		d.second = &chatPrompt{content: content, buttons: [][]button{{key("Deny", "deny"), key("Allow", "pass")}, {key("Back", "back")}}}
	}
	return d, pages, nil
}

// verifyAnswer handles a tap, or a reply, which denies with its text as the note.
// It returns the prompt to show next or, if that is nil, the verdict.
func (d *chatRequest) verifyAnswer(u botUpdate, now time.Time) (next *chatPrompt, verdict approval.Verdict, err error) {
	choice, note, err := d.read(u)
	atFirst := d.showing == d.first
	switch {
	case err != nil:
		return nil, verdict, err
	case choice == "deny":
		return nil, d.request.Denial(note), nil
	case !d.guard.Settled(now):
		return nil, verdict, errDoubleTap
	case choice == "allow" && atFirst:
		return nil, approval.Verdict{Outcome: approval.Allow}, nil
	case choice == "pass" && !atFirst:
		return nil, approval.Verdict{Outcome: approval.Allow, Pass: true}, nil
	case choice == "offer" && atFirst && d.second != nil:
		return d.second, verdict, nil
	case choice == "back" && !atFirst:
		return d.first, verdict, nil
	case d.second != nil:
		return nil, verdict, errDoubleTap
	}
	return nil, verdict, errors.New("an answer that this request did not offer")
}

// read returns an update's choice and note.
// It accepts them only from the paired account, in time, and for this message exactly as it was sent.
func (d *chatRequest) read(u botUpdate) (choice, note string, err error) {
	var from botUser
	var m botMessage
	if tap := u.Callback; tap != nil {
		from, m = tap.From, tap.Message
		choice, _ = splitData(tap.Data)
	} else if to := u.repliesTo(); to != nil {
		from, m = u.Message.From, *to
		choice, note = "deny", u.Message.Text
	}
	switch {
	case from.ID != d.account || m.Chat.ID != d.account:
		return "", "", errors.New("an answer from an account that is not the paired one")
	case m.ID != d.first.sent.ID || nonceOf(u) != d.nonce:
		return "", "", errOtherMessage
	case !d.first.is(m) && !d.second.is(m):
		return "", "", errors.New("an answer to a message that had been edited")
	case expired(d.deadline):
		return "", "", errors.New("an answer that came after the request expired")
	case choice != "deny" && !d.showing.is(m):
		return "", "", errDoubleTap
	}
	return choice, note, nil
}

// is reports whether m is this prompt, unedited. It compares the content, because a reaction also sets edit_date.
func (c *chatPrompt) is(m botMessage) bool {
	if c == nil || c.sent.ID != m.ID {
		return false
	}
	return m.Text == c.sent.Text && reflect.DeepEqual(m.Entities, c.sent.Entities) && reflect.DeepEqual(m.Buttons, c.sent.Buttons)
}
