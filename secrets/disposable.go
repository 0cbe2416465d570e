package secrets

import (
	"context"
	"errors"
	"sync"
)

// Disposable tracks what this Store writes to the keychain. It returns a function that removes those entries, and no
// others. Call it on a new home, before any other use.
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

// A trackedBackend records the name of each entry that it writes.
type trackedBackend struct {
	backend
	mu      sync.Mutex
	written map[partName]bool
}

// put ignores cancellation. Otherwise the write could finish after dispose.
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
