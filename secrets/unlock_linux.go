package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"

	"keygrant/internal/sys/disk"
)

const (
	// answerTime is how long a person has for the keychain's own prompt.
	answerTime = 2 * time.Minute
	// quietTime is how long no process asks again after a prompt that was not accepted.
	quietTime = time.Minute
	// noticeTime is how long a prompt is open before it is taken to be on screen. Many show nothing.
	noticeTime = time.Second
)

var (
	errRefused    = errors.New("keychain is locked: its prompt was refused, or could not be shown; unlock it, then try again")
	errUnanswered = errors.New("keychain is locked: nobody answered its prompt; unlock it, then try again")
)

// unlock has the service open objects, for which it may ask the person.
func (k secretService) unlock(ctx context.Context, c collection, objects []dbus.ObjectPath) error {
	if ctx.Value(noUnlockKey{}) != nil {
		return errLocked
	}
	ctx, stop := waitForPerson(ctx)
	defer stop()
	turn, err := takePromptTurn(ctx, k.promptDirs())
	if err != nil {
		return err
	}
	defer turn.release()

	// Whoever had the turn before may have unlocked them, and then there is no prompt.
	slices.Sort(objects)
	var prompt dbus.ObjectPath
	err = c.call(ctx, secretsPath, api+"Service.Unlock", slices.Compact(objects)).Store(new([]dbus.ObjectPath), &prompt)
	if err != nil || prompt == noObject {
		return err
	}
	return turn.ask(func() error { return c.await(ctx, prompt) })
}

// promptDirs begins with the user's, since the screen is not a home's.
func (k secretService) promptDirs() (dirs []string) {
	if user, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(user, ".cache", "keygrant"))
	}
	return append(dirs, k.store.home)
}

type announcedKey struct{}

// waitForPerson returns a context that ends when an answer is due, which is soon unless a person may be there.
// It says what is waited for, unless stop comes first or ctx has said it already.
func waitForPerson(ctx context.Context) (_ context.Context, stop func()) {
	tell, _ := ctx.Value(tellerKey{}).(func(string))
	limit, cause := answerTime, errUnanswered
	if tell == nil || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		limit, cause = patience, errLocked
	}
	timer := time.AfterFunc(noticeTime, func() {
		if tell != nil && ctx.Value(announcedKey{}) == nil {
			tell("waiting for the keychain's own prompt to be answered")
		}
	})
	waiting, cancel := context.WithTimeoutCause(context.WithValue(ctx, announcedKey{}, true), limit, cause)
	return waiting, func() {
		timer.Stop()
		cancel()
	}
}

// await shows a prompt, and waits for it to be accepted.
func (c collection) await(ctx context.Context, prompt dbus.ObjectPath) error {
	if prompt == noObject {
		return nil
	}
	ctx, stop := waitForPerson(ctx)
	defer stop()

	signals := make(chan *dbus.Signal, 16)
	c.bus.Signal(signals)
	defer c.bus.RemoveSignal(signals)
	match := []dbus.MatchOption{dbus.WithMatchSender(secretsName), dbus.WithMatchObjectPath(prompt)}
	if err := c.bus.AddMatchSignalContext(ctx, match...); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer func() { _ = c.bus.RemoveMatchSignalContext(ctx, match...) }() // at worst, it goes with the connection

	owner := c.owner(ctx)
	err := c.call(ctx, prompt, api+"Prompt.Prompt", "").Err
	for err == nil {
		select {
		case signal, open := <-signals:
			if !open {
				return fmt.Errorf("%w: the session bus has ended", ErrUnreachable)
			}
			isAnswer := signal.Sender == owner && signal.Path == prompt && signal.Name == api+"Prompt.Completed"
			if !isAnswer || len(signal.Body) == 0 {
				continue
			}
			if dismissed, _ := signal.Body[0].(bool); dismissed {
				return errRefused
			}
			return nil
		case <-time.After(time.Second):
			if c.owner(ctx) != owner && ctx.Err() == nil {
				return fmt.Errorf("%w: it ended while its prompt was open", ErrUnreachable)
			}
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	c.dismiss(ctx, prompt)
	return err
}

// owner returns the connection that the service has now, or "".
func (c collection) owner(ctx context.Context) (name string) {
	_ = c.bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetNameOwner", 0, secretsName).Store(&name)
	return name
}

// dismiss withdraws a prompt. KWallet and KeePassXC leave its window open all the same.
func (c collection) dismiss(ctx context.Context, prompt dbus.ObjectPath) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	c.call(ctx, prompt, api+"Prompt.Dismiss")
}

// A promptTurn is the right to have the keychain ask, which one of a user's processes has at a time.
type promptTurn struct {
	// asked is a file that exists from the start of a prompt until it is accepted.
	asked   string
	release func()
}

// takePromptTurn uses the first of dirs that can be written.
func takePromptTurn(ctx context.Context, dirs []string) (turn promptTurn, err error) {
	for _, dir := range dirs {
		turn.asked = filepath.Join(dir, "keychain.asked")
		if turn.release, err = disk.Lock(ctx, filepath.Join(dir, "keychain.lock"), 2*answerTime); err == nil {
			break
		}
		if ctx.Err() != nil {
			return turn, context.Cause(ctx)
		}
	}
	return turn, err
}

// ask runs prompt unless the last one was lately refused, ignored or withdrawn, so that an agent cannot pester the person.
func (t promptTurn) ask(prompt func() error) error {
	if last, err := os.Stat(t.asked); err == nil {
		if left := quietTime - time.Since(last.ModTime()); left > 0 && left <= quietTime {
			return fmt.Errorf("keychain is locked: its last prompt was not accepted; unlock it, or try again in %v",
				left.Truncate(time.Second)+time.Second)
		}
	}
	// It is noted beforehand too, in case this process is killed.
	if err := t.note(); err != nil {
		return err
	}
	if err := prompt(); err != nil {
		_ = t.note() // the earlier note stands
		return err
	}
	return os.Remove(t.asked)
}

func (t promptTurn) note() error {
	if err := os.WriteFile(t.asked, nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(t.asked, time.Time{}, time.Now())
}
