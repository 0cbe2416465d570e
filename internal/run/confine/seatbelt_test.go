//go:build unix

package confine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// profileOf returns the profile with each parameter's path in its place.
func profileOf(t *testing.T, s Spec) (raw, filled string) {
	options, err := s.seatbeltOptions()
	if err != nil {
		t.Fatal(err)
	}
	raw = options[len(options)-1]
	filled = raw
	for i := 0; options[i] == "-D"; i += 2 {
		name, path, _ := strings.Cut(options[i+1], "=")
		filled = strings.ReplaceAll(filled, `(param "`+name+`")`, path)
	}
	if strings.Contains(filled, "(param ") || strings.Count(raw, "(") != strings.Count(raw, ")") {
		t.Fatalf("the profile is not well formed:\n%s", filled)
	}
	return raw, filled
}

func TestTheSeatbeltProfileShutsWhatTheManualSays(t *testing.T) {
	userHome := followLinks(t.TempDir())
	t.Setenv("HOME", userHome)
	root := filepath.Join(userHome, `a") (allow default`)
	logins := []string{"Library/Keychains", "Library/Application Support/com.vercel.cli", "Library/Preferences/netlify", ".password-store"}
	for _, dir := range append(logins, filepath.Base(root)) {
		if err := os.MkdirAll(filepath.Join(userHome, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s := NewSpec(Seatbelt, filepath.Join(userHome, "home"), root)
	s.ForPass(root)
	raw, filled := profileOf(t, s)
	if strings.Contains(raw, userHome) {
		t.Errorf("a path is part of the profile's text:\n%s", raw)
	}
	wanted := []string{
		"(deny process-info-pidinfo)\n(allow process-info-pidinfo (target same-sandbox))", "com.apple.pasteboard.", "com.apple.SecurityServer",
		"(allow file-write* (subpath " + root + "))",
		"(deny network-outbound (remote unix-socket (subpath " + FileDirs()[len(FileDirs())-1] + ")))",
	}
	for _, dir := range append(logins, "home") {
		wanted = append(wanted, "(deny file-read* file-write* (subpath "+filepath.Join(userHome, dir)+"))")
	}
	for _, rule := range wanted {
		if !strings.Contains(filled, rule) {
			t.Errorf("the profile lacks %s", rule)
		}
	}
	// Of the rules that match, the last decides.
	if strings.LastIndex(filled, "(allow file-write* (subpath") > strings.Index(filled, "(deny file-read* file-write*") {
		t.Error("a pass's writable directory could open what is hidden")
	}
}
