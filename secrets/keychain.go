package secrets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keygrant/internal/sys/proc"
)

// callTimeout is how long one call to the keychain may take.
const callTimeout = 5 * time.Second

var (
	// ErrUnreachable means that there may be a keychain, but this process cannot talk to it.
	ErrUnreachable = errors.New("the keychain cannot be reached")
	errLocked      = errors.New("keychain is locked: unlock it, then try again")
	errTimeout     = fmt.Errorf("%w: it did not answer in %v; if it is locked, unlock it, then try again", ErrUnreachable, callTimeout)
)

// A noKeychainError says why this session seems to have no keychain at all.
type noKeychainError string

func (e noKeychainError) Error() string { return ErrUnreachable.Error() + ": " + string(e) }
func (e noKeychainError) Unwrap() error { return ErrUnreachable }

// ChooseStorage returns where a new home should keep its values. A keychain that exists but does not work is an error,
// not a reason to use files.
func (s *Store) ChooseStorage(ctx context.Context) (Storage, error) {
	err := s.keychain.ready(ctx)
	if _, none := errors.AsType[noKeychainError](err); none {
		return InFiles, nil
	}
	return InKeychain, err
}

type notifyKey struct{}

// WithPerson returns a context that gives a person time to answer the keychain's own prompt. notify is called if that
// prompt keeps a call waiting.
func WithPerson(ctx context.Context, notify func(text string)) context.Context {
	return context.WithValue(ctx, notifyKey{}, notify)
}

func service(home string) string { return "keygrant-" + home }

// withTimeout waits at most callTimeout for a call that cannot be interrupted.
func withTimeout[T any](ctx context.Context, call func() (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := proc.Await(limited, call)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errTimeout
	}
	return result, err
}
