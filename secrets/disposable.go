package secrets

import (
	"context"
	"errors"
	"sync"
)

// Disposable must come before any other use of a new home. It returns a function that takes
// out of the keychain all that this Store goes on to put there, and can remove nothing else.
func (s *Store) Disposable() (dispose func(context.Context) error, err error) {
	c, err := s.Catalog()
	if err != nil {
		return nil, err
	}
	if c.Exists() {
		return nil, errors.New("a home that is in use cannot be made disposable")
	}
	tracked := &trackedBackend{backend: s.keychain, written: map[partName]bool{}}
	s.keychain = tracked
	return tracked.dispose, nil
}

type partName struct{ home, name string }

// A trackedBackend remembers what it was given.
type trackedBackend struct {
	backend
	mu      sync.Mutex
	written map[partName]bool
}

// put is not abandoned when ctx ends, as the write could then land after dispose.
func (t *trackedBackend) put(ctx context.Context, home, name, text string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.written[partName{home, name}] = true
	return t.backend.put(context.WithoutCancel(ctx), home, name, text)
}

func (t *trackedBackend) dispose(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for part := range t.written {
		if err := t.remove(ctx, part.home, part.name); err != nil && !errors.Is(err, errAbsent) {
			return err
		}
	}
	return nil
}
