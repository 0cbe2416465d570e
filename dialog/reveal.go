package dialog

import (
	"context"
	"time"

	"keygrant/internal/approval"
)

// longestReveal leaves time to find a pen, or to open a password manager.
const longestReveal = 15 * time.Minute

// Reveal implements approval.Display. It takes no turn, which would hold up every prompt meanwhile.
func (c *Channel) Reveal(ctx context.Context, r approval.Reveal) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longestReveal, approval.ErrSilence)
	defer cancel()
	for {
		// A second click or Return on Allow must not put the text away unread.
		guard := approval.Guard{Shown: time.Now(), HasKeyboard: true}
		if err := c.desktop().reveal(ctx, r); err != nil || guard.Deliberate(time.Now()) {
			return err
		}
	}
}
