// Package rules loads the policy for a directory, from the config files and the trust records. It applies that policy to
// commands and tool calls.
package rules

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"keygrant/broker/internal/ask"
	"keygrant/internal/approval"
	"keygrant/internal/policy"
	"keygrant/internal/policy/config"
	"keygrant/secrets"
)

// The names of the trust records. ProjectPrefix is followed by a directory, and AcceptedPrefix by a server's name.
const (
	PersonalRecord = "policy:personal"
	ProjectPrefix  = "policy:project:"
	AcceptedPrefix = "annotations:"
)

// PolicyCache caches policy files and trust records.
type PolicyCache struct {
	Home  string
	Store *secrets.Store
	// NoPassthrough applies the default tiers to a wrapped server's calls even if there is no config. It is set once any
	// config has been seen, because an agent could delete that config.
	NoPassthrough atomic.Bool

	files config.Loader
	mu    sync.Mutex
	// verified is the last catalog that was verified. records caches the records decoded from it.
	verified *secrets.Catalog
	records  map[string]any
}

// record returns a record of the last verified catalog.
func record[T any](cache *PolicyCache, name string) T {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	decoded, ok := cache.records[name].(T)
	if !ok && cache.verified != nil && cache.verified.Record(name, &decoded) {
		cache.records[name] = decoded
	}
	return decoded
}

// Files returns the current configs for dir, without the trusted versions.
func (cache *PolicyCache) Files(dir string) (p policy.Policy, err error) {
	var errs [3]error
	p.System, errs[0] = cache.files.System(config.SystemDir())
	p.Personal.Current, errs[1] = cache.files.Load(cache.Home)
	p.Project.Current, errs[2] = cache.files.Load(dir)
	if err := errors.Join(errs[:]...); err != nil {
		return p, fmt.Errorf("the policy cannot be loaded, so nothing runs: %w", err)
	}
	if !p.Empty() {
		cache.NoPassthrough.Store(true)
	}
	p.NoPassthrough = cache.NoPassthrough.Load()
	return p, nil
}

// A storeError means that the trust records cannot be verified at the moment.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// ForDir returns the policy for dir. With a storeError, it uses the trust records that were last verified.
func (cache *PolicyCache) ForDir(ctx context.Context, dir string) (policy.Policy, error) {
	p, err := cache.Files(dir)
	if err != nil {
		return p, err
	}
	err = cache.Store.WithRetry(func(c *secrets.Catalog) error {
		err := cache.Store.Verify(ctx, c)
		cache.mu.Lock()
		defer cache.mu.Unlock()
		if err == nil && cache.verified != c {
			cache.verified, cache.records = c, map[string]any{}
		}
		return err
	})
	p.Personal.Trusted = record[*config.Config](cache, PersonalRecord)
	p.Project.Trusted = record[*config.Config](cache, ProjectPrefix+dir)
	if errors.Is(err, secrets.ErrTampered) {
		return p, fmt.Errorf("%w, so nothing runs: put the right one back, or accept this one with `keygrant trust`", err)
	} else if err != nil && !errors.Is(err, secrets.ErrLost) {
		return p, storeError{err}
	}
	return p, err
}

// Unverified is like ForDir, but does not use the keychain. Use it only for display, never for a decision.
func (cache *PolicyCache) Unverified(dir string) (policy.Policy, error) {
	p, err := cache.Files(dir)
	if c, storeErr := cache.Store.Catalog(); storeErr == nil {
		c.Record(PersonalRecord, &p.Personal.Trusted)
		c.Record(ProjectPrefix+dir, &p.Project.Trusted)
	}
	return p, err
}

func denied(name, rule string) error {
	return fmt.Errorf("%w by the policy: %s is refused by %s", approval.ErrDenied, name, rule)
}

func routeOf(rules policy.Policy) (route ask.Route) {
	route.Order, route.Timeout = rules.Channels()
	return route
}
