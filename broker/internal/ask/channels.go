package ask

import (
	"context"
	"errors"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
)

// The channels, as a policy and the audit log name them.
const (
	dialogChannel   = "dialog"
	phoneChannel    = "phone"
	browserChannel  = "elicitation_url"
	terminalChannel = "block_and_wait"
)

// channel returns a channel and where it is, or why it cannot be used for q.
func (a *Asker) channel(ctx context.Context, name string, q *Question) (channel approval.Channel, place string, err error) {
	p := &q.Prompt
	switch name {
	case dialogChannel:
		return a.channels.Dialog, "in a dialog", a.channels.Dialog.Check()
	case phoneChannel:
		if q.Route.LocalOnly || p.Input != nil {
			return nil, "", ErrNoPhone
		}
		channel, err = a.Phone(ctx)
		return channel, "on the phone", err
	case browserChannel:
		if q.Caller.OpenURL == nil {
			return nil, "", errors.New("the client cannot open a page")
		}
		if p.Lock == nil || p.Input != nil {
			return nil, "", errors.New("a page approves only with a passphrase, and this home has none")
		}
		return a.channels.Browser(q.Caller.OpenURL), "in the browser", nil
	}
	if p.Lock == nil && !p.Unguarded {
		return nil, "", errors.New("a terminal approves only with a passphrase, and this home has none")
	}
	if a.channels.Terminal != nil && a.channels.Terminal.Check() == nil {
		return a.channels.Terminal, "at the terminal", nil
	}
	if p.Lock == nil || !q.answerableElsewhere() {
		return nil, "", errors.New("there is no terminal")
	}
	return silent{}, approvePlace, nil
}

const approvePlace = "through `keygrant approve` in another terminal"

// silent keeps a stage open for `keygrant approve`.
type silent struct{}

func (silent) Ask(ctx context.Context, _ *approval.Prompt) (approval.Verdict, error) {
	<-ctx.Done()
	return approval.Verdict{}, ctx.Err()
}

// where says where a channel is, to somebody who may be elsewhere.
func where(channel string) string {
	switch channel {
	case phoneChannel:
		return "on the phone"
	case browserChannel:
		return "in the browser"
	}
	return "on the computer"
}

// answerableElsewhere reports whether `keygrant approve` can supply all that an
// Allow needs. It sends values, but never the key.
func (q *Question) answerableElsewhere() bool {
	needsKey := q.Use.Power != keeper.NoPower && q.Prompt.Lock != nil
	return !q.Route.LocalOnly && q.Prompt.Input == nil && !needsKey
}

// Reveal shows a secret text on the channel of an Approval, which must be this process's own dialog or terminal.
// The question must have been LocalOnly, since `keygrant approve` answers in the terminal's name.
func (a *Asker) Reveal(ctx context.Context, channel string, r approval.Reveal) error {
	local := map[string]Dialog{dialogChannel: a.channels.Dialog, terminalChannel: a.channels.Terminal}
	display, ok := local[channel].(approval.Display)
	if !ok {
		return errors.New("it cannot be shown where it was approved")
	}
	return display.Reveal(ctx, r)
}
