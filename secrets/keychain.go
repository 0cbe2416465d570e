package secrets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"keygrant/internal/sys/proc"
)

// patience is how long one call to the keychain may take.
const patience = 5 * time.Second

var (
	// ErrUnreachable means that there may be a keychain, but this process cannot talk to it.
	ErrUnreachable = errors.New("the keychain cannot be reached")
	errLocked      = errors.New("keychain is locked: unlock it, then try again")
	errSilent      = fmt.Errorf("%w: it did not answer in %v; if it is locked, unlock it, then try again", ErrUnreachable, patience)
)

// A noKeychainError says why this session seems to have no keychain at all.
type noKeychainError string

func (e noKeychainError) Error() string { return ErrUnreachable.Error() + ": " + string(e) }
func (e noKeychainError) Unwrap() error { return ErrUnreachable }

// ChoosePlace returns where a new home should keep its values. A keychain that
// is there but does not work is an error, not a reason to use files.
func (s *Store) ChooseStorage(ctx context.Context) (Storage, error) {
	err := s.keychain.ready(ctx)
	if _, none := errors.AsType[noKeychainError](err); none {
		return InFiles, nil
	}
	return InKeychain, err
}

type tellerKey struct{}

// WithPerson returns a context under which a person gets time to answer
// the keychain's own prompt. tell is called if that keeps a call waiting.
func WithPerson(ctx context.Context, tell func(text string)) context.Context {
	return context.WithValue(ctx, tellerKey{}, tell)
}

func service(home string) string { return "keygrant-" + home }

// within gives a deadline to a call that has none and cannot be interrupted.
func within[T any](ctx context.Context, call func() (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := proc.Await(limited, call)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = errSilent
	}
	return result, err
}
