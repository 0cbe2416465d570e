// Package dialog asks in a native window: zenity or kdialog on Linux, osascript on macOS,
// and a window of its own on Windows.
//
// The window's program comes from a system location and gets a clean
// environment. Allow is recognised by what the window says, never by an exit
// status alone, and an answer counts only if an [approval.Guard] finds it deliberate.
package dialog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"keygrant/internal/approval"
)

const (
	title      = "keygrant"
	notePrompt = "Denied. What should the agent know?"
)

// Timeout returns how long a dialog waits for an answer.
func Timeout() (time.Duration, error) {
	text := os.Getenv(approval.TimeoutVariable)
	if text == "" { // clients pass an unset variable on as an empty one
		return time.Minute, nil
	}
	const day = 24 * 60 * 60 * 1000
	ms, err := strconv.Atoi(text)
	if err != nil || ms < 1 || ms > day {
		return 0, fmt.Errorf("%s is %q: it must be a whole number of milliseconds from 1 to %d", approval.TimeoutVariable, text, day)
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// A window is a request, with a hidden entry for each of its fields.
type window struct {
	rows   []approval.Row
	fields []string
	// others are its buttons between Deny and Allow.
	others []labelled
	// partial is set if Details has more than details.
	partial bool
	// attended is set if the person has just used this prompt's last window, and so expects this one.
	attended bool
	// isSecret is set if it shows what no other program should read.
	isSecret bool //nolint:unused,nolintlint // only Linux has a choice of displays
	// seen is for a desktop that can tell when the window appears, and whether stray keys can reach it.
	// It is nil for a window that answers nothing.
	seen func(approval.Guard)
}

// watchGuard sets w.seen, and returns a function that gives the guard for an answer in w.
// Whoever was told of the window before still is.
func (w *window) watchGuard() func() approval.Guard {
	var latest atomic.Pointer[approval.Guard]
	outer := w.seen
	w.seen = func(g approval.Guard) {
		latest.Store(&g)
		if outer != nil {
			outer(g)
		}
	}
	w.seen(approval.Guard{Shown: time.Now().Add(startUp), HasKeyboard: true})
	return func() approval.Guard {
		guard := *latest.Load()
		guard.HasKeyboard = guard.HasKeyboard && !w.attended
		return guard
	}
}

// A button is one of a window's. The zero value is Deny.
type button int

const (
	denyButton button = iota
	allowButton
	readButton
	noteButton
	passButton
	backButton
)

type labelled struct {
	button button
	label  string
}

// other returns the button between Deny and Allow that has a label.
func (w window) other(label string) (b button, found bool) {
	for _, other := range w.others {
		if other.label == label {
			return other.button, true
		}
	}
	return denyButton, false
}

// A press is how a person closed a window.
type press struct {
	button button
	// typed is what was in the fields at an Allow.
	typed []string
}

// A desktop shows windows.
type desktop interface {
	// check returns an UnavailableError if no window can be shown now.
	check() error
	screen(fields int) approval.Screen
	// show closes the window when ctx ends.
	show(ctx context.Context, w window) (press, error)
	// read shows a request's documents until the person closes them. It approves nothing.
	read(ctx context.Context, r *approval.Request) error
	// note asks for the words that go with a Deny. It returns "" if there are none, for whatever reason.
	note(ctx context.Context) string
	// reveal shows a text that can be copied. It returns nil if the person chose Done.
	reveal(ctx context.Context, r approval.Reveal) error
}

// Channel is the dialog channel.
type Channel struct {
	// desktop looks each time, so that a running server finds a program that was just installed.
	desktop func() desktop
	timeout time.Duration
	// locks are the places to take turns, of which the first that works is used.
	locks []string
}

// New returns the channel for this system's desktop. It touches nothing yet.
func New(home string, timeout time.Duration) *Channel {
	c := &Channel{desktop: findDesktop, timeout: timeout}
	// The screen is the user's, not a home's. XDG variables would not do: agents drop them.
	if user, err := os.UserHomeDir(); err == nil {
		c.locks = append(c.locks, filepath.Join(user, cacheDir, "keygrant", "dialog.lock"))
	}
	c.locks = append(c.locks, filepath.Join(home, "dialog.lock"))
	return c
}

// Check returns an UnavailableError if no dialog can be shown now.
func (c *Channel) Check() error { return c.desktop().check() }

// Ask implements approval.Channel.
func (c *Channel) Ask(ctx context.Context, p *approval.Prompt) (approval.Verdict, error) {
	if err := c.Check(); err != nil {
		return approval.Verdict{}, err
	}
	a := &asking{desktop: c.desktop(), timeout: c.timeout, prompt: p, request: &p.Request}
	for {
		var err error
		if a.turn, err = takeTurn(ctx, c.locks); err != nil {
			return approval.Verdict{}, err
		}
		if v, err := a.turn.during(ctx, a.run); !errors.Is(err, errTurnLost) {
			return v, err
		}
	}
}

// zenity and kdialog decode backslash escapes, and then Pango's markup or Qt's subset of HTML.
var escapeMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, "&#92;").Replace

func isDangerous(rows []approval.Row) bool {
	return slices.ContainsFunc(rows, func(row approval.Row) bool { return row.Kind == approval.DangerRow })
}

// startsPart reports whether a gap comes before row i.
func startsPart(rows []approval.Row, i int) bool { return i > 0 && rows[i-1].Kind != rows[i].Kind }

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
