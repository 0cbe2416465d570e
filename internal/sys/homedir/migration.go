package homedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keygrant/internal/sys/disk"
)

// A migration moves a home out of %AppData% in one rename, which a crash cannot leave half done. Keychain items are
// named by the ID in store.json, so they need no change.
type migration struct {
	home, oldHome string
	// private has the copies of oldHome that Claude Desktop has made for its child processes.
	private []string
}

func newMigration(profile, roaming, local string) migration {
	roaming = cmp.Or(roaming, filepath.Join(profile, "AppData", "Roaming"))
	local = cmp.Or(local, filepath.Join(profile, "AppData", "Local"))
	m := migration{home: filepath.Join(profile, ".keygrant"), oldHome: filepath.Join(roaming, "keygrant")}
	names, _ := fs.Glob(os.DirFS(local), "Packages/Claude_*/LocalCache/Roaming/keygrant")
	for _, name := range names {
		m.private = append(m.private, filepath.Join(local, name))
	}
	return m
}

// find moves the home if needed, and returns it. Agents' configs may still give the old path, which then means the new one.
func (m migration) find(ctx context.Context, given string, note func(string)) (string, error) {
	isOldHome := strings.EqualFold(given, m.oldHome)
	if given != "" && !isOldHome && !strings.EqualFold(given, m.home) {
		return given, nil
	}
	if err := m.finish(ctx, note); err != nil {
		return "", fmt.Errorf("close your agents, and move keygrant's home from %s to %s: %w", m.source(), m.home, err)
	}
	if isOldHome && hasStore(m.oldHome) {
		return given, nil // there are two homes, and this one was asked for
	}
	return m.home, nil
}

// source returns the directory that has yet to move, or "".
func (m migration) source() string {
	if hasStore(m.home) {
		return ""
	}
	// An earlier release left the whole home under one of these suffixes if it was stopped while it copied it.
	for _, dir := range append([]string{m.oldHome, m.oldHome + ".moving", m.oldHome + ".moved"}, m.private...) {
		if hasStore(dir) {
			return dir
		}
	}
	if exists(m.oldHome) && !exists(m.home) { // with no store, it may still hold a policy and a log
		return m.oldHome
	}
	return ""
}

// finish moves the home, or waits for another process that is moving it. Windows blocks reads of a directory during a rename.
func (m migration) finish(ctx context.Context, note func(string)) error {
	lock := m.home + ".lock"
	if m.source() == "" && !exists(lock) {
		return nil
	}
	unlock, err := disk.Lock(ctx, lock, time.Minute)
	if err == nil {
		err = m.rename(note)
		unlock()
		_ = os.Remove(lock) // whoever still waits for it will find nothing to do
	}
	if m.source() == "" {
		return nil
	}
	return err
}

func (m migration) rename(note func(string)) error {
	from := m.source()
	if from == "" {
		return nil
	}
	if slices.ContainsFunc(m.private, m.redirectsOldHome) {
		return errors.New("this program sees only Claude Desktop's copy; `keygrant status` in a terminal moves it")
	}
	if err := os.Rename(from, m.home); err != nil {
		return err
	}
	note(fmt.Sprintf("the home has moved from %s to %s: run `keygrant init` again, so that the agents' deny rules cover it", from, m.home))
	if second := slices.IndexFunc(m.private, hasStore); second >= 0 {
		note(fmt.Sprintf("Claude Desktop had a second home, which stays at %s: reach it with --home", m.private[second]))
	}
	return nil
}

// redirectsOldHome reports whether this process sees private in place of the old home.
func (m migration) redirectsOldHome(private string) bool {
	seen, seenErr := os.Stat(m.oldHome)
	own, ownErr := os.Stat(private)
	return errors.Join(seenErr, ownErr) == nil && os.SameFile(seen, own)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func hasStore(dir string) bool { return exists(filepath.Join(dir, "store.json")) }
