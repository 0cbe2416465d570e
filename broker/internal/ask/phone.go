package ask

import (
	"context"
	"errors"
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/approval"
	"keygrant/secrets"
)

// The reasons that the phone is not asked.
var (
	ErrNoPhone     = errors.New("no phone is paired: `keygrant phone pair` pairs one")
	ErrPhoneLocked = errors.New("the phone cannot supply the passphrase; run `keygrant unlock` to let a server ask the phone")
)

// A Pairing describes a paired phone.
type Pairing struct {
	Summary     string    `json:"summary"`
	Fingerprint string    `json:"fingerprint"`
	Paired      time.Time `json:"paired"`
	Warning     string    `json:"-"`
	// Private holds the credentials that Channels.Phone needs.
	Private []byte `json:"-"`
}

// PhoneSummary describes the paired phone, or returns "".
func PhoneSummary(c *secrets.Catalog) string {
	var p Pairing
	if !c.Record(keeper.PhoneRecord, &p) {
		return ""
	}
	return p.Summary + ", fingerprint " + p.Fingerprint + ", paired " + p.Paired.Local().Format(time.DateOnly)
}

// Phone returns the paired phone's channel.
func (a *Asker) Phone(ctx context.Context) (approval.Remote, error) {
	phone := pairedPhone{store: a.Store}
	err := a.Store.WithRetry(func(c *secrets.Catalog) error {
		if err := a.Store.Verify(ctx, c); err != nil {
			return err
		}
		phone.summary = PhoneSummary(c)
		if phone.summary == "" {
			return ErrNoPhone
		}
		pairing, err := a.Keeper.PhonePairing(ctx, c)
		if errors.Is(err, keeper.ErrLocked) {
			return ErrPhoneLocked
		} else if err == nil {
			phone.Remote, err = a.Channels.Phone(pairing)
		}
		return err
	})
	return phone, err
}

// A pairedPhone is a phone channel that accepts an Allow only if the phone is still paired.
type pairedPhone struct {
	approval.Remote
	store   *secrets.Store
	summary string
}

func (p pairedPhone) Ask(ctx context.Context, prompt *approval.Prompt) (approval.Verdict, error) {
	verdict, err := p.Remote.Ask(ctx, prompt)
	if now, _ := p.store.Catalog(); verdict.Allows() && (now == nil || PhoneSummary(now) != p.summary) {
		return approval.Verdict{}, approval.Unavailable("the phone was unpaired before it answered")
	}
	return verdict, err
}
