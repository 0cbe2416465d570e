package clients

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestCachedRootsFollowTheFileAndAreNotShared(t *testing.T) {
	path := filepath.Join(t.TempDir(), "roots.pem")
	for i := range 20 {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte{byte(i % 12)}})
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if i%3 == 0 { // only a file that has settled is cached
			time.Sleep(150 * time.Millisecond)
		}
		first, second := append(RootsIn(path), 'a'), append(RootsIn(path), 'b')
		if string(first) != string(text)+"a" || string(second) != string(text)+"b" {
			t.Fatalf("got %q and %q for %q", first, second, text)
		}
	}
}
