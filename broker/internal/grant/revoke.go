package grant

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"keygrant/internal/sys/control"
	"keygrant/internal/sys/disk"
	"keygrant/secrets"
)

const revocationsFile = "revocations.json"

// revocations is the content of the revocations file: tokens that change with each revocation. A grant is valid only while
// its tokens are unchanged, so a revocation reaches even a suspended process. Editing the file cannot create a grant.
type revocations struct {
	Version int               `json:"version"`
	All     string            `json:"all"`
	Secrets map[string]string `json:"secrets"`
	// Stops has the tokens of `revoke --stop`, by name. The key "" is for all commands.
	Stops map[string]string `json:"stops,omitempty"`
}

func (r revocations) stopsOf(names []string) []string {
	tokens := []string{r.Stops[""]}
	for _, name := range names {
		tokens = append(tokens, r.Stops[name])
	}
	return tokens
}

// cachedRevocations is the file's content, with the file's identity when it was read.
type cachedRevocations struct {
	identity string
	held     revocations
}

// readRevocations returns the file's content. The proxy calls it before each request, so it parses the file only if it has
// changed. The caller must not modify the result.
func (t *Table) readRevocations() (revocations, error) {
	file := filepath.Join(t.home, revocationsFile)
	identity := disk.Identity(file)
	if cached := t.cached.Load(); cached != nil && cached.identity == identity {
		return cached.held, nil
	}
	settled := disk.Settled(file)
	r, err := t.loadRevocations()
	if err == nil && settled {
		t.cached.Store(&cachedRevocations{identity, r})
	}
	return r, err
}

func (t *Table) loadRevocations() (revocations, error) {
	r, file := revocations{Version: 1}, filepath.Join(t.home, revocationsFile)
	data, err := disk.Read(file, 8<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil && (json.Unmarshal(data, &r) != nil || r.Version != 1) {
		err = fmt.Errorf("%s is damaged: run `keygrant revoke --all` to replace it", file)
	}
	return r, err
}

// RevokedAll returns a token that changes with each `revoke --all`.
func (t *Table) RevokedAll() (string, error) {
	r, err := t.readRevocations()
	return r.All, err
}

// WriteRevocation adds a revocation to the file, which every process reads.
func (t *Table) WriteRevocation(ctx context.Context, r control.Revocation) error {
	return t.editRevocations(ctx, func(now *revocations) {
		if r.All {
			now.All, now.Secrets = rand.Text(), nil
		}
		now.Secrets = withNewTokens(now.Secrets, r.Secrets)
	})
}

// WriteStop records in the file that the commands which r matches must stop.
func (t *Table) WriteStop(ctx context.Context, r control.Revocation) error {
	return t.editRevocations(ctx, func(now *revocations) {
		if r.All {
			now.Stops = map[string]string{"": rand.Text()}
		}
		now.Stops = withNewTokens(now.Stops, r.Secrets)
	})
}

func withNewTokens(tokens map[string]string, names []string) map[string]string {
	if tokens == nil {
		tokens = map[string]string{}
	}
	for _, name := range names {
		tokens[name] = rand.Text()
	}
	return tokens
}

func (t *Table) editRevocations(ctx context.Context, edit func(*revocations)) error {
	unlock, err := disk.Lock(ctx, filepath.Join(t.home, "revocations.lock"), control.Timeout+time.Second)
	if err != nil {
		return err
	}
	defer unlock()
	now, err := t.loadRevocations()
	if err != nil {
		now = revocations{Version: 1, All: rand.Text()}
	}
	edit(&now)
	data, err := json.Marshal(now)
	if err != nil {
		return err
	}
	return disk.Write(filepath.Join(t.home, revocationsFile), append(data, '\n'))
}

// NamesOf returns the names by which secrets can be revoked: each one's name, which matches in every project, and its ID.
func NamesOf(entries ...secrets.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Name, entry.ID())
	}
	return names
}

// A stamp is the revocation state of some names. It changes when any of them is revoked, by file or by socket.
type stamp struct {
	tokens   string
	received int
}

// stamper reads the file once, and returns a function that makes stamps. The caller must hold t.mu. If the file cannot be
// read, every stamp is different, so everything counts as revoked.
func (t *Table) stamper() func(names []string) stamp { return t.stamperOf(t.readRevocations()) }

func (t *Table) stamperOf(r revocations, err error) func(names []string) stamp {
	return func(names []string) stamp {
		if err != nil {
			return stamp{tokens: rand.Text()}
		}
		s := stamp{tokens: r.All, received: t.received[""]}
		for _, name := range names {
			s.tokens += "," + r.Secrets[name]
			s.received += t.received[name]
		}
		return s
	}
}

// Watch returns a function that reports whether any of the scope's names was revoked after this call.
func (t *Table) Watch(s Scope) (revoked func() bool) {
	now := func() stamp {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.stamper()(s.Names)
	}
	before := now()
	return func() bool { return len(s.Names) > 0 && now() != before }
}

// DelayRevocation makes revocations wait until resume is called.
func (t *Table) DelayRevocation(s Scope) (resume func()) {
	if len(s.Names) == 0 {
		return func() {}
	}
	t.starting.RLock()
	return t.starting.RUnlock
}

// Revoke ends this process's grants and leases that r matches, and stops the commands that r must stop.
func (t *Table) Revoke(r control.Revocation) control.Revoked {
	revoked := t.revokeGrants(r)
	revoked.Commands = t.revokeRunning(r)
	t.Poll()
	return revoked
}

func (t *Table) revokeGrants(r control.Revocation) (revoked control.Revoked) {
	t.starting.Lock()
	defer t.starting.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.All {
		t.received[""]++
	}
	for _, name := range r.Secrets {
		t.received[name]++
	}
	for _, g := range t.grants {
		switch {
		case !r.Covers(g.names...) || !time.Now().Before(g.listing.Expires):
		case g.pass != nil:
			revoked.Passes++
		default:
			revoked.Voided++
		}
	}
	t.prune()
	return revoked
}

// pollUntil calls Poll every second until done is closed. The file has even the revocations that could not be sent.
func (t *Table) pollUntil(done <-chan struct{}) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			t.Poll()
		case <-done:
			return
		}
	}
}

// Poll reads the revocations file, and ends the leases and commands whose revocation this process missed, as while it was suspended.
func (t *Table) Poll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.leases)+len(t.running) == 0 {
		return
	}
	r, err := t.readRevocations()
	t.stopRevoked(r, err)
	stampOf := t.stamperOf(r, err)
	for _, l := range t.leases {
		if stampOf(l.names) != l.stamp {
			l.cancel(ErrRevoked)
		}
	}
}
