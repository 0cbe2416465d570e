package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsCreatedOnceAndNothingElseStays(t *testing.T) {
	for name, create := range map[string]func(*os.Root, string, []byte) error{"CreateIn": CreateIn, "by link": createByLink} {
		dir := t.TempDir()
		root, err := os.OpenRoot(dir)
		if err != nil {
			t.Fatal(err)
		}
		first, second := create(root, "f", []byte("one")), create(root, "f", []byte("two"))
		data, _ := root.ReadFile("f")
		entries, _ := os.ReadDir(dir)
		if first != nil || !errors.Is(second, fs.ErrExist) || string(data) != "one" || len(entries) != 1 {
			t.Errorf("%s: %v, then %v, with %q in %v", name, first, second, data, entries)
		}
		_ = root.Close()
	}
}

func TestAnotherUsersFileIsChangedInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := Create(path, []byte("first")); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"a longer text", "short"} {
		err := overwrite(path, []byte(text))
		if data, _ := os.ReadFile(path); err != nil || string(data) != text {
			t.Errorf("got %q, %v", data, err)
		}
	}
}

func TestOnlyTheTemporaryFilesOfNotedRewritesAreRemoved(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	path := filepath.Join(dir, ".env")
	err := errors.Join(
		Create(path, nil), Create(path+tempSuffix, nil), RecordRewrites(home, []string{path, filepath.Join(dir, "gone", ".env")}),
		RemoveLeftovers(home),
	)
	left, _ := os.ReadDir(dir)
	lists, _ := os.ReadDir(filepath.Join(home, rewritesDir))
	if err != nil || len(left) != 1 || left[0].Name() != ".env" || len(lists) != 0 {
		t.Errorf("got %v, with %v and %v", err, left, lists)
	}
}
