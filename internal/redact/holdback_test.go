package redact

import (
	"strings"
	"testing"
	"time"
)

func TestAValueIsMaskedAcrossTwoWriters(t *testing.T) {
	const value, text = "Zk3vQ8mWp1xT7bYc5RnL0aHs", "key=Zk3vQ8mWp1xT7bYc5RnL0aHs\n"
	set := NewSet(nil, NewFingerprints([]Secret{{Name: "K", Value: []byte(value)}}))
	before := strings.Repeat("a line\n", 5000)
	for cut := range len(text) {
		var out strings.Builder
		first, second := set.Writer(&out), set.Writer(&out)
		first.noTimer = true
		_, _ = first.Write([]byte(before + text[:cut]))
		if first.TakeUnsent(0) != nil {
			t.Fatal("a quiet stream gave up its end")
		}
		unsent := first.TakeUnsent(time.Hour)
		_ = first.Abort()
		_, _ = second.Write(append(unsent, text[cut:]...))
		if err := second.Close(); err != nil || out.String() != before+"key=[K:REDACTED]\n" {
			t.Fatalf("cut at %d: %q, %v", cut, out.String()[out.Len()-40:], err)
		}
	}
}
