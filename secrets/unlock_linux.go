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
	// promptTimeout is how long a person has to answer the keychain's own prompt.
	promptTimeout = 2 * time.Minute
	// retryDelay is how long every process waits to ask again after a prompt that was not accepted.
	retryDelay = time.Minute
	// noticeDelay is how long to wait before telling the person of a prompt. Many prompts show nothing, and end at
	// once.
	noticeDelay = time.Second
)

var (
	errRefused    = errors.New("keychain is locked: its prompt was refused, or could not be shown; unlock it, then try again")
	errUnanswered = errors.New("keychain is locked: nobody answered its prompt; unlock it, then try again")
)

// unlock asks the service to unlock objects. The service may show a prompt.
func (k secretService) unlock(ctx context.Context, c collection, objects []dbus.ObjectPath) error {
	if ctx.Value(noUnlockKey{}) != nil {
		return errLocked
	}
	ctx, stop := waitForPerson(ctx)
	defer stop()
	lock, err := lockPrompt(ctx, k.promptDirs())
	if err != nil {
		return err
	}
	defer lock.release()

	// The process that held the lock before may have unlocked them. Then there is no prompt.
	slices.Sort(objects)
	var prompt dbus.ObjectPath
	err = c.call(ctx, secretsPath, api+"Service.Unlock", slices.Compact(objects)).Store(new([]dbus.ObjectPath), &prompt)
	if err != nil || prompt == noObject {
		return err
	}
	return lock.ask(func() error { return c.await(ctx, prompt) })
}

// promptDirs returns the directories for the prompt lock. The user's comes first, because all homes share one screen.
func (k secretService) promptDirs() (dirs []string) {
	if user, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, filepath.Join(user, ".cache", "keygrant"))
	}
	return append(dirs, k.store.home)
}

type announcedKey struct{}

// waitForPerson returns a context that ends when the time to answer is over. The time is short unless a person may be
// at a display. After noticeDelay it tells the person what it waits for, unless stop or an outer call came first.
func waitForPerson(ctx context.Context) (_ context.Context, stop func()) {
	notify, _ := ctx.Value(notifyKey{}).(func(string))
	limit, cause := promptTimeout, errUnanswered
	if notify == nil || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		limit, cause = callTimeout, errLocked
	}
	timer := time.AfterFunc(noticeDelay, func() {
		if notify != nil && ctx.Value(announcedKey{}) == nil {
			notify("waiting for the keychain's own prompt to be answered")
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
	defer func() { _ = c.bus.RemoveMatchSignalContext(ctx, match...) }() // if this fails, the match ends with the connection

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

// owner returns the service's current name on the bus, or "". The name changes when the service restarts.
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

// A promptLock lets only one of a user's processes show a keychain prompt at a time.
type promptLock struct {
	// asked is a file that exists from the start of a prompt until it is accepted.
	asked   string
	release func()
}

// lockPrompt takes the lock in the first of dirs that can be written.
func lockPrompt(ctx context.Context, dirs []string) (lock promptLock, err error) {
	for _, dir := range dirs {
		lock.asked = filepath.Join(dir, "keychain.asked")
		if lock.release, err = disk.Lock(ctx, filepath.Join(dir, "keychain.lock"), 2*promptTimeout); err == nil {
			break
		}
		if ctx.Err() != nil {
			return lock, context.Cause(ctx)
		}
	}
	return lock, err
}

// ask calls prompt, unless a prompt was refused, ignored or withdrawn within retryDelay. This stops an agent from
// showing prompts again and again.
func (t promptLock) ask(prompt func() error) error {
	if last, err := os.Stat(t.asked); err == nil {
		if left := retryDelay - time.Since(last.ModTime()); left > 0 && left <= retryDelay {
			return fmt.Errorf("keychain is locked: its last prompt was not accepted; unlock it, or try again in %v",
				left.Truncate(time.Second)+time.Second)
		}
	}
	// Record the attempt first, in case this process is killed.
	if err := t.note(); err != nil {
		return err
	}
	if err := prompt(); err != nil {
		_ = t.note() // if this fails, the earlier time is used
		return err
	}
	return os.Remove(t.asked)
}

func (t promptLock) note() error {
	if err := os.WriteFile(t.asked, nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(t.asked, time.Time{}, time.Now())
}
