package redact

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAMarkerIsRefusedOnlyOverARealValue(t *testing.T) {
	const value, marker = "Zk3vQ8mWp1xT7bYc5RnL0aHs", "[K:REDACTED]"
	set, path := NewSet(Held{{Name: "K", Value: []byte(value)}}), filepath.Join(t.TempDir(), "file")
	for _, c := range []struct {
		content, text string
		refused       bool
	}{
		{"key=" + value, "key=" + marker, true},
		{marker + " stands for " + value, marker, true},
		{"key=" + value, "REDACTED", false},
		{"key=" + value, "[J:REDACTED]", false},
		{"It shows " + marker, "It prints " + marker, false},
	} {
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := set.CheckWrite(c.text, path+".missing", filepath.Dir(path), path); (err != nil) != c.refused {
			t.Errorf("%q over %q: %v", c.text, c.content, err)
		}
	}
}
