package approval

import "time"

const (
	// SettleTime is how long a prompt is on screen before anything counts. A click that
	// comes sooner was aimed at what was there before.
	SettleTime = 700 * time.Millisecond
	// TypingTime is how long a person may go on typing before noticing a prompt that has taken the keyboard.
	TypingTime = 3 * time.Second
	// PauseTime is how long typing must pause before the next key is assumed to be meant for the prompt.
	PauseTime = time.Second
)

// A Guard tells a deliberate answer from input that was meant for another window. Rejected input neither allows nor
// denies: the channel asks again, with a new Guard.
type Guard struct {
	// Shown is when the prompt came on screen.
	Shown time.Time
	// HasKeyboard is set if keys reach the prompt although the person has not chosen to focus it.
	HasKeyboard bool
}

// Settled reports whether SettleTime has passed. That is enough for an answer that stray typing cannot give, such as
// the right passphrase.
func (g Guard) Settled(now time.Time) bool { return now.Sub(g.Shown) >= SettleTime }

// Deliberate reports whether enough time has passed for every kind of answer to count.
func (g Guard) Deliberate(now time.Time) bool {
	return g.Settled(now) && (!g.HasKeyboard || now.Sub(g.Shown) >= TypingTime)
}
