package disk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestEachSpellingOfADirectoryHasOneRealPath(t *testing.T) {
	root, err := RealDir(t.TempDir())
	if err != nil || strings.HasPrefix(root, `\\?\`) {
		t.Fatalf("got %q, %v", root, err)
	}
	want := filepath.Join(root, "drive", "shop")
	if err := os.MkdirAll(want, 0o700); err != nil {
		t.Fatal(err)
	}
	spellings := []string{want, filepath.ToSlash(want) + "/", want + `\..\shop`}
	// Wine cannot make a junction.
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() != nil {
		junction := filepath.Join(root, "dev")
		if out, err := exec.CommandContext(t.Context(), "cmd", "/c", "mklink", "/J", junction, filepath.Dir(want)).CombinedOutput(); err != nil {
			t.Fatalf("%s%v", out, err)
		}
		spellings = append(spellings, filepath.Join(junction, "shop"), filepath.Join(root, "DRIVE", "Shop"))
	}
	for _, path := range spellings {
		if got, err := RealDir(path); got != want || err != nil {
			t.Errorf("%s is %q, %v", path, got, err)
		}
	}
	if got, err := Resolve(filepath.Join(want, "missing")); !os.IsNotExist(err) {
		t.Errorf("a missing file is %q, %v", got, err)
	}
}
