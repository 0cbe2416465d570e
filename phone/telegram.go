package phone

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"keygrant/internal/approval"
)

const (
	maxTelegramText = 4096
	// maxToast is the longest reply to a tap, in characters.
	maxToast   = 200
	notWaiting = "That request is no longer waiting, so this tap changed nothing."
)

// A telegram is one account's private chat with the user's own bot.
type telegram struct {
	bot
	// Account is the user's ID, which is also the chat's.
	Account int64 `json:"account"`
	inbox   inbox
}

// Topic implements approval.Remote.
func (t *telegram) Topic() string { return "" }

// Check implements approval.Remote.
func (t *telegram) Check(ctx context.Context) error {
	return unreachable(ctx, t.API, t.call(ctx, "getMe", parameters{}, nil))
}

// Ask implements approval.Channel.
func (t *telegram) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	deadline, _ := ctx.Deadline()
	d, pages, err := newChatRequest(t.Account, &p.Request, deadline)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}
	for _, page := range pages {
		silent := parameters{"chat_id": t.Account, "text": page.text, "entities": page.entities, "disable_notification": true}
		if err := t.send(ctx, "sendMessage", silent, nil); err != nil {
			return approval.Verdict{}, unreachable(ctx, t.API, err)
		}
	}
	release, err := t.inbox.claim(ctx, d.nonce)
	if err != nil {
		return approval.Verdict{}, approval.Unavailable("%v", err)
	}
	defer release()

	err = t.show(ctx, d, d.first)
	if d.first.sent.ID == 0 {
		return approval.Verdict{}, err
	}
	var verdict approval.Verdict
	var tap *botCallback
	confirm := func() {}
	defer func() {
		p.Tracker.Follow(func(e approval.Status) {
			kept := d.first
			if verdict.Pass && e.Pass {
				kept = d.second
			}
			if tap != nil && e.Overrode(verdict) {
				e.Text = "Your answer came too late. " + e.Text
			}
			t.answer(ctx, tap, e.Text)
			t.withdraw(ctx, d.first.sent.ID, kept.content, e)
			confirm()
			tap, confirm = nil, func() {}
		})
	}()
	if err != nil {
		return approval.Verdict{}, err
	}

	var failure error
	ignore := ignoredRecorder(p)
	confirm, err = t.follow(ctx, d.nonce, func(u botUpdate) bool {
		if u.Callback == nil && u.repliesTo() == nil {
			return false
		}
		unread := t.inbox.markRead(ctx, strconv.FormatInt(u.ID, 10))
		next, given, err := d.verifyAnswer(u, time.Now())
		switch {
		case err == nil && next == nil:
			verdict, tap = given, u.Callback
			return true
		case err == nil:
			failure = t.show(ctx, d, next)
			t.answer(ctx, u.Callback, "")
		case errors.Is(err, errDoubleTap):
			t.answer(ctx, u.Callback, "The prompt has just changed. Read it, then tap again.")
		case unread && errors.Is(err, errOtherMessage):
			ignore(err.Error())
			t.answer(ctx, u.Callback, notWaiting)
		case unread:
			ignore(err.Error())
			t.answer(ctx, u.Callback, "This was ignored: "+err.Error()+".")
		}
		return failure != nil
	})
	if err != nil {
		return approval.Verdict{}, waitError(ctx, t.API, err)
	}
	return verdict, failure
}

// show sends the request's message, or edits it to show another of its prompts.
func (t *telegram) show(ctx context.Context, d *chatRequest, prompt *chatPrompt) error {
	method, params := "sendMessage", t.message(prompt.content)
	params["reply_markup"] = keyboard{prompt.buttons}
	if d.showing != nil {
		method, params["message_id"] = "editMessageText", d.first.sent.ID
	}
	var sent botMessage
	err := t.send(ctx, method, params, &sent)
	if r := serviceErrorOf(err); r.status == http.StatusBadRequest && strings.Contains(r.text, "too long") {
		return approval.Unavailable("%v", errTooLarge)
	} else if err != nil {
		return unreachable(ctx, t.API, err)
	}
	prompt.sent = sent
	if sent.Text != prompt.content.text {
		return approval.Unavailable("Telegram would not show the request exactly as it is")
	}
	if d.showing != nil {
		d.guard.Shown = time.Now()
	}
	d.showing = prompt
	return nil
}

func (t *telegram) message(content styledText) parameters {
	return parameters{
		"chat_id": t.Account, "text": content.text, "entities": content.entities, "link_preview_options": parameters{"is_disabled": true},
	}
}

// answer shows text to whoever tapped, if tap is not nil. Their button shows a spinner until then.
func (t *telegram) answer(ctx context.Context, tap *botCallback, text string) {
	if tap == nil {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	_ = t.call(ctx, "answerCallbackQuery", parameters{"callback_query_id": tap.ID, "text": approval.Shorten(text, maxToast-1, "…")}, nil)
}

// withdraw removes the buttons, and replaces the last line, which has the expiry, with the result.
func (t *telegram) withdraw(ctx context.Context, message int64, content styledText, e approval.Status) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	content.text = content.text[:strings.LastIndexByte(content.text, '\n')+1]
	// Format it as code, because the reason for a failure can quote an agent.
	room := maxTelegramText - utf8.RuneCountInString(content.text)
	content.add("code", approval.Shorten(e.Text, room-1, "…"), "")
	params := t.message(content)
	params["message_id"] = message
	_ = t.send(ctx, "editMessageText", params, nil)
}
