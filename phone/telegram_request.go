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
	errDoubleTap    = errors.New("a tap that was meant for the prompt before")
)

// A dialogue is one request's message. It shows the request, or the prompt of its pass.
type dialogue struct {
	account  int64
	request  *approval.Request
	nonce    string
	deadline time.Time
	// second is nil if no pass is offered, and showing until the message is sent.
	first, second, showing *chatPrompt
	// guard runs from the last change of prompt.
	guard approval.Guard
}

// A chatPrompt is one state of a dialogue's message.
type chatPrompt struct {
	content styledText
	buttons [][]button
	// sent is the message as Telegram returned it.
	sent botMessage
}

// newDialogue also returns the messages that must go ahead of the dialogue's own.
func newDialogue(account int64, r *approval.Request, deadline time.Time) (d *dialogue, pages []styledText, err error) {
	d = &dialogue{account: account, request: r, nonce: rand.Text(), deadline: deadline}
	last := lastLine(r.TakesNote, deadline)
	content, pages, fits := fitted(*r, last)
	if !fits {
		return nil, nil, errTooLarge
	}
	key := func(label, choice string) button { return button{label, choice + " " + d.nonce} }
	d.first = &chatPrompt{content: content, buttons: [][]button{{key("Deny", "deny"), key("Allow", "allow")}}}
	if r.Pass == nil {
		return d, pages, nil
	}
	// A pass that cannot be read in one message is not offered. Back takes the place of its button.
	if content, more, fits := fitted(r.Pass.Request, last); fits && len(more) == 0 {
		d.first.buttons = append(d.first.buttons, []button{key(r.Pass.Button, "offer")})
		d.second = &chatPrompt{content: content, buttons: [][]button{{key("Deny", "deny"), key("Allow", "pass")}, {key("Back", "back")}}}
	}
	return d, pages, nil
}

// judge takes a tap, or a reply, which denies with its text as the note. It returns
// the prompt to show next or, if that is nil, the verdict.
func (d *dialogue) judge(u botUpdate, now time.Time) (next *chatPrompt, verdict approval.Verdict, err error) {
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

// read accepts an answer only from the paired account, to this very message as it was sent.
func (d *dialogue) read(u botUpdate) (choice, note string, err error) {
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

// is goes by the content, since a reaction sets edit_date too.
func (c *chatPrompt) is(m botMessage) bool {
	if c == nil || c.sent.ID != m.ID {
		return false
	}
	return m.Text == c.sent.Text && reflect.DeepEqual(m.Entities, c.sent.Entities) && reflect.DeepEqual(m.Buttons, c.sent.Buttons)
}
