package redact

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAPrivateKeyIsMaskedBehindLineNumbersAndInADiff(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	lines := []string{"-----BEGIN PRIVATE KEY-----"}
	for range 25 {
		lines = append(lines, drawn(r, alphanumerics+"+/", 64))
	}
	lines = append(lines, drawn(r, alphanumerics, 22)+"==", "-----END PRIVATE KEY-----")
	for _, prefix := range []string{"", "%6d\t", "%d:", "%d-", "%d: ", "keys/id.pem-%d-", "./id_rsa:", "%05d| ", "-", "+", "< "} {
		var text, out strings.Builder
		for i, line := range lines {
			front, _, _ := strings.Cut(fmt.Sprintf(prefix, i+1), "%!")
			text.WriteString(front + line + "\n")
		}
		w := NewSet(nil).ForModel(NewFingerprints(nil)).Writer(&out)
		w.noTimer = true
		for piece := range slices.Chunk([]byte(text.String()+"after\n"), 50) {
			_, _ = w.Write(piece)
			w.process(paused)
		}
		_ = w.Close()
		if got := out.String(); !strings.HasSuffix(got, "-----[private key:REDACTED]\nafter\n") || strings.Count(got, "\n") != 2 {
			t.Errorf("behind %q: %s", prefix, got)
		}
	}
}

func TestAKeyOfPlainWordsIsNotMasked(t *testing.T) {
	set := NewSet(nil).ForModel(NewFingerprints(nil))
	for text, isKey := range map[string]bool{
		"sk_test_fake_key_for_unit_tests": false, "xoxb-not-a-real-slack-token": false, "sk-ant-api03-placeholder-for-the-build-123": false,
		"sk_test_fake_k7Qz9wLp2x4m8Vn5": true, "postgres://app:npg_k7Qz9wLp2x4m@db.example/app": true,
	} {
		if got := set.String(text); HasMarker(got) != isKey {
			t.Errorf("%s became %s", text, got)
		}
	}
}
