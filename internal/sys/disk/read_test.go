package disk

import (
	"path/filepath"
	"testing"
)

func TestOnlyTheStoreReadsItsFile(t *testing.T) {
	dir := t.TempDir()
	store := filepath.Join(dir, "store.json")
	if err := Create(store, []byte("{}")); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(store, 10); err != nil {
		t.Errorf("another program's store.json: %v", err)
	}
	_ = Create(filepath.Join(dir, "store.id"), nil)
	_, refused := Read(store, 10)
	if _, err := ReadPrivate(store, 10); err != nil || refused == nil {
		t.Errorf("the store gets %v, and others %v", err, refused)
	}
}

func TestOfACommandsFilesOnlyCABundlesAreRead(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keygrant-files-1")
	for name, isReadable := range map[string]bool{"roots-0.pem": true, "KEY_pem": false, "KEY.1": false, "route.json": false} {
		if err := Write(filepath.Join(dir, name), nil); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(filepath.Join(dir, name), 10); (err == nil) != isReadable {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
