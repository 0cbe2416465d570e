package external

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func program(t *testing.T, name, script string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return commandPrefix + path
}

func TestGuardingLeavesNothingBehind(t *testing.T) {
	user, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", user)
	guard := func(references ...string) (made []string) {
		if err := Guard(home, references); err != nil {
			t.Fatal(err)
		}
		_ = fs.WalkDir(os.DirFS(user), ".", func(path string, _ fs.DirEntry, err error) error {
			made = append(made, path)
			return err
		})
		return made[1:]
	}
	if made := guard(program(t, "gh", "")+" auth token", program(t, "git", "")); len(made) > 0 {
		t.Errorf("for gh and git it made %q", made)
	}
	made := guard(program(t, "aws", ""), program(t, "az", ""), program(t, "gcloud", ""))
	if !slices.Contains(made, ".aws/cli/alias") || slices.Contains(made, ".config/gcloud/certificate_config.json") {
		t.Errorf("it made %q", made)
	}
	if err := os.WriteFile(filepath.Join(user, ".aws/config"), []byte("[default]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if left := guard(); !slices.Equal(left, []string{".aws", ".aws/config"}) {
		t.Errorf("it left %q", left)
	}
}

func TestAKeyInAFailedCommandsMessageIsMaskedBeforeItIsCut(t *testing.T) {
	const token = "ghp_" + "madeUp5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG"
	r, err := Parse(program(t, "login", "echo "+strings.Repeat("-", 260)+" "+token+" >&2; exit 1"))
	if err != nil {
		t.Fatal(err)
	}
	m, err := r.Manager(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	m.Level = nil
	if _, err := r.Fetch(t.Context(), m, false); err == nil || strings.Contains(err.Error(), token[:20]) {
		t.Errorf("got %v", err)
	}
}
