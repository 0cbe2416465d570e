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

// revocations holds a token that changes with each revocation. A grant lives only
// while its tokens stand, which reaches even a process that was suspended. No edit
// of the file can make a grant.
type revocations struct {
	Version int               `json:"version"`
	All     string            `json:"all"`
	Secrets map[string]string `json:"secrets"`
	// Stops has the tokens of `revoke --stop`, by name and under "" for all.
	Stops map[string]string `json:"stops,omitempty"`
}

func (r revocations) stopsOf(names []string) []string {
	tokens := []string{r.Stops[""]}
	for _, name := range names {
		tokens = append(tokens, r.Stops[name])
	}
	return tokens
}

// knownRevocations is what the file held while it had an identity.
type knownRevocations struct {
	identity string
	held     revocations
}

// readRevocations looks at the file on every call, but reads it only if it has changed:
// the proxy asks before each request. The caller must not change what it returns.
func (t *Table) readRevocations() (revocations, error) {
	file := filepath.Join(t.home, revocationsFile)
	identity := disk.Identity(file)
	if known := t.known.Load(); known != nil && known.identity == identity {
		return known.held, nil
	}
	settled := disk.Settled(file)
	r, err := t.loadRevocations()
	if err == nil && settled {
		t.known.Store(&knownRevocations{identity, r})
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
		err = fmt.Errorf("%s is damaged: `keygrant revoke --all` writes it anew", file)
	}
	return r, err
}

// RevokedAll returns a text that changes with each `revoke --all`.
func (t *Table) RevokedAll() (string, error) {
	r, err := t.readRevocations()
	return r.All, err
}

// Write puts a revocation in the file, where every process will find it.
func (t *Table) Write(ctx context.Context, r control.Revocation) error {
	return t.editRevocations(ctx, func(now *revocations) {
		if r.All {
			now.All, now.Secrets = rand.Text(), nil
		}
		now.Secrets = renewed(now.Secrets, r.Secrets)
	})
}

// WriteStop puts in the file that the commands which r names must end.
func (t *Table) WriteStop(ctx context.Context, r control.Revocation) error {
	return t.editRevocations(ctx, func(now *revocations) {
		if r.All {
			now.Stops = map[string]string{"": rand.Text()}
		}
		now.Stops = renewed(now.Stops, r.Secrets)
	})
}

func renewed(tokens map[string]string, names []string) map[string]string {
	if tokens == nil {
		tokens = map[string]string{}
	}
	for _, name := range names {
		tokens[name] = rand.Text()
	}
	return tokens
}

func (t *Table) editRevocations(ctx context.Context, edit func(*revocations)) error {
	unlock, err := disk.Lock(ctx, filepath.Join(t.home, "revocations.lock"), control.Patience+time.Second)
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

// NamesOf returns what revokes the use of secrets: a name, in every project, or an ID.
func NamesOf(entries ...secrets.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Name, entry.ID())
	}
	return names
}

// A stamp changes when any of some names is revoked, whether by file or by socket.
type stamp struct {
	tokens string
	heard  int
}

// stamper reads the file once, for a caller that holds t.mu. If it cannot be read, no two stamps are alike.
func (t *Table) stamper() func(names []string) stamp { return t.stamperOf(t.readRevocations()) }

func (t *Table) stamperOf(r revocations, err error) func(names []string) stamp {
	return func(names []string) stamp {
		if err != nil {
			return stamp{tokens: rand.Text()}
		}
		s := stamp{tokens: r.All, heard: t.heard[""]}
		for _, name := range names {
			s.tokens += "," + r.Secrets[name]
			s.heard += t.heard[name]
		}
		return s
	}
}

// Watch returns a function that reports whether any of a scope's names has been revoked since.
func (t *Table) Watch(s Scope) (revoked func() bool) {
	now := func() stamp {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.stamper()(s.Names)
	}
	before := now()
	return func() bool { return len(s.Names) > 0 && now() != before }
}

// HoldRevocation makes a revocation wait until resume is called.
func (t *Table) HoldRevocation(s Scope) (resume func()) {
	if len(s.Names) == 0 {
		return func() {}
	}
	t.starting.RLock()
	return t.starting.RUnlock
}

// Void ends the grants and leases that r names, and tells the commands that it stops to end.
func (t *Table) Void(r control.Revocation) control.Revoked {
	revoked := t.voidGrants(r)
	revoked.Commands = t.reachHolders(r)
	t.Notice()
	return revoked
}

func (t *Table) voidGrants(r control.Revocation) (revoked control.Revoked) {
	t.starting.Lock()
	defer t.starting.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.All {
		t.heard[""]++
	}
	for _, name := range r.Secrets {
		t.heard[name]++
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

// noticeUntil keeps looking at the file, which has even a revocation that could not be sent.
func (t *Table) noticeUntil(done <-chan struct{}) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			t.Notice()
		case <-done:
			return
		}
	}
}

// Notice ends the leases and commands whose revocation has yet to be heard, as after a suspension.
func (t *Table) Notice() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.leases)+len(t.holders) == 0 {
		return
	}
	r, err := t.readRevocations()
	t.recallHolders(r, err)
	stampOf := t.stamperOf(r, err)
	for _, l := range t.leases {
		if stampOf(l.names) != l.stamp {
			l.cancel(ErrRevoked)
		}
	}
}
