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

// channel returns the named channel and a description of where it asks, or an error if it cannot be used for q.
func (a *Asker) channel(ctx context.Context, name string, q *Question) (channel approval.Channel, place string, err error) {
	p := &q.Prompt
	switch name {
	case dialogChannel:
		return a.Channels.Dialog, "in a dialog", a.Channels.Dialog.Check()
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
		return a.Channels.Browser(q.Caller.OpenURL), "in the browser", nil
	}
	if p.Lock == nil && !p.Unguarded {
		return nil, "", errors.New("a terminal approves only with a passphrase, and this home has none")
	}
	if a.Channels.Terminal != nil && a.Channels.Terminal.Check() == nil {
		return a.Channels.Terminal, "at the terminal", nil
	}
	if p.Lock == nil || !q.answerableElsewhere() {
		return nil, "", errors.New("there is no terminal")
	}
	return approveOnly{}, approvePlace, nil
}

const approvePlace = "through `keygrant approve` in another terminal"

// approveOnly is a channel that never answers. It keeps a stage open for `keygrant approve`.
type approveOnly struct{}

func (approveOnly) Ask(ctx context.Context, _ *approval.Prompt) (approval.Verdict, error) {
	<-ctx.Done()
	return approval.Verdict{}, ctx.Err()
}

// placeOf describes where a channel is, for a reader who may be at another device.
func placeOf(channel string) string {
	switch channel {
	case phoneChannel:
		return "on the phone"
	case browserChannel:
		return "in the browser"
	}
	return "on the computer"
}

// answerableElsewhere reports whether `keygrant approve` can answer the question. It can send values, but never the key.
func (q *Question) answerableElsewhere() bool {
	needsKey := q.Use.Capability != keeper.NoCapability && q.Prompt.Lock != nil
	return !q.Route.LocalOnly && q.Prompt.Input == nil && !needsKey
}

// Reveal shows a secret text on the channel that gave an Approval, which must be this process's dialog or terminal. The
// question must have been LocalOnly, because an answer from `keygrant approve` is also recorded as the terminal's.
func (a *Asker) Reveal(ctx context.Context, channel string, r approval.Reveal) error {
	local := map[string]Dialog{dialogChannel: a.Channels.Dialog, terminalChannel: a.Channels.Terminal}
	display, ok := local[channel].(approval.Display)
	if !ok {
		return errors.New("it cannot be shown on the channel that approved it")
	}
	return display.Reveal(ctx, r)
}
