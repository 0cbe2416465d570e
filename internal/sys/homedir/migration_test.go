package homedir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var sample = map[string]string{"store.json": "store", "store.id": "id", "values/a.1": "value", "audit.jsonl": "log"}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func holds(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			got[name] = string(data)
		}
		return nil
	})
	if !maps.Equal(got, want) {
		t.Errorf("%s holds %v, want %v", dir, got, want)
	}
}

func finds(t *testing.T, m migration, given, want string) (notes string) {
	t.Helper()
	if got, err := m.find(t.Context(), given, func(text string) { notes += text }); got != want || err != nil {
		t.Errorf("given %q, found %q, %v", given, got, err)
	}
	return notes
}

func TestAHomeThatAnEarlierReleaseWasCopyingOpens(t *testing.T) {
	for _, suffix := range []string{".moving", ".moved"} {
		m := newMigration(t.TempDir(), "", "")
		write(t, m.oldHome+suffix, sample)
		write(t, m.home+".moving", map[string]string{"store.json": "half"})
		finds(t, m, "", m.home)
		holds(t, m.home, sample)
	}
}

func TestProcessesThatStartTogetherEachFindTheWholeHome(t *testing.T) {
	m := newMigration(t.TempDir(), "", "")
	write(t, m.oldHome, sample)
	var all sync.WaitGroup
	for _, given := range []string{"", m.oldHome, m.home, "", m.oldHome, m.home} {
		all.Go(func() {
			finds(t, m, given, m.home)
			holds(t, m.home, sample)
		})
	}
	all.Wait()
}

func TestWhichHomeMoves(t *testing.T) {
	other := map[string]string{"store.json": "another"}
	m := newMigration(t.TempDir(), "", "")
	finds(t, m, m.oldHome, m.home)
	write(t, m.oldHome, sample)
	finds(t, m, "elsewhere", "elsewhere")
	holds(t, m.oldHome, sample)

	write(t, m.home, map[string]string{"notes": "mine"})
	if _, err := m.find(t.Context(), "", nil); err == nil || !strings.Contains(err.Error(), "move keygrant's home from "+m.oldHome) {
		t.Errorf("a store was passed over: %v", err)
	}
	write(t, m.home, other)
	finds(t, m, "", m.home)
	finds(t, m, m.oldHome, m.oldHome)
	holds(t, m.oldHome, sample)

	policy := map[string]string{"keygrant.config.yaml": "deny: [a.b]"}
	m = newMigration(t.TempDir(), "", "")
	write(t, m.oldHome, policy)
	finds(t, m, "", m.home)
	holds(t, m.home, policy)
}

func TestClaudeDesktopsCopyMovesOnlyIfItIsTheOneHome(t *testing.T) {
	withCopy := func(files map[string]string) (m migration, private string) {
		profile := t.TempDir()
		private = filepath.Join(profile, "AppData/Local/Packages/Claude_x/LocalCache/Roaming/keygrant")
		write(t, private, files)
		return newMigration(profile, "", ""), private
	}
	m, _ := withCopy(sample)
	finds(t, m, "", m.home)
	holds(t, m.home, sample)

	other := map[string]string{"store.json": "another"}
	m, private := withCopy(other)
	write(t, m.oldHome, sample)
	inside := m
	inside.oldHome = private
	if _, err := inside.find(t.Context(), "", nil); err == nil || !strings.Contains(err.Error(), "in a terminal") {
		t.Errorf("a private copy was taken for the home: %v", err)
	}
	if notes := finds(t, m, "", m.home); !strings.Contains(notes, private) {
		t.Errorf("the second home is not named in %q", notes)
	}
	holds(t, m.home, sample)
	holds(t, private, other)
}
