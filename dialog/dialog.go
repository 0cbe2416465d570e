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

// A window describes one dialog: the rows of a request, and a password field for each label in fields.
type window struct {
	rows   []approval.Row
	fields []string
	// others are the buttons between Deny and Allow.
	others []labelledButton
	// expected is set if the person has just answered this prompt's previous window.
	expected bool
	// isSecret is set if it shows what no other program should read.
	isSecret bool //nolint:unused,nolintlint // only Linux has a choice of displays
	// onShown is called by a desktop that can detect when the window appears and whether stray keys can reach it. It is
	// nil for a window that cannot approve anything.
	onShown func(approval.Guard)
}

// watchGuard sets w.onShown, which still calls the previous function. It returns a function that gives the latest Guard.
func (w *window) watchGuard() func() approval.Guard {
	var latest atomic.Pointer[approval.Guard]
	outer := w.onShown
	w.onShown = func(g approval.Guard) {
		latest.Store(&g)
		if outer != nil {
			outer(g)
		}
	}
	w.onShown(approval.Guard{Shown: time.Now().Add(assumedStartTime), HasKeyboard: true})
	return func() approval.Guard {
		guard := *latest.Load()
		guard.HasKeyboard = guard.HasKeyboard && !w.expected
		return guard
	}
}

// A button identifies what was pressed. The zero value is Deny.
type button int

const (
	denyButton button = iota
	allowButton
	detailsButton
	noteButton
	passButton
	backButton
)

type labelledButton struct {
	button button
	label  string
}

// other looks up a button in w.others by its label.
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

// A desktop shows windows with one system's toolkit.
type desktop interface {
	// check returns an UnavailableError if no window can be shown now.
	check() error
	screen(fields int) approval.Screen
	// show closes the window when ctx ends.
	show(ctx context.Context, w window) (press, error)
	// showDetails shows a request's documents until the person closes them. It approves nothing.
	showDetails(ctx context.Context, r *approval.Request) error
	// note asks for a note to send with a Deny. It returns "" if there is none, or on any error.
	note(ctx context.Context) string
	// reveal shows a text that can be copied. It returns nil if the person chose Done.
	reveal(ctx context.Context, r approval.Reveal) error
}

// Channel is the dialog channel.
type Channel struct {
	// desktop is called for each prompt, so that a running server finds a program that was just installed.
	desktop func() desktop
	timeout time.Duration
	// locks are paths for the dialogLock. The first that works is used.
	locks []string
}

// New returns the channel for this system's desktop. It opens no file or display.
func New(home string, timeout time.Duration) *Channel {
	c := &Channel{desktop: findDesktop, timeout: timeout}
	// All of a user's homes share one screen, and so one lock. XDG variables are not used, as agents drop them.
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
	a := &promptSession{desktop: c.desktop(), timeout: c.timeout, prompt: p, request: &p.Request}
	for {
		var err error
		if a.lock, err = acquireLock(ctx, c.locks); err != nil {
			return approval.Verdict{}, err
		}
		if v, err := a.lock.whileHeld(ctx, a.run); !errors.Is(err, errLockLost) {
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

// revealTimeout leaves time to find a pen, or to open a password manager.
const revealTimeout = 15 * time.Minute

// Reveal implements approval.Display. It does not take the dialogLock, which would block every prompt meanwhile.
func (c *Channel) Reveal(ctx context.Context, r approval.Reveal) error {
	ctx, cancel := context.WithTimeoutCause(ctx, revealTimeout, approval.ErrSilence)
	defer cancel()
	for {
		// A double click on Allow, or a second Return, must not close the text before it is read.
		guard := approval.Guard{Shown: time.Now(), HasKeyboard: true}
		if err := c.desktop().reveal(ctx, r); err != nil || guard.Deliberate(time.Now()) {
			return err
		}
	}
}
