package shipping

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keygrant/internal/redact"
)

func TestABundleThatIsTooLargeToCheckIsAFault(t *testing.T) {
	c := &Command{Dir: t.TempDir()}
	bundle := filepath.Join(c.Dir, "app.js")
	forms := redact.NewSet([]redact.Secret{{Name: "KEY", Value: []byte("made-up-placeholder")}})
	for size, isFault := range map[int64]bool{100: false, maxBundleSize + 1: true} {
		if err := os.WriteFile(bundle, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Truncate(bundle, size); err != nil {
			t.Fatal(err)
		}
		problem := c.checkBundle(bundle, forms, Placeholder{Name: "KEY"})
		if (problem != "") != isFault || strings.Contains(problem, "over the limit of 64 MiB") != isFault {
			t.Errorf("a bundle of %d bytes gave %q", size, problem)
		}
	}
}
