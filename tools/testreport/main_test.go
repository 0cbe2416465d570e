//go:build unix

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheReportOfARealRun(t *testing.T) {
	for name, c := range map[string]struct {
		body, want string
		ok         bool
	}{
		"pass":  {`t.Log("quiet")`, "No test skipped", true},
		"skip":  {`t.Log("quiet"); t.Skip("jq is not installed")`, "  jq is not installed: TestA\nOn Debian", true},
		"fail":  {`t.Error("it is wrong")`, "it is wrong\n--- FAIL: TestA", false},
		"crash": {`go func() { panic("it broke") }(); select {}`, "panic: it broke", false},
		"build": {`missing()`, "undefined: missing", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "a_test.go")
			if err := os.WriteFile(file, []byte(`package a; import "testing"; func TestA(t *testing.T) {`+c.body+`}`), 0o600); err != nil {
				t.Fatal(err)
			}
			events, _ := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", file).Output()
			var out strings.Builder
			ok := report(bytes.NewReader(events), &out, true)
			if ok != c.ok || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), "quiet") {
				t.Errorf("it is ok: %v, and says:\n%s", ok, &out)
			}
			if ok := report(bytes.NewReader(events), &out, false); ok != (name == "pass") {
				t.Errorf("where no test may skip, it is ok: %v", ok)
			}
		})
	}
}

func TestNoRunIsNoSuccess(t *testing.T) {
	if report(strings.NewReader("flag provided but not defined\n"), new(strings.Builder), true) {
		t.Error("it is ok")
	}
}
