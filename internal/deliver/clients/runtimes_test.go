package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// variablesIn sets up a route whose files are in a directory of that name.
func variablesIn(t *testing.T, name string, env map[string]string) []string {
	dir := filepath.Join(t.TempDir(), name)
	write := func(file string, data []byte) (string, error) {
		return filepath.Join(dir, file), os.WriteFile(filepath.Join(dir, file), data, 0o600)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	listen := func(map[string]string) (string, error) { return "1", nil }
	variables, err := (&Setup{Route: Route{URL: "http://127.0.0.1:1"}, Env: env, Write: write, ListenWithoutAuth: listen}).Variables()
	if err != nil {
		t.Fatal(err)
	}
	return variables
}

func TestRubyAndPHPReadTheirSettingsFromAnyDirectory(t *testing.T) {
	for want, command := range map[string][]string{
		"http://127.0.0.1:1": {"ruby", "-e", "print ENV['http_proxy']"},
		"roots-0.pem":        {"php", "-r", "echo basename(ini_get('curl.cainfo') ?: get_cfg_var('curl.cainfo'));"},
	} {
		t.Run(command[0], func(t *testing.T) {
			if _, err := exec.LookPath(command[0]); err != nil {
				t.Skip(command[0] + " is not installed")
			}
			for _, dir := range []string{"plain", "with a space"} {
				cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
				cmd.Env = append(os.Environ(), variablesIn(t, dir, nil)...)
				if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
					t.Errorf("in %q: got %q, %v", dir, out, err)
				}
			}
		})
	}
}

func TestTheUsersGoSettingsWinAndPlainHTTPIsLeftAlone(t *testing.T) {
	variables := variablesIn(t, "with a space", map[string]string{"GODEBUG": "http2client=0"})
	isPlainProxy := func(v string) bool { return strings.HasPrefix(strings.ToLower(v), "http_proxy=") }
	if !slices.Contains(variables, "GODEBUG=x509sslcertoverrideplatform=1,http2client=0") || slices.ContainsFunc(variables, isPlainProxy) {
		t.Errorf("got %q", variables)
	}
}
